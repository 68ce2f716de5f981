#pragma once

#include <unordered_set>

#include "backends/metal/objects.h"

namespace tinsmith::metal {

// Keeps buffers mapped for a queue's work, up to the GPU's recommended working set, so that Metal
// need not map them for each command buffer. Where there are no residency sets it does nothing.
class Residency {
 public:
  // With nil, it does nothing either.
  explicit Residency(id<MTLCommandQueue> queue);

  void add(id<MTLBuffer> buffer);
  void remove(id<MTLBuffer> buffer);
  // Only now do those take effect, and are removed buffers let go.
  void commit();

 private:
  id set_;
  std::unordered_set<void*> members_;
  [[maybe_unused]] uint64_t room_ = 0;
  [[maybe_unused]] bool has_changed_ = false;
};

}  // namespace tinsmith::metal
