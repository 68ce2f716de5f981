// Other ways to see a tensor's memory. None of these moves data.
#pragma once

#include <optional>

#include "core/tensor/tensor.h"

namespace tinsmith {

// `count` elements of an axis, `step` apart from `start`. The caller has checked the range.
Tensor slice(Tensor tensor, int axis, int64_t start, int64_t count, int64_t step = 1);
Tensor checked_slice(const Tensor& tensor, int64_t axis, int64_t start, int64_t count,
                     int64_t step);
Tensor select(Tensor tensor, int axis, int64_t index);
Tensor unsqueeze(Tensor tensor, int64_t axis);
// With no axes, drops every axis of size 1.
Tensor squeeze(const Tensor& tensor, const std::optional<Dims>& axes);
Tensor swap_axes(Tensor tensor, int first, int second);
Tensor permute(const Tensor& tensor, const Dims& axes);
// The view is read-only if it repeats elements. `op` and `argument` are for the error.
Tensor broadcast_to(const Tensor& tensor, const Dims& shape, std::string_view op = "broadcast_to",
                    std::string_view argument = "the tensor");
// A value to assign to `shape`. As in NumPy, it may have more leading axes of size 1.
Tensor as_assigned(Tensor value, const Dims& shape, std::string_view op);
// `offset` counts from the tensor's first element.
Tensor as_strided(const Tensor& tensor, const Dims& shape, const Dims& strides, int64_t offset,
                  std::string_view op = "as_strided");
// A view that must stay inside the buffer.
Tensor view_of_buffer(BufferRef buffer, DType dtype, const Dims& shape, const Dims& strides,
                      int64_t byte_offset);
// From a tensor's lowest element to its highest, the gaps included.
Tensor with_gaps(Tensor tensor);
// The same bytes as another dtype. Where the widths differ, the last axis changes its size.
Tensor reinterpret(Tensor tensor, DType dtype);

// `shape` with its -1, if any, worked out.
Dims resolve_shape(const Tensor& tensor, Dims shape);
// A view in the new shape, if the strides allow one.
std::optional<Tensor> reshaped(const Tensor& tensor, const Dims& shape);

// A set of axes, one bit each.
uint32_t axis_mask(std::string_view op, const Dims& axes, int rank);

}  // namespace tinsmith
