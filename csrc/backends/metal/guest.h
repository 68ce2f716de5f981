// Working on another program's Metal objects.
#pragma once

#include <memory>

#include "backends/metal/allocation.h"
#include "core/streams/device.h"

namespace tinsmith::metal {

// `queue` may be nil.
Device& adopt_device(id<MTLDevice> device, id<MTLCommandQueue> queue);

// `owner` is dropped once no tensor and no work uses the buffer.
BufferRef adopt_buffer(Device& device, id<MTLBuffer> buffer, std::shared_ptr<void> owner);

void check_uncommitted(id<MTLCommandBuffer> commands);

// The command buffer is retained only as long as the pointer that this returns.
std::shared_ptr<Stream> adopt_commands(Device& device, id<MTLCommandBuffer> commands);
// For such a stream. With nil, it opens encoders of its own again.
void adopt_encoder(Stream& stream, id<MTLComputeCommandEncoder> encoder);

// What ts_metal_texture_matmul does, for objects that are not nil.
void encode_texture_matmul(id<MTLCommandBuffer> commands, id<MTLTexture> a, id<MTLTexture> b,
                           id<MTLTexture> out, size_t channels);

}  // namespace tinsmith::metal
