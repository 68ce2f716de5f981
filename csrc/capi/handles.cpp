#include "capi/handles.h"

#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/transfer.h"

namespace tinsmith::capi {

const Tensor& tensor_of(const ts_tensor* handle, const char* argument) {
  if (required(handle, argument).scalar)
    fail(ErrorKind::type, argument, " is a scalar, but must be a tensor");
  return handle->tensor;
}

void OnStream::check_device(const Device& device, const char* argument) const {
  if (&device != &stream_.device())
    fail(ErrorKind::value, argument, " is on ", device, ", but the stream is of ",
         stream_.device());
}

const Tensor& OnStream::tensor(const ts_tensor* handle, const char* argument) const {
  const Tensor& found = tensor_of(handle, argument);
  check_device(found.device(), argument);
  return found;
}

std::vector<const Tensor*> OnStream::tensors(ts_tensor* const* handles, size_t count,
                                             const char* argument) const {
  const std::string item = text("one of ", argument);
  std::vector<const Tensor*> found;
  found.reserve(count);
  for (const ts_tensor* handle : span_of(handles, count, argument))
    found.push_back(&tensor(handle, item.c_str()));
  return found;
}

const Tensor& OnStream::use(const ts_tensor* handle) {
  const Tensor& used = tensor(handle, "tensor");
  refuse_during_capture("queue the program's own work on a tensor");
  stream_.use(*used.buffer, !used.read_only);
  return used;
}

Value OnStream::value(const ts_tensor* handle, const char* argument) const {
  if (const auto& scalar = required(handle, argument).scalar) return {nullptr, *scalar};
  return {&tensor(handle, argument), {}};
}

const Tensor& OnStream::operand(const ts_tensor* handle, const char* argument) {
  const Value found = value(handle, argument);
  return found.tensor != nullptr ? *found.tensor
                                 : literals_.emplace_front(literal_of(found.scalar));
}

Owner make_owner(ts_release_callback release, void* context) {
  return {context, [release](void* given) {
            if (release != nullptr) release(given);
          }};
}

Tensor lay_out(BufferRef buffer, const ts_layout* layout) {
  const ts_layout known = read_struct(layout, "layout");
  const DType dtype = dtype_of(known.dtype);
  const Dims shape = dims_of(known.shape, known.rank, "layout->shape");
  checked_bytes(shape, size_of(dtype));
  const Dims strides = known.strides != nullptr
                           ? dims_of(known.strides, known.rank, "layout->strides")
                           : contiguous_strides(shape);
  Tensor view = view_of_buffer(std::move(buffer), dtype, shape, strides, known.byte_offset);
  view.read_only = known.read_only;
  return view;
}

}  // namespace tinsmith::capi
