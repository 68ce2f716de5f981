#include "core/tensor/views.h"

#include "core/errors.h"

namespace tinsmith {

Tensor slice(Tensor tensor, int axis, int64_t start, int64_t count, int64_t step) {
  tensor.shape[axis] = count;
  if (tensor.size() > 0) tensor.byte_offset += start * tensor.strides[axis] * tensor.itemsize();
  if (count > 1) tensor.strides[axis] *= step;
  return tensor;
}

Tensor checked_slice(const Tensor& tensor, int64_t axis, int64_t start, int64_t count,
                     int64_t step) {
  const int along = checked_axis("slice", axis, tensor.rank());
  const int64_t size = tensor.shape[along];
  if (count < 0 || step == 0)
    fail(ErrorKind::value, "slice: the count is ", count, " and the step ", step,
         ", but the count must be 0 or more and the step not 0");
  int64_t last = 0;
  const bool overflows =
      __builtin_mul_overflow(count - 1, step, &last) || __builtin_add_overflow(last, start, &last);
  if (count > 0 && (overflows || std::min(start, last) < 0 || std::max(start, last) >= size)) {
    fail(ErrorKind::index, "slice: ", count, " elements, ", step, " apart from ", start,
         ", leave an axis of size ", size);
  }
  return slice(tensor, along, start, count, step);
}

Tensor select(Tensor tensor, int axis, int64_t index) {
  tensor = slice(std::move(tensor), axis, index, 1);
  tensor.shape.erase(axis);
  tensor.strides.erase(axis);
  return tensor;
}

Tensor unsqueeze(Tensor tensor, int64_t axis) {
  const int place = checked_axis("unsqueeze", axis, tensor.rank() + 1);
  tensor.strides.insert(place,
                        place < tensor.rank() ? tensor.strides[place] * tensor.shape[place] : 1);
  tensor.shape.insert(place, 1);
  return tensor;
}

uint32_t axis_mask(std::string_view op, const Dims& axes, int rank) {
  uint32_t mask = 0;
  for (const int64_t axis : axes) {
    const uint32_t bit = 1U << checked_axis(op, axis, rank);
    if ((mask & bit) != 0) fail(ErrorKind::value, op, ": the axes ", axes, " name one axis twice");
    mask |= bit;
  }
  return mask;
}

Tensor squeeze(const Tensor& tensor, const std::optional<Dims>& axes) {
  const uint32_t mask = axes ? axis_mask("squeeze", *axes, tensor.rank()) : ~0U;
  Tensor view = tensor;
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
    if ((mask >> axis & 1) == 0) continue;
    if (tensor.shape[axis] == 1) {
      view = select(std::move(view), axis, 0);
    } else if (axes) {
      fail(ErrorKind::value, "squeeze: axis ", axis, " has size ", tensor.shape[axis], ", not 1");
    }
  }
  return view;
}

Tensor swap_axes(Tensor tensor, int first, int second) {
  std::swap(tensor.shape[first], tensor.shape[second]);
  std::swap(tensor.strides[first], tensor.strides[second]);
  return tensor;
}

Tensor permute(const Tensor& tensor, const Dims& axes) {
  if (axes.rank() != tensor.rank()) {
    fail(ErrorKind::value, "permute: got the axes ", axes, " for ", tensor.rank(), " dimensions");
  }
  axis_mask("permute", axes, tensor.rank());
  Tensor view = tensor;
  for (int axis = 0; axis < axes.rank(); ++axis) {
    const int old_axis = checked_axis("permute", axes[axis], tensor.rank());
    view.shape[axis] = tensor.shape[old_axis];
    view.strides[axis] = tensor.strides[old_axis];
  }
  return view;
}

Tensor broadcast_to(const Tensor& tensor, const Dims& shape, std::string_view op,
                    std::string_view argument) {
  Tensor view = tensor;
  if (tensor.shape == shape) return view;
  checked_bytes(shape, tensor.itemsize());
  Dims common = shape;
  if (!broadcast_into(common, tensor.shape) || common != shape) {
    fail(ErrorKind::value, op, ": ", argument, " has shape ", tensor.shape,
         ", which does not broadcast to ", shape);
  }
  view.shape = shape;
  view.strides = shape;
  const int lead = shape.rank() - tensor.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool kept = axis >= lead && tensor.shape[axis - lead] == shape[axis];
    view.strides[axis] = kept ? tensor.strides[axis - lead] : 0;
    if (!kept && shape[axis] > 1) view.read_only = true;
  }
  return view;
}

Tensor as_assigned(Tensor value, const Dims& shape, std::string_view op) {
  while (value.rank() > shape.rank() && value.shape[0] == 1) value = select(std::move(value), 0, 0);
  broadcast_to(value, shape, op, "src");
  return value;
}

