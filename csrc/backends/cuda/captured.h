// The buffers that a program's own CUDA graph uses, which must last as long as it does.
#pragma once

#include "backends/cuda/driver.h"
#include "core/memory/buffer.h"

namespace tinsmith::cuda {

// Of the capture that a stream has under way, if any.
class Captured {
 public:
  // The context must be current.
  void look_at(Handle stream);
  [[nodiscard]] bool is_active() const { return graph_ != nullptr; }
  // For an active one. The context must be current.
  void keep(Buffer& buffer);

  // Drops the buffers of graphs that are gone. No lock may be held.
  static void release_ended();

 private:
  struct Kept;

  std::atomic<Handle> graph_ = nullptr;
  std::atomic<uint64_t> id_ = 0;
  uint64_t kept_id_ = 0;
  Kept* kept_ = nullptr;  // the graph's
};

}  // namespace tinsmith::cuda
