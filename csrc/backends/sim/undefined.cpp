#include "backends/sim/undefined.h"

#include <array>

namespace tinsmith::sim {
namespace {

// The usual byte makes a NaN. In each float type these make zero, and huge values of either sign.
constexpr std::array<uint8_t, 3> other_bytes = {0x00, 0x7b, 0xfb};

std::string summary(const Result& result) {
  if (!result.fault) return text(result.digest);
  const Fault& fault = *result.fault;
  return text(fault.problem, fault.detail, fault.place ? text(*fault.place) : "");
}

}  // namespace

std::optional<Fault> blame_undefined_value(const Result& usual,
                                           const std::function<Result(const Trial&)>& run) {
  if (usual.undefined_values == 0) return std::nullopt;
  const std::string expected = summary(usual);
  for (const uint8_t byte : other_bytes) {
    const bool accepts = byte == other_bytes.back() && !usual.fault;
    const Result other =
        run({.byte = byte, .accepted = accepts ? std::optional(usual.digest) : std::nullopt});
    if (summary(other) == expected) continue;
    // With `same` values altered the launch ends as usual, and with `different` it does not.
    uint64_t same = 0;
    uint64_t different = other.undefined_values;
    while (different - same > 1) {
      const uint64_t middle = std::min(2 * same + 1, same + (different - same) / 2);
      (summary(run({byte, middle})) == expected ? same : different) = middle;
    }
    return run({byte, same, same}).fault;
  }
  return std::nullopt;
}

}  // namespace tinsmith::sim
