#include "core/tensor/tensor.h"

#include "core/errors.h"
#include "core/streams/recorder.h"

namespace tinsmith {

std::optional<int> repeating_axis(const Dims& shape, const Dims& strides) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (strides[axis] == 0 && shape[axis] > 1 && shape.product() > 0) return axis;
  }
  return std::nullopt;
}

bool has_distinct_elements(const Dims& shape, const Dims& strides) {
  for (int axis = 0; axis < shape.rank() && shape.product() > 0; ++axis) {
    if (shape[axis] == 1) continue;
    int64_t covered = 0;
    for (int finer = 0; finer < shape.rank(); ++finer) {
      const int64_t stride = std::abs(strides[finer]);
      if (finer != axis && stride <= std::abs(strides[axis]))
        covered += (shape[finer] - 1) * stride;
    }
    if (std::abs(strides[axis]) <= covered) return false;
  }
  return true;
}

void refuse_repeats(std::string_view what, const Dims& shape, const Dims& strides) {
  if (const std::optional<int> axis = repeating_axis(shape, strides))
    fail(ErrorKind::value, what, " repeats its elements: axis ", *axis, " has stride 0");
  fail(ErrorKind::value, what, " may repeat its elements: its strides ", strides,
       " interleave over the shape ", shape, "; write to it one slice at a time");
}

AddressRange address_range(const Tensor& tensor) {
  if (tensor.size() == 0) return {};
  const Extent extent = tensor.extent();
  return {tensor.address() + static_cast<uintptr_t>(extent.lowest * tensor.itemsize()),
          tensor.address() + static_cast<uintptr_t>((extent.highest + 1) * tensor.itemsize())};
}

AddressRange address_range(const Buffer& buffer) {
  return {buffer.memory.address, buffer.memory.address + static_cast<uintptr_t>(buffer.size)};
}

Tensor empty(const Dims& shape, DType dtype, Device& device) {
  Tensor made;  // an aggregate's braces would clear all of it first
  made.buffer = device.buffers().acquire(checked_bytes(shape, size_of(dtype)));
  made.shape = shape;
  made.strides = contiguous_strides(shape);
  made.dtype = dtype;
  return made;
}

Tensor watched_until_written(Tensor fresh) {
  if (fresh.device().kind() == DeviceKind::sim && !fresh.buffer->is_placeholder) {
    const AddressRange range = address_range(*fresh.buffer);
    fresh.buffer->unwritten = std::make_unique<Unwritten>(range.begin, range.end);
  }
  return fresh;
}

Extent checked_extent(const Dims& shape, const Dims& strides, int64_t itemsize) {
  if (checked_bytes(shape, itemsize) == 0) return {};
  const int64_t limit = (int64_t{1} << 61) / itemsize;
  Extent extent;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    int64_t reach = 0;
    const bool overflows = __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach);
    if (overflows || reach > limit - extent.highest || reach < -limit - extent.lowest) {
      fail(ErrorKind::value, "the strides ", strides, " are too large for the shape ", shape);
    }
    (reach < 0 ? extent.lowest : extent.highest) += reach;
  }
  return extent;
}

void check_aligned(uintptr_t address, DType dtype) {
  if (address % static_cast<uintptr_t>(size_of(dtype)) != 0)
    fail(ErrorKind::buffer, "the memory is not aligned for ", dtype,
         ", so it can't be shared; pass a copy");
}

void check_host_visible(const Tensor& tensor) {
  check_readable(*tensor.buffer);
  if (tensor.buffer->memory.host != nullptr || (tensor.device().is_cpu() && tensor.size() == 0))
    return;
  fail(ErrorKind::buffer, "the host can't see this tensor's memory on ", tensor.device(),
       "; copy it to the host");
}

Tensor borrow_tensor(Device& device, Memory first, const Dims& shape, const Dims& strides,
                     DType dtype, std::function<void()> release_owner) {
  Tensor tensor{borrow_buffer(device, first, 0, std::move(release_owner)), 0, shape, strides,
                dtype};
  const Extent extent = checked_extent(shape, strides, size_of(dtype));
  if (tensor.size() == 0) return tensor;
  check_aligned(first.address, dtype);
  tensor.byte_offset = -extent.lowest * size_of(dtype);
  Buffer& buffer = *tensor.buffer;
  buffer.size = (extent.highest - extent.lowest + 1) * size_of(dtype);
  buffer.memory.address -= static_cast<uintptr_t>(tensor.byte_offset);
  if (first.host != nullptr) buffer.memory.host -= tensor.byte_offset;
  return tensor;
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const bool both_on_host = a.buffer->memory.host != nullptr && b.buffer->memory.host != nullptr;
  if (&a.device() != &b.device() && !both_on_host) return false;
  return address_range(a).meets(address_range(b));
}

bool same_strides(const Tensor& a, const Tensor& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

bool same_elements(const Tensor& a, const Tensor& b) {
  return a.address() == b.address() && a.itemsize() == b.itemsize() && a.shape == b.shape &&
         same_strides(a, b) && has_distinct_elements(a);
}

}  // namespace tinsmith
