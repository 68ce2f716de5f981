#include "core/tensor/dlpack.h"

#include <memory>

#include "core/errors.h"
#include "core/memory/loan.h"
#include "core/streams/devices.h"
#include "core/streams/recorder.h"

namespace tinsmith::dlpack {
namespace {

uint8_t type_code(DType dtype) {
  if (dtype == DType::boolean) return kDLBool;
  if (is_float(dtype)) return dtype == DType::bfloat16 ? kDLBfloat : kDLFloat;
  return traits(dtype).is_signed ? kDLInt : kDLUInt;
}

DType dtype_of(DLDataType type) {
  for (size_t code = 0; code < dtype_table.size(); ++code) {
    const auto dtype = static_cast<DType>(code);
    if (type.code == type_code(dtype) && type.bits == 8 * size_of(dtype) && type.lanes == 1)
      return dtype;
  }
  if (type.code == kDLComplex)
    fail(ErrorKind::type, "it is complex; pass its real part or its magnitude");
  fail(ErrorKind::type, "DLPack's type ", type.code, " of ", type.bits,
       " bits has no tinsmith dtype; cast it to float32 first");
}

template <typename Managed>
Managed* export_as(const Tensor& tensor) {
  struct Export {
    Managed managed;
    Loan loan;
    Dims shape;
    Dims strides;
  };
  const DLDevice place = place_of(tensor.device());
  // The offset goes in the pointer, as PyTorch and NumPy have it.
  const uintptr_t address = tensor.size() > 0 ? tensor.address() : 0;
  const DLTensor described = {
      .data = reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
      .device = place,
      .ndim = tensor.rank(),
      .dtype = {type_code(tensor.dtype), static_cast<uint8_t>(8 * tensor.itemsize()), 1}};
  auto* made =
      new Export{{.dl_tensor = described}, Loan(tensor.buffer), tensor.shape, tensor.strides};
  // Some consumers abort on a negative stride, even one that is never taken.
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 1 || tensor.size() == 0)
      made->strides[axis] = std::abs(tensor.strides[axis]);
  }
  made->managed.dl_tensor.shape = made->shape.data();
  made->managed.dl_tensor.strides = made->strides.data();
  made->managed.manager_ctx = made;
  made->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &made->managed;
}

template <typename Managed>
std::shared_ptr<Managed> own(Managed* managed) {
  return {managed, [](Managed* self) {
            if (self->deleter != nullptr) self->deleter(self);
          }};
}

Tensor view_of(const DLTensor& described, const std::shared_ptr<void>& owner) {
  Dims shape;
  Dims strides;
  if (described.ndim < 0 || (described.ndim > 0 && described.shape == nullptr))
    fail(ErrorKind::value, "the DLPack tensor has a negative rank, or no shape");
  for (int axis = 0; axis < described.ndim; ++axis) {
    shape.push_back(described.shape[axis]);
    if (described.strides != nullptr) strides.push_back(described.strides[axis]);
  }
  const DType dtype = dtype_of(described.dtype);
  if (checked_bytes(shape, size_of(dtype)) > 0 && described.data == nullptr)
    fail(ErrorKind::value, "the DLPack tensor has elements, but no memory");
  if (described.strides == nullptr) strides = contiguous_strides(shape);
  Device& device = device_at(described.device);
  std::byte* data = static_cast<std::byte*>(described.data) + described.byte_offset;
  const Memory first = {data, device.is_cpu() ? data : nullptr, reinterpret_cast<uintptr_t>(data)};
  Tensor tensor = borrow_tensor(device, first, shape, strides, dtype, [owner] {});
  Loan::tie_to_first_owner(*tensor.buffer);
  // The producer has ordered its work before this stream's, which others then follow.
  device.stream().use(*tensor.buffer, true);
  return tensor;
}

}  // namespace

DLDevice place_of(const Device& device) {
  if (device.kind() == DeviceKind::meta)
    fail(ErrorKind::buffer, "a tensor on the meta device has no memory to share");
  return device.kind() == DeviceKind::cuda ? DLDevice{kDLCUDA, device.index()}
                                           : DLDevice{kDLCPU, 0};
}

Device& device_at(DLDevice place) {
  if (place.device_type == kDLCPU || place.device_type == kDLCUDAHost) return cpu_device();
  if (place.device_type == kDLCUDA || place.device_type == kDLCUDAManaged)
    return open_device(text("cuda:", place.device_id));
  fail(ErrorKind::buffer, "memory on DLPack's device type ", int32_t{place.device_type},
       " can't be shared; move it to the CPU first");
}

void hand_over(const Tensor& tensor, intptr_t stream) {
  Device& device = tensor.device();
  device.check_process();
  check_readable(*tensor.buffer);
  if (place_of(device).device_type == kDLCPU && tensor.size() > 0) check_host_visible(tensor);
  device.lend(*tensor.buffer, stream);
  // The consumer would read the values with no wait of ours.
  Stream& ours = device.stream();
  if (ours.is_capturing() || !ours.is_in_doubt(*tensor.buffer)) return;
  ours.synchronize();
  ours.check_values(*tensor.buffer);
}

DLManagedTensor* export_unversioned(const Tensor& tensor) {
  if (tensor.read_only)
    fail(ErrorKind::buffer,
         "a read-only tensor can be shared only with DLPack 1.0 or later; pass a copy");
  return export_as<DLManagedTensor>(tensor);
}

DLManagedTensorVersioned* export_versioned(const Tensor& tensor, bool copied) {
  auto* managed = export_as<DLManagedTensorVersioned>(tensor);
  managed->version = {1, 0};  // Nothing newer is used, whichever header this is built with.
  managed->flags = (tensor.read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                   (copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  return managed;
}

Tensor import_tensor(DLManagedTensor* managed) { return view_of(managed->dl_tensor, own(managed)); }

Tensor import_tensor(DLManagedTensorVersioned* managed) {
  const auto owner = own(managed);
  if (managed->version.major != 1)
    fail(ErrorKind::buffer, "DLPack ", managed->version.major, " is not supported; 1 is");
  Tensor tensor = view_of(managed->dl_tensor, owner);
  tensor.read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return tensor;
}

}  // namespace tinsmith::dlpack
