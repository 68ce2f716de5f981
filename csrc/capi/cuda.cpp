#include "capi/handles.h"
#include "core/streams/devices.h"
#include "tinsmith_cuda.h"

using namespace tinsmith;
using namespace tinsmith::capi;

ts_status ts_cuda_stream(ts_device* device, CUstream_st* cuda_stream, ts_stream** stream) {
  return produce(stream,
                 [&] { return new ts_stream{cuda::adopt_stream(device_of(device), cuda_stream)}; });
}

ts_status ts_cuda_wrap(ts_device* device, uint64_t pointer, size_t bytes, const ts_layout* layout,
                       ts_release_callback release, void* context, ts_tensor** tensor) {
  return wrap(layout, release, context, tensor, [&](const Owner& owner) {
    const int64_t length = length_of(bytes);
    Device& gpu = device_of(device);
    return borrow_buffer(gpu, cuda::adopt_memory(gpu, pointer, length), length, [owner] {});
  });
}

ts_status ts_cuda_pointer(ts_stream* stream, const ts_tensor* tensor, uint64_t* pointer) {
  return produce_on(stream, pointer, [&](OnStream& on) {
    on.stream().device().check_kind(DeviceKind::cuda);
    return uint64_t{on.use(tensor).address()};
  });
}
