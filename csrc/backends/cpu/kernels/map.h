#pragma once

#include "args/map.h"
#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// Works on contiguous arrays of compute types. The output may be one of the inputs. It may be
// streamed if `streams`.
using Loop = void (*)(void* out, const void* const* inputs, int64_t count, bool streams);

// out[i] = element(i), in a loop that the compiler vectorises.
template <typename Out, typename Element>
[[gnu::always_inline]] inline void generate(Out* out, int64_t count, bool streams,
                                            const Element& element) {
  const auto fill = [&](Out* target, int64_t first, int64_t length) {
    TINSMITH_INDEPENDENT
    for (int64_t i = 0; i < length; ++i) target[i] = element(first + i);
  };
  // Streaming pays only from the loop that reads, so that reads and writes overlap.
  constexpr int64_t batch = 2 * cache_line / sizeof(Out);
  int64_t done = 0;
  if constexpr (sizeof(Out) == sizeof(float)) {
    if (streams) {
      done = std::min(count, bytes_to_cache_line(out) / int64_t{sizeof(Out)});
      for (int64_t i = 0; i < done; ++i) out[i] = element(i);
      for (; done + batch <= count; done += batch) {
        Out values[batch];
        fill(values, done, batch);
        for (int64_t i = 0; i < batch; i += lanes)
          stream(out + done + i, load_bits<Floats>(values + i));
      }
    }
  }
  fill(out + done, done, count - done);
}

// The output and the inputs, each along the walk's innermost axis from offset 0.
using MapLines = std::array<Line, 1 + map_inputs>;
MapLines map_lines(Bindings bindings);

// Runs the loop over operands of any strides. An element costs about `cost` additions.
// With no loop, the one input is written as it is read.
void run_map(Bindings bindings, size_t arity, Loop loop, int64_t cost);

// Runs shorter than this are gathered, many to a block.
inline constexpr int64_t min_direct_run = 32;

}  // namespace tinsmith::cpu::TINSMITH_ISA
