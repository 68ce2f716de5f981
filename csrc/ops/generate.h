// What the ops that draw random numbers share. `state` is a key, and the number of draws so far.
#pragma once

#include "dispatch/ops.h"

namespace tinsmith {

void check_generator(Op op, const Tensor& state, const Tensor& dst);
void count_draw(const Tensor& state);

}  // namespace tinsmith
