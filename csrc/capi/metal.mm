#include "backends/metal/guest.h"
#include "capi/handles.h"
#include "tinsmith_metal.h"

using namespace tinsmith;
using namespace tinsmith::capi;

namespace {

void require(id object, const char* argument) {
  if (object == nil) fail_null(argument);
}

}  // namespace

ts_status ts_metal_device(id<MTLDevice> metal_device, id<MTLCommandQueue> queue,
                          ts_device** device) {
  return produce(device, [&] {
    require(metal_device, "metal_device");
    return handle_of(metal::adopt_device(metal_device, queue));
  });
}

ts_status ts_metal_wrap(ts_device* device, id<MTLBuffer> buffer, const ts_layout* layout,
                        ts_release_callback release, void* context, ts_tensor** tensor) {
  return wrap(layout, release, context, tensor, [&](const Owner& owner) {
    require(buffer, "buffer");
    return metal::adopt_buffer(device_of(device), buffer, owner);
  });
}

ts_status ts_metal_stream(ts_device* device, id<MTLCommandBuffer> commands, ts_stream** stream) {
  return produce(stream, [&] {
    require(commands, "commands");
    return new ts_stream{metal::adopt_commands(device_of(device), commands)};
  });
}

ts_status ts_metal_set_encoder(ts_stream* stream, id<MTLComputeCommandEncoder> encoder) {
  return on_stream(stream, [&](OnStream& on) { metal::adopt_encoder(on.stream(), encoder); });
}

ts_status ts_metal_buffer(ts_stream* stream, const ts_tensor* tensor,
                          __unsafe_unretained id<MTLBuffer>* buffer, size_t* offset) {
  return produce_on(stream, offset, [&](OnStream& on) -> size_t {
    required(buffer, "buffer");
    on.stream().device().check_kind(DeviceKind::metal);
    const Tensor& used = on.use(tensor);
    const metal::Allocation* allocation = metal::allocation_of(used.buffer.get());
    *buffer = nil;
    if (allocation == nullptr) return 0;
    return metal::with_pool([&] {
      const auto lock = on.stream().lock_device();
      const metal::Allocation& tracked = allocation->tracked();
      *buffer = tracked.buffer;
      return used.address() - tracked.start;
    });
  });
}

ts_status ts_metal_texture_matmul(id<MTLCommandBuffer> commands, id<MTLTexture> a, id<MTLTexture> b,
                                  id<MTLTexture> out, size_t channels) {
  return guarded([&] {
    require(commands, "commands");
    require(a, "a");
    require(b, "b");
    require(out, "out");
    metal::encode_texture_matmul(commands, a, b, out, channels);
  });
}
