#include "dispatch/transfer.h"

#include <cstring>

#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/devices.h"
#include "core/streams/guest_stream.h"
#include "core/streams/recorder.h"
#include "core/streams/stream_scope.h"
#include "core/system.h"
#include "core/tensor/views.h"
#include "dispatch/dtype_rules.h"
#include "ops/map.h"

namespace tinsmith {
namespace {

constexpr int64_t min_blocking_copy_bytes = int64_t{256} << 10;

Scalar load_scalar(const std::byte* address, DType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, static_cast<size_t>(size_of(dtype)));
  return Scalar::from_bits(dtype, bits);
}

// In memory that no queued work uses.
Tensor idle_empty(const Dims& shape, DType dtype, Device& device) {
  const StreamScope own(device.own_stream());
  const int64_t bytes = checked_bytes(shape, size_of(dtype));
  return {device.buffers().acquire(bytes, BufferCache::Wanted::idle), 0, shape,
          contiguous_strides(shape), dtype};
}

}  // namespace

void download(const Tensor& source, const Tensor& target) {
  Device& device = source.device();
  if (device.kind() == DeviceKind::meta) {
    fail(ErrorKind::value, "a tensor on the meta device has no data to read");
  }
  check_readable(*source.buffer);
  if (GuestStream* guest = device.guest_stream()) guest->synchronize();
  const StreamScope own(device.own_stream());
  if (source.size() == 0) return device.stream().synchronize();
  if (!target.is_contiguous()) return copy_into(to_device(source, cpu_device()), target);
  // Metal downloads by reading shared memory.
  const bool is_private =
      device.kind() == DeviceKind::metal && source.buffer->memory.host == nullptr;
  const Tensor packed = is_private ? clone(source, source.dtype) : contiguous(source);
  device.stream().download(target.host_data(), read(packed), packed.bytes());
}

void merge_changes(const Tensor& before, const Tensor& after, const Tensor& original) {
  const auto bits_of = [&](const Tensor& tensor) {
    Tensor bits = reinterpret(to_device(tensor, original.device()), bits_dtype(tensor.dtype));
    bits.source = Source::tensor;
    return bits;
  };
  const Tensor old_bits = bits_of(before);
  const Tensor new_bits = bits_of(after);
  const Tensor target = bits_of(original);
  const Tensor is_changed = map(Op::not_equal, {&old_bits}, {&new_bits}, nullptr);
  where(Op::where, {&is_changed}, {&new_bits}, {&target}, &target);
}

void wait_for_host(const Tensor& tensor) {
  Device& device = tensor.device();
  if (GuestStream* guest = device.guest_stream()) guest->synchronize();
  device.own_stream().use(*tensor.buffer, !tensor.read_only);
  device.own_stream().synchronize();
  device.own_stream().check_values(*tensor.buffer);
}

Tensor host_view(const Tensor& tensor) {
  check_host_visible(tensor);
  wait_for_host(tensor);
  const BufferRef& owner = tensor.buffer;
  Tensor view = tensor;
  view.buffer = borrow_buffer(cpu_device(), describe_host_memory(owner->memory.host), owner->size,
                              [owner] {});
  view.buffer->first_owner = owner->first_owner;
  return view;
}

// A CUDA stream can follow the own one at no cost. A Metal command buffer may be unable to.
Tensor empty_for_any_stream(const Dims& shape, DType dtype, Device& device) {
  if (device.kind() == DeviceKind::metal && device.has_guests())
    return idle_empty(shape, dtype, device);
  const StreamScope own(device.stream().is_capturing() ? device.stream() : device.own_stream());
  return empty(shape, dtype, device);
}

Tensor upload(const std::byte* data, const Dims& shape, DType dtype, Device& device) {
  device.stream().check_ready();
  // The host sees Metal's memory, and so can fill an idle buffer while the GPU works on.
  const bool is_direct = device.kind() == DeviceKind::metal;
  Tensor filled =
      is_direct ? idle_empty(shape, dtype, device) : empty_for_any_stream(shape, dtype, device);
  if (filled.size() == 0) return filled;
  if (is_direct) {
    const Blocking blocking(filled.bytes() > min_blocking_copy_bytes);
    std::memcpy(filled.host_data(), data, static_cast<size_t>(filled.bytes()));
  } else {
    device.own_stream().upload(write(filled), data, filled.bytes());
  }
  return filled;
}

Tensor to_device(const Tensor& tensor, Device& device) {
  if (&tensor.device() == &device) return tensor;
  if (device.is_cpu() || device.kind() == DeviceKind::meta) {
    Tensor moved = empty(tensor.shape, tensor.dtype, device);
    if (device.is_cpu()) download(tensor, moved);
    return moved;
  }
  refuse_during_capture("move a tensor to another device");
  check_readable(*tensor.buffer);
  const Tensor packed = contiguous(to_device(tensor, cpu_device()));
  return upload(packed.host_data(), tensor.shape, tensor.dtype, device);
}

Tensor share_with(const Tensor& tensor, Device& device) {
  if (&tensor.device() == &device) return tensor;
  const BufferRef& owner = tensor.buffer;
  if (owner->is_placeholder) fail_placeholder();
  const std::optional<Memory> memory =
      tensor.device().is_cpu() ? device.share_host_memory(owner->memory.host, owner->size)
                               : std::nullopt;
  if (!memory) {
    fail(ErrorKind::value, device, " can't share this memory on ", tensor.device(),
         ", as copy=False or ts_wrap asks");
  }
  Tensor shared = tensor;
  shared.buffer = borrow_buffer(device, *memory, owner->size, [owner, &device, seen = *memory] {
    device.unshare_host_memory(seen);
  });
  shared.buffer->first_owner = owner->first_owner;
  return shared;
}

Tensor literal_of(const Scalar& scalar) {
  const Unrecorded on_the_host;
  const DType exact = scalar.kind == Kind::floating ? DType::float64 : scalar.own_dtype();
  Tensor literal = full({}, scalar, exact, cpu_device());
  literal.source = Source::literal;
  return literal;
}

Scalar read_scalar(const Tensor& tensor) {
  if (tensor.size() != 1) {
    fail(ErrorKind::value, "only a tensor of one element is a scalar; this one has shape ",
         tensor.shape);
  }
  check_readable(*tensor.buffer);
  return load_scalar(to_device(tensor, cpu_device()).host_data(), tensor.dtype);
}

void check_literal_fits(std::string_view op, const Tensor& literal, DType dtype) {
  if (literal.dtype == dtype || kind_of(literal.dtype) != Kind::integer ||
      kind_of(dtype) != Kind::integer) {
    return;
  }
  const Tensor packed = contiguous(literal);
  for (int64_t offset = 0; offset < packed.bytes(); offset += packed.itemsize()) {
    check_fits(op, load_scalar(packed.host_data() + offset, packed.dtype), dtype);
  }
}

}  // namespace tinsmith
