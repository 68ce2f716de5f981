// The rules that the ops which write by index share.
#pragma once

#include "dispatch/ops.h"

namespace tinsmith {

// What an op writes to the slices of `dst` that the indices pick.
struct Assignment {
  int axis;
  Dims shape;     // of those slices
  Tensor source;  // which broadcasts to that
};

Assignment checked_assignment(Op op, const Tensor& dst, const Tensor& indices, const Tensor& src,
                              int64_t axis);

}  // namespace tinsmith
