#include "core/tensor/dlpack.h"

#include <memory>

#include "core/errors.h"
#include "core/memory/loan.h"
#include "core/streams/devices.h"
#include "core/streams/recorder.h"

namespace tinsmith::dlpack {
namespace {

enum TypeCode : uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  ieee_float = 2,
  brain_float = 4,
  complex = 5,
  boolean = 6
};

TypeCode type_code(DType dtype) {
  if (dtype == DType::boolean) return boolean;
  if (is_float(dtype)) return dtype == DType::bfloat16 ? brain_float : ieee_float;
  return traits(dtype).is_signed ? signed_integer : unsigned_integer;
}

DType dtype_of(const Description& described) {
  for (size_t code = 0; code < dtype_table.size(); ++code) {
    const auto dtype = static_cast<DType>(code);
    if (described.type_code == type_code(dtype) && described.type_bits == 8 * size_of(dtype) &&
        described.type_lanes == 1)
      return dtype;
  }
  if (described.type_code == complex)
    fail(ErrorKind::type, "it is complex; pass its real part or its magnitude");
  fail(ErrorKind::type, "DLPack's type ", described.type_code, " of ", described.type_bits,
       " bits has no tinsmith dtype; cast it to float32 first");
}

template <typename Managed>
Managed* export_as(const Tensor& tensor) {
  struct Export {
    Managed managed{};
    Loan loan;
    Dims shape;
    Dims strides;
  };
  const Place place = place_of(tensor.device());
  auto* made = new Export{{}, Loan(tensor.buffer), tensor.shape, tensor.strides};
  // Some consumers abort on a negative stride, even one that is never taken.
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 1 || tensor.size() == 0)
      made->strides[axis] = std::abs(tensor.strides[axis]);
  }
  made->managed.context = made;
  made->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  // The offset goes in the pointer, as PyTorch and NumPy have it.
  const uintptr_t address = tensor.size() > 0 ? tensor.address() : 0;
  made->managed.tensor = {reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
                          place,
                          tensor.rank(),
                          type_code(tensor.dtype),
                          static_cast<uint8_t>(8 * tensor.itemsize()),
                          1,
                          made->shape.data(),
                          made->strides.data(),
                          0};
  return &made->managed;
}

template <typename Managed>
std::shared_ptr<Managed> own(Managed* managed) {
  return {managed, [](Managed* self) {
            if (self->deleter != nullptr) self->deleter(self);
          }};
}

Tensor view_of(const Description& described, const std::shared_ptr<void>& owner) {
  Dims shape;
  Dims strides;
  if (described.rank < 0 || (described.rank > 0 && described.shape == nullptr))
    fail(ErrorKind::value, "the DLPack tensor has a negative rank, or no shape");
  for (int axis = 0; axis < described.rank; ++axis) {
    shape.push_back(described.shape[axis]);
    if (described.strides != nullptr) strides.push_back(described.strides[axis]);
  }
  const DType dtype = dtype_of(described);
  if (checked_bytes(shape, size_of(dtype)) > 0 && described.data == nullptr)
    fail(ErrorKind::value, "the DLPack tensor has elements, but no memory");
  if (described.strides == nullptr) strides = contiguous_strides(shape);
  Device& device = device_at(described.place);
  std::byte* data = static_cast<std::byte*>(described.data) + described.byte_offset;
  const Memory first = {data, device.is_cpu() ? data : nullptr, reinterpret_cast<uintptr_t>(data)};
  Tensor tensor = borrow_tensor(device, first, shape, strides, dtype, [owner] {});
  Loan::tie_to_first_owner(*tensor.buffer);
  // The producer has ordered its work before this stream's, which others then follow.
  device.stream().use(*tensor.buffer, true);
  return tensor;
}

}  // namespace

Place place_of(const Device& device) {
  if (device.kind() == DeviceKind::meta)
    fail(ErrorKind::buffer, "a tensor on the meta device has no memory to share");
  return device.kind() == DeviceKind::cuda ? Place{cuda, device.index()} : Place{cpu, 0};
}

Device& device_at(Place place) {
  if (place.type == cpu || place.type == cuda_host) return cpu_device();
  if (place.type == cuda || place.type == cuda_managed)
    return open_device(text("cuda:", place.index));
  fail(ErrorKind::buffer, "memory on DLPack's device type ", int32_t{place.type},
       " can't be shared; move it to the CPU first");
}

void hand_over(const Tensor& tensor, intptr_t stream) {
  Device& device = tensor.device();
  device.check_process();
  check_readable(*tensor.buffer);
  if (place_of(device).type == cpu && tensor.size() > 0) check_host_visible(tensor);
  device.lend(*tensor.buffer, stream);
  // The consumer would read the values with no wait of ours.
  Stream& ours = device.stream();
  if (ours.is_capturing() || !ours.is_in_doubt(*tensor.buffer)) return;
  ours.synchronize();
  ours.check_values(*tensor.buffer);
}

Unversioned* export_unversioned(const Tensor& tensor) {
  if (tensor.read_only)
    fail(ErrorKind::buffer,
         "a read-only tensor can be shared only with DLPack 1.0 or later; pass a copy");
  return export_as<Unversioned>(tensor);
}

Versioned* export_versioned(const Tensor& tensor, bool copied) {
  auto* managed = export_as<Versioned>(tensor);
  managed->major = 1;
  managed->flags = (tensor.read_only ? flag_read_only : 0) | (copied ? flag_copied : 0);
  return managed;
}

Tensor import_tensor(Unversioned* managed) { return view_of(managed->tensor, own(managed)); }

Tensor import_tensor(Versioned* managed) {
  const auto owner = own(managed);
  if (managed->major != 1)
    fail(ErrorKind::buffer, "DLPack ", managed->major, " is not supported; 1 is");
  Tensor tensor = view_of(managed->tensor, owner);
  tensor.read_only = (managed->flags & flag_read_only) != 0;
  return tensor;
}

}  // namespace tinsmith::dlpack
