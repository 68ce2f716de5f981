// The launch plans of sorts and searches. These check nothing, and take contiguous tensors.
#pragma once

#include "args/sort.h"
#include "core/tensor/tensor.h"

namespace tinsmith {

enum class Direction : uint8_t { up, down, down_from_nan };

SortOrder order_of(DType dtype, Direction direction);

// The first of each row of a matrix, as many as a row of `out` holds: their values, or their
// indices.
void run_sort(const Tensor& out, const Tensor& rows, SortOrder order, bool gives_indices);

void run_search(const Tensor& out, const Tensor& sorted, const Tensor& values,
                bool is_after_equals);

}  // namespace tinsmith
