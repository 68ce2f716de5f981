#include "core/tensor/dims.h"

#include "core/errors.h"

namespace tinsmith {

void fail_rank() { fail(ErrorKind::value, "a tensor has at most ", int{max_rank}, " dimensions"); }

void append(std::string& message, const Dims& dims) {
  message += text("(", joined(dims), dims.rank() == 1 ? ",)" : ")");
}

int64_t checked_bytes(const Dims& shape, int64_t itemsize) {
  constexpr int64_t max_bytes = int64_t{1} << 62;
  int64_t bytes = itemsize;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorKind::value, "the shape ", shape, " has a negative size");
    empty = empty || size == 0;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > max_bytes) {
      fail(ErrorKind::value, "the shape ", shape, " is too large: the limit is 2^62 bytes");
    }
  }
  return empty ? 0 : bytes;
}

Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

int checked_axis(std::string_view op, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::axis, op, ": axis ", axis, " is out of range for ", rank, " dimensions");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

bool broadcast_into(Dims& shape, const Dims& other) {
  if (shape.rank() == 0) shape = other;
  while (shape.rank() < other.rank()) shape.insert(0, 1);
  const int lead = shape.rank() - other.rank();
  for (int axis = 0; axis < other.rank(); ++axis) {
    int64_t& size = shape[lead + axis];
    if (size == 1) size = other[axis];
    if (other[axis] != size && other[axis] != 1) return false;
  }
  return true;
}

}  // namespace tinsmith
