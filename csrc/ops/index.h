// The rules that the ops which write by index share.
#pragma once

#include "dispatch/ops.h"

namespace tinsmith {

// The shape of what the indices pick.
Dims index_space(Op op, const Tensor& indexed, const Tensor& indices, int axis);

// Raises TypeError unless `dst`'s dtype is the two's common one.
void check_adapts(Op op, const Tensor& dst, const Tensor& src);

}  // namespace tinsmith
