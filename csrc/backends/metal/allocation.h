#pragma once

#include <memory>

#include "backends/metal/objects.h"
#include "core/memory/buffer.h"

namespace tinsmith::metal {

// Whether Metal orders the encoders that share a buffer, which costs time at each use.
enum class Tracking : uint8_t { on, off };

// What a Memory's handle points to. Wrapped host memory begins somewhere inside its buffer.
struct Allocation {
  id<MTLBuffer> buffer;
  uintptr_t start;
  Tracking tracking = Tracking::on;  // off only where we made the buffer so
  mutable std::unique_ptr<Allocation> tracked_view;

  // The same memory for a program's command buffers, which rely on Metal to order them. The
  // device's lock must be held.
  [[nodiscard]] const Allocation& tracked() const;
};

inline const Allocation* allocation_of(const Buffer* buffer) {
  return buffer != nullptr ? static_cast<const Allocation*>(buffer->memory.handle) : nullptr;
}

// Both have shared storage, and are null if Metal refuses.
std::unique_ptr<Allocation> allocate(id<MTLDevice> device, NSUInteger bytes, Tracking tracking);
std::unique_ptr<Allocation> wrap(id<MTLDevice> device, std::byte* data, NSUInteger bytes,
                                 Tracking tracking);

}  // namespace tinsmith::metal
