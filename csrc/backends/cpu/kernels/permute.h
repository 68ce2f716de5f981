#pragma once

#include "backends/cpu/kernels/map.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// Runs shorter than this are moved many at a time.
inline constexpr int64_t min_direct_run = 32;

// Copies, with no cast, between layouts whose fastest axes are too short to transpose. Does
// nothing, and returns false, where a walk in the output's order is as good.
bool try_permute(Bindings bindings);

}  // namespace tinsmith::cpu::TINSMITH_ISA
