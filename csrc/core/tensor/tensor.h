#pragma once

#include "core/streams/command.h"
#include "core/streams/device.h"
#include "core/tensor/dims.h"

namespace tinsmith {

enum class Source : uint8_t {
  tensor,
  // An operand in the host's memory that is tied to no device: an op moves it to its own.
  host_array,
  // The same, from a list: its dtype only tells its kind, and it adapts like a scalar.
  literal,
};

// The offsets of a view's lowest and highest elements from its first.
struct Extent {
  int64_t lowest = 0;
  int64_t highest = 0;
};

// A strided view of a buffer. Strides count elements.
struct Tensor {
  BufferRef buffer;
  int64_t byte_offset = 0;  // of the first element
  Dims shape;
  Dims strides;
  DType dtype = DType::float32;
  bool read_only = false;
  Source source = Source::tensor;

  [[nodiscard]] Device& device() const { return *buffer->device; }
  [[nodiscard]] int rank() const { return shape.rank(); }
  [[nodiscard]] int64_t size() const { return shape.product(); }
  [[nodiscard]] int64_t itemsize() const { return size_of(dtype); }
  [[nodiscard]] int64_t bytes() const { return size() * itemsize(); }
  [[nodiscard]] uintptr_t address() const {
    return buffer->memory.address + static_cast<uintptr_t>(byte_offset);
  }
  [[nodiscard]] std::byte* host_data() const { return buffer->memory.host + byte_offset; }

  [[nodiscard]] Extent extent() const {
    Extent extent;
    for (int axis = 0; axis < rank(); ++axis) {
      if (shape[axis] == 0) return {};
      (strides[axis] < 0 ? extent.lowest : extent.highest) += (shape[axis] - 1) * strides[axis];
    }
    return extent;
  }

  // Elements from the lowest one, where the tensor is bound, to the first.
  [[nodiscard]] int64_t origin() const { return -extent().lowest; }

  [[nodiscard]] bool is_contiguous() const {
    int64_t expected = 1;
    bool contiguous = true;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      contiguous = contiguous && (shape[axis] == 1 || strides[axis] == expected);
      expected *= shape[axis];
    }
    return contiguous || expected == 0;
  }
};

Tensor empty(const Dims& shape, DType dtype, Device& device);

// For a new tensor that a user will fill. The simulator then tells if a kernel uses it too early.
Tensor watched_until_written(Tensor fresh);

// A view of someone else's memory. `first` describes the first element, and
// `release_owner` runs even if this fails.
Tensor borrow_tensor(Device& device, Memory first, const Dims& shape, const Dims& strides,
                     DType dtype, std::function<void()> release_owner);

// Raises unless a borrowed address can hold this dtype.
void check_aligned(uintptr_t address, DType dtype);

// Raises unless the host can read the elements where they are.
void check_host_visible(const Tensor& tensor);

// The extent, or an error if it overflows.
Extent checked_extent(const Dims& shape, const Dims& strides, int64_t itemsize);

[[gnu::always_inline]] inline Binding read(const Tensor& tensor) {
  const int64_t itemsize = tensor.itemsize();
  int64_t lowest = 0;
  int64_t elements = 1;
  int64_t traffic = itemsize;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t stride = tensor.strides[axis];
    const int64_t reach = (tensor.shape[axis] - 1) * stride;
    lowest += std::min<int64_t>(reach, 0);
    elements += std::abs(reach);
    if (stride != 0 || tensor.shape[axis] == 0) traffic *= tensor.shape[axis];
  }
  if (traffic == 0) lowest = elements = 0;
  const int64_t offset = tensor.byte_offset + lowest * itemsize;
  return {.buffer = tensor.buffer.get(),
          .offset = offset,
          .dtype = tensor.dtype,
          .traffic = traffic,
          .length = elements * itemsize};
}

[[gnu::always_inline]] inline Binding write(const Tensor& tensor) {
  Binding binding = read(tensor);
  binding.written = true;
  return binding;
}

inline Binding update(const Tensor& tensor) {
  Binding binding = write(tensor);
  binding.is_updated = true;
  return binding;
}

struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  [[nodiscard]] bool meets(const AddressRange& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

AddressRange address_range(const Tensor& tensor);
AddressRange address_range(const Buffer& buffer);

// An axis whose stride is 0, if elements repeat along one.
std::optional<int> repeating_axis(const Dims& shape, const Dims& strides);
// True if each axis steps past all that the finer ones cover, as in any slice or permute of a
// contiguous tensor. Axes that interleave count as repeating, though some do not.
bool has_distinct_elements(const Dims& shape, const Dims& strides);
inline bool has_distinct_elements(const Tensor& tensor) {
  return tensor.is_contiguous() || has_distinct_elements(tensor.shape, tensor.strides);
}
[[noreturn]] void refuse_repeats(std::string_view what, const Dims& shape, const Dims& strides);
// Whether the two views' address ranges meet, whichever buffers they came through.
bool may_overlap(const Tensor& a, const Tensor& b);
// For two of one shape. An axis of one element may have any stride.
bool same_strides(const Tensor& a, const Tensor& b);
// Whether each index leads to the same bytes in both, and no two indices to the same.
bool same_elements(const Tensor& a, const Tensor& b);

}  // namespace tinsmith