Tensor as_strided(const Tensor& tensor, const Dims& shape, const Dims& strides, int64_t offset,
                  std::string_view op) {
  if (shape.rank() != strides.rank()) {
    fail(ErrorKind::value, op, ": the strides ", strides, " don't match the shape ", shape);
  }
  const Extent extent = checked_extent(shape, strides, tensor.itemsize());
  Tensor view = tensor;
  view.shape = shape;
  view.strides = strides;
  // A stride that is never taken may be anything, and must not overflow later.
  const Dims plain = contiguous_strides(shape);
  const int64_t capacity = tensor.buffer->size;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (strides[axis] > capacity || strides[axis] < -capacity) view.strides[axis] = plain[axis];
  }
  if (view.size() == 0) return view;
  const int64_t before = (tensor.byte_offset - tensor.buffer->lead) / tensor.itemsize();
  const int64_t after = (capacity - tensor.byte_offset) / tensor.itemsize();
  if (offset < -before - extent.lowest || offset >= after - extent.highest) {
    fail(ErrorKind::value, op, ": shape ", shape, ", strides ", strides, " and offset ", offset,
         " leave the buffer, whose elements are at offsets ", -before, " to ", after - 1);
  }
  view.byte_offset += offset * tensor.itemsize();
  if (tensor.buffer->is_placeholder) tensor.buffer->is_seen_raw = true;
  return view;
}

Tensor view_of_buffer(BufferRef buffer, DType dtype, const Dims& shape, const Dims& strides,
                      int64_t byte_offset) {
  if (byte_offset < 0 || byte_offset > buffer->size)
    fail(ErrorKind::value, "wrap: the offset ", byte_offset, " leaves the buffer of ", buffer->size,
         " bytes");
  const Tensor first = {std::move(buffer), byte_offset, {}, {}, dtype};
  check_aligned(first.address(), dtype);
  Tensor view = as_strided(first, shape, strides, 0, "wrap");
  // Metal binds no offset at the end of a buffer.
  if (view.size() == 0) view.byte_offset = 0;
  return view;
}

Tensor with_gaps(Tensor tensor) {
  const Extent extent = tensor.extent();
  tensor.byte_offset += extent.lowest * tensor.itemsize();
  tensor.shape = {extent.highest - extent.lowest + 1};
  tensor.strides = {1};
  return tensor;
}

Tensor reinterpret(Tensor tensor, DType dtype) {
  const int64_t from = tensor.itemsize();
  const int64_t to = size_of(dtype);
  const auto refuse = [&](std::string_view reason) {
    fail(ErrorKind::value, "view: can't see ", tensor.dtype, " of shape ", tensor.shape, " as ",
         dtype, ": ", reason);
  };
  if (from != to) {
    const int last = tensor.rank() - 1;
    if (last < 0 || (tensor.strides[last] != 1 && tensor.shape[last] > 1 && tensor.size() > 0)) {
      refuse("a change of width needs a contiguous last axis");
    }
    if (tensor.shape[last] * from % to != 0) refuse("the last axis does not divide evenly");
    if (tensor.size() > 0 && tensor.address() % static_cast<uintptr_t>(to) != 0) {
      refuse("the first element is not aligned for it");
    }
    for (int axis = 0; axis < last; ++axis) {
      if (tensor.shape[axis] > 1 && tensor.strides[axis] * from % to != 0) {
        refuse("a stride does not divide evenly");
      }
      tensor.strides[axis] = tensor.strides[axis] * from / to;
    }
    tensor.shape[last] = tensor.shape[last] * from / to;
    tensor.strides[last] = 1;
  }
  tensor.dtype = dtype;
  return tensor;
}

Dims resolve_shape(const Tensor& tensor, Dims shape) {
  const Dims asked = shape;
  const int64_t* unknown = std::ranges::find(asked, -1);
  if (unknown != asked.end()) {
    const auto axis = static_cast<int>(unknown - asked.begin());
    shape[axis] = 1;
    if (std::ranges::count(shape, -1) > 0)
      fail(ErrorKind::value, "reshape: ", asked, " has more than one -1");
    const int64_t known = checked_bytes(shape, 1);
    if (known == 0) fail(ErrorKind::value, "reshape: the -1 in ", asked, " could be any size");
    shape[axis] = tensor.size() / known;
  }
  if (checked_bytes(shape, tensor.itemsize()) != tensor.bytes()) {
    fail(ErrorKind::value, "reshape: can't make ", asked, " of the ", tensor.size(),
         " elements of shape ", tensor.shape);
  }
  return shape;
}

std::optional<Tensor> reshaped(const Tensor& tensor, const Dims& shape) {
  Tensor view = tensor;
  view.shape = shape;
  view.strides = contiguous_strides(shape);
  if (tensor.is_contiguous()) return view;

  // New axes are cut, innermost first, from a run of evenly spaced elements, which grows by
  // taking in old axes as long as they continue it.
  int old_axis = tensor.rank();
  int64_t run_length = 1;
  int64_t run_stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    while (run_length % shape[axis] != 0) {
      --old_axis;
      if (tensor.shape[old_axis] == 1) continue;
      if (run_length == 1) run_stride = tensor.strides[old_axis];
      if (tensor.strides[old_axis] != run_stride * run_length) return std::nullopt;
      run_length *= tensor.shape[old_axis];
    }
    view.strides[axis] = run_stride;
    run_stride *= shape[axis];
    run_length /= shape[axis];
  }
  return view;
}

}  // namespace tinsmith
