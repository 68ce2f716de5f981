// Moving values between the host and a device.
#pragma once

#include "dispatch/ops.h"

namespace tinsmith {

// Into a tensor on `cpu` of the same shape and dtype, with any strides. Waits.
void download(const Tensor& source, const Tensor& target);

// Gives `original` those elements of a copy of it that have changed, and leaves it the rest, which
// may have been written through another view. The copy may be on another device.
void merge_changes(const Tensor& before, const Tensor& after, const Tensor& original);

// Memory that a guest stream can use as readily as the device's own.
Tensor empty_for_any_stream(const Dims& shape, DType dtype, Device& device);

// A new tensor with the row-major elements at `data`, which the caller may change on return.
Tensor upload(const std::byte* data, const Dims& shape, DType dtype, Device& device);

// Waits until the host may touch the elements where they are.
void wait_for_host(const Tensor& tensor);

// Waits, and gives a GPU tensor's own memory as a tensor on `cpu`, or a BufferError if it can't.
Tensor host_view(const Tensor& tensor);

// The memory of a tensor on `cpu` as `device` sees it, or a ValueError if it can't.
Tensor share_with(const Tensor& tensor, Device& device);

// A scalar, for an op that takes only tensors.
Tensor literal_of(const Scalar& scalar);

// The value of a tensor of one element. Waits.
Scalar read_scalar(const Tensor& tensor);

// Raises OverflowError if a list holds an integer that the dtype can't.
void check_literal_fits(std::string_view op, const Tensor& literal, DType dtype);

}  // namespace tinsmith
