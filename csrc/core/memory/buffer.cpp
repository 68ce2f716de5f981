#include "core/memory/buffer.h"

#include "core/streams/device.h"

namespace tinsmith {

void dispose(Buffer* buffer) noexcept {
  Device& device = *buffer->device;
  // A forked child must touch neither its parent's GPU nor locks that other threads held.
  if (device.is_inherited()) return;
  if (!buffer->guest_uses.empty() && device.own_stream().park(buffer)) return;
  if (buffer->capacity > 0) {
    device.buffers().recycle(buffer);
  } else {
    device.own_stream().retire(buffer);
  }
}

BufferRef borrow_buffer(Device& device, Memory memory, int64_t size,
                        std::function<void()> release_owner) {
  BufferRef buffer(new Buffer(device, memory, size));
  buffer->release_owner = std::move(release_owner);
  return buffer;
}

}  // namespace tinsmith
