// Making tensors, looking at them, and exchanging their values and memory.
#include "capi/handles.h"
#include "core/streams/devices.h"
#include "core/system.h"
#include "core/tensor/dlpack.h"
#include "dispatch/transfer.h"

using namespace tinsmith;
using namespace tinsmith::capi;

namespace {

ts_status make_scalar(const Scalar& value, ts_tensor** scalar) {
  return produce(scalar, [&] { return new ts_tensor{{}, value}; });
}

Memory host_memory(const void* data, size_t bytes) {
  if (bytes > 0) required(static_cast<const std::byte*>(data), "data");
  if (bytes > UINTPTR_MAX - reinterpret_cast<uintptr_t>(data))
    fail(ErrorKind::value, bytes, " bytes from data leave the address space");
  return describe_host_memory(static_cast<std::byte*>(const_cast<void*>(data)));
}

// The caller's row-major copy of a tensor's elements.
Tensor host_array_like(const Tensor& tensor, const void* data, size_t bytes) {
  if (length_of(bytes) != tensor.bytes()) {
    fail(ErrorKind::value, "bytes is ", bytes, ", but ", tensor.dtype, " of shape ", tensor.shape,
         " takes ", tensor.bytes());
  }
  Tensor array = borrow_tensor(cpu_device(), host_memory(data, bytes), tensor.shape,
                               contiguous_strides(tensor.shape), tensor.dtype, nullptr);
  array.source = Source::host_array;
  return array;
}

}  // namespace

ts_status ts_empty(ts_device* device, ts_dtype dtype, const int64_t* shape, size_t rank,
                   ts_tensor** tensor) {
  return produce(tensor, [&] {
    return new_handle(watched_until_written(
        empty_for_any_stream(dims_of(shape, rank, "shape"), dtype_of(dtype), device_of(device))));
  });
}

ts_status ts_wrap(ts_device* device, void* data, size_t bytes, const ts_layout* layout,
                  ts_release_callback release, void* context, ts_tensor** tensor) {
  return wrap(layout, release, context, tensor, [&](const Owner& owner) {
    const int64_t length = length_of(bytes);
    const Tensor whole = borrow_tensor(cpu_device(), host_memory(data, bytes), {length}, {1},
                                       DType::uint8, [owner] {});
    return share_with(whole, device_of(device)).buffer;
  });
}

ts_status ts_scalar_bool(bool value, ts_tensor** scalar) {
  return make_scalar(Scalar::of_bool(value), scalar);
}

ts_status ts_scalar_int(int64_t value, ts_tensor** scalar) {
  return make_scalar(Scalar::of_integer(value), scalar);
}

ts_status ts_scalar_uint(uint64_t value, ts_tensor** scalar) {
  return make_scalar(Scalar::of_integer(value), scalar);
}

ts_status ts_scalar_float(double value, ts_tensor** scalar) {
  return make_scalar(Scalar::of_real(value), scalar);
}

ts_status ts_tensor_share(const ts_tensor* tensor, ts_tensor** shared) {
  return produce(shared, [&] { return new ts_tensor(required(tensor, "tensor")); });
}

void ts_tensor_release(ts_tensor* tensor) { delete tensor; }

ts_status ts_tensor_layout(const ts_tensor* tensor, ts_layout* layout) {
  return guarded([&] {
    const Tensor& view = tensor_of(tensor, "tensor");
    write_struct(
        layout,
        {0, static_cast<ts_dtype>(view.dtype), view.read_only, static_cast<size_t>(view.rank()),
         view.shape.begin(), view.strides.begin(), view.byte_offset},
        "layout");
  });
}

ts_status ts_tensor_device(const ts_tensor* tensor, ts_device** device) {
  return produce(device, [&] { return handle_of(tensor_of(tensor, "tensor").device()); });
}

ts_status ts_tensor_write(ts_stream* stream, const ts_tensor* tensor, const void* data,
                          size_t bytes) {
  return on_stream(stream, [&](OnStream& on) {
    const Tensor& target = on.tensor(tensor, "tensor");
    const Tensor source = host_array_like(target, data, bytes);
    copy(Op::copy, {&source}, &target);
  });
}

ts_status ts_tensor_read(ts_stream* stream, const ts_tensor* tensor, void* data, size_t bytes) {
  return on_stream(stream, [&](OnStream& on) {
    const Tensor& source = on.tensor(tensor, "tensor");
    const Tensor target = host_array_like(source, data, bytes);
    // The caller may have wrapped this very memory.
    download(may_overlap(source, target) ? clone(source, source.dtype) : source, target);
  });
}

ts_status ts_tensor_data(ts_stream* stream, const ts_tensor* tensor, void** data) {
  return produce_on(stream, data, [&](OnStream& on) -> void* {
    const Tensor& view = on.tensor(tensor, "tensor");
    if (view.size() > 0) check_host_visible(view);
    wait_for_host(view);
    return view.size() > 0 ? view.host_data() : nullptr;
  });
}

ts_status ts_from_dlpack(DLManagedTensorVersioned* managed, ts_tensor** tensor) {
  return guarded([&] {
    Tensor imported = dlpack::import_tensor(&required(managed, "managed"));
    ts_tensor*& target = required(tensor, "tensor");
    target = new_handle(std::move(imported));
  });
}

ts_status ts_to_dlpack(ts_stream* stream, const ts_tensor* tensor,
                       DLManagedTensorVersioned** managed) {
  return produce_on(stream, managed, [&](OnStream& on) {
    const Tensor& shared = on.tensor(tensor, "tensor");
    dlpack::hand_over(shared, on.stream().number().value_or(0));
    return dlpack::export_versioned(shared, false);
  });
}
