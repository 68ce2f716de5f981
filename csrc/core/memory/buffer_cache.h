#pragma once

#include <deque>
#include <unordered_map>

#include "core/fork.h"
#include "core/memory/buffer.h"

namespace tinsmith {

struct MemoryStats {
  int64_t active = 0;
  int64_t cached = 0;
  int64_t peak = 0;
  int64_t cache_limit = 0;
};

// Hands out a device's buffers, and keeps freed ones for reuse, up to a limit. Work on the
// device's own stream runs in order, so a freed buffer may be reused there at once; a guest stream
// gets only those that the own stream has done with.
class BufferCache {
 public:
  BufferCache(Device& device, int64_t limit) : device_(device) { stats_.cache_limit = limit; }

  enum class Wanted : uint8_t { for_the_stream, idle };

  BufferRef acquire(int64_t bytes, Wanted wanted = Wanted::for_the_stream);
  void recycle(Buffer* buffer) noexcept;
  // Frees the longest unused buffers until at most `bytes` are cached.
  void trim(int64_t bytes) noexcept;
  // Frees all that no tensor and no guest stream's work still needs.
  void clear();
  MemoryStats stats();

 private:
  std::deque<Buffer*>& freed_of(int64_t capacity);
  Buffer* reuse(int64_t capacity, uint64_t latest_use = UINT64_MAX);
  void recall(Buffer& lent);
  Buffer* create(int64_t capacity);
  Buffer* evict(int64_t bytes);
  void unlink(Buffer* buffer);
  void count_active(int64_t capacity);

  Device& device_;
  ForkSafeMutex mutex_;
  std::unordered_map<int64_t, std::deque<Buffer*>> by_capacity_;
  std::pair<int64_t, std::deque<Buffer*>*> latest_;  // a loop asks for one size again and again
  Buffer* oldest_ = nullptr;
  Buffer* newest_ = nullptr;
  MemoryStats stats_;
};

}  // namespace tinsmith
