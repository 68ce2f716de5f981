// A value that a GPU leaves undefined may be read and then dropped, which is no fault. So a launch
// that met any is repeated with other bytes in their place, and is at fault if it then ends
// otherwise.
#pragma once

#include <functional>

#include "backends/sim/fault.h"

namespace tinsmith::sim {

// What one run gives the undefined values, which it numbers as it meets them.
struct Trial {
  uint8_t byte = sim_abi::usual_undefined_byte;
  uint64_t altered = UINT64_MAX;    // those from this one on get the usual byte
  std::optional<uint64_t> culprit;  // the run ends there, with a fault that names it
  // The run keeps its writes if it meets no undefined value, or if they have this digest.
  std::optional<uint64_t> accepted;
};

struct Result {
  std::optional<Fault> fault;
  uint64_t digest = 0;  // of all that it wrote, if it met an undefined value
  uint64_t undefined_values = 0;
};

// `usual` is the result of a plain Trial. If no undefined value matters, and the launch has no
// fault, the last run has accepted its writes.
std::optional<Fault> blame_undefined_value(const Result& usual,
                                           const std::function<Result(const Trial&)>& run);

}  // namespace tinsmith::sim
