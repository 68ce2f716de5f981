// What fusion must know of a reduction's plan. A task's operands are the output and the input.
#pragma once

#include "args/reduce.h"
#include "core/streams/task.h"

namespace tinsmith {

Dims reduced_shape(Op op, const Tensor& x, const Dims* axes, bool keepdims);
// Of a sum or a product.
DType total_dtype(DType dtype, const Tensor* out);

ReduceArgs walks_of_reduction(const Task& task);

// How a GPU goes through contiguous rows, which settles the order of a sum.
struct RowOrder {
  int64_t width;
  int64_t lanes;
};

// Nothing if the rows are cut into parts.
std::optional<RowOrder> order_along_rows(Device& device, DType dtype, int64_t rows, int64_t length);

}  // namespace tinsmith
