#pragma once

#include "args/map.h"
#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// Works on contiguous arrays of compute types. The output may be one of the inputs.
using Loop = void (*)(void* out, const void* const* inputs, int64_t count);

// The output and the inputs, each along the walk's innermost axis from offset 0.
using MapLines = std::array<Line, 1 + map_inputs>;
MapLines map_lines(Bindings bindings);

// Runs the loop over operands of any strides. An element costs about `cost` additions.
void run_map(Bindings bindings, size_t arity, Loop loop, int64_t cost);

// Runs shorter than this are gathered, many to a block.
inline constexpr int64_t min_direct_run = 32;

}  // namespace tinsmith::cpu::TINSMITH_ISA
