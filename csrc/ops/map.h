// The launch plans that element-wise ops and copies share. These check nothing.
#pragma once

#include "dispatch/ops.h"

namespace tinsmith {

// A tensor that broadcasts to the output, or else the bits of a scalar of `dtype`'s compute type.
// `dtype` is what the kernel takes the stored elements for.
struct MapInput {
  const Tensor* tensor = nullptr;
  DType dtype = DType::uint8;
  uint64_t bits = 0;
};

// Of a task. Its operands are the output and three inputs, so these have no tensors.
struct MapOptions {
  DType dtype;
  DType out_dtype;
  size_t arity;
  std::array<MapInput, 3> inputs;
};

// The functor gets the inputs cast to the compute type of `dtype`, but a `where` its first as bool.
void run_map(Op op, DType dtype, const Tensor& out, DType out_dtype,
             std::span<const MapInput> inputs);

// Broadcasts and casts. Both are on one device, and don't overlap.
void copy_into(const Tensor& source, const Tensor& target);
void fill(const Tensor& target, const Scalar& value);

}  // namespace tinsmith
