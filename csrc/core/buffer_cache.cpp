#include "core/buffer_cache.h"

#include <bit>

#include "core/device.h"
#include "core/dims.h"
#include "core/errors.h"
#include "core/recorder.h"

namespace tinsmith {
namespace {

// Eight classes to a doubling, so that slowly growing tensors reuse buffers and little is wasted.
int64_t size_class(int64_t bytes) {
  constexpr int64_t finest = 256;
  constexpr int64_t coarsest = int64_t{8} << 20;
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  const int64_t step = std::clamp(eighth, finest, coarsest);
  return (bytes + step - 1) & ~(step - 1);
}

}  // namespace

BufferRef BufferCache::acquire(int64_t bytes) {
  device_.check_process();
  if (bytes == 0 || device_.kind() == DeviceKind::meta) {
    return BufferRef(new Buffer(device_, {}, bytes));
  }
  if (Recorder* recorder = Recorder::current()) return recorder->make_placeholder(device_, bytes);
  const int64_t capacity = size_class(bytes);
  Buffer* buffer = reuse(capacity);
  if (buffer == nullptr) buffer = create(capacity);
  buffer->size = bytes;
  BufferRef acquired(buffer);
  if (buffer->used_elsewhere.load(std::memory_order_relaxed)) {
    device_.wait_for_other_streams();
    buffer->used_elsewhere = false;
  }
  return acquired;
}

Buffer* BufferCache::reuse(int64_t capacity) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_capacity_.find(capacity);
  if (found == by_capacity_.end() || found->second.empty()) return nullptr;
  Buffer* buffer = found->second.back();
  found->second.pop_back();
  unlink(buffer);
  count_active(capacity);
  return buffer;
}

Buffer* BufferCache::create(int64_t capacity) {
  Memory memory = device_.allocate(capacity);
  if (memory.handle == nullptr) {
    trim(0);
    memory = device_.allocate(capacity);
  }
  if (memory.handle == nullptr) {
    fail(ErrorKind::memory, device_, " is out of memory: ", capacity, " bytes are wanted, beside ",
         stats().active, " in use");
  }
  auto* buffer = new Buffer(device_, memory, capacity);
  buffer->capacity = capacity;
  const std::scoped_lock lock(mutex_);
  count_active(capacity);
  return buffer;
}

void BufferCache::recycle(Buffer* buffer) noexcept {
  std::unique_lock lock(mutex_);
  stats_.active -= buffer->capacity;
  const int64_t limit = stats_.cache_limit;
  if (buffer->capacity > limit) {
    lock.unlock();
    device_.free(*buffer);
    delete buffer;
    return;
  }
  stats_.cached += buffer->capacity;
  by_capacity_[buffer->capacity].push_back(buffer);
  buffer->older = newest_;
  buffer->newer = nullptr;
  (newest_ != nullptr ? newest_->newer : oldest_) = buffer;
  newest_ = buffer;
  if (stats_.cached <= limit) return;
  lock.unlock();
  trim(limit);
}

void BufferCache::trim(int64_t bytes) noexcept {
  while (Buffer* buffer = evict(bytes)) {
    device_.free(*buffer);
    delete buffer;
  }
}

Buffer* BufferCache::evict(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (stats_.cached <= bytes) return nullptr;
  Buffer* buffer = oldest_;
  const auto found = by_capacity_.find(buffer->capacity);
  found->second.pop_front();
  if (found->second.empty()) by_capacity_.erase(found);
  unlink(buffer);
  return buffer;
}

void BufferCache::unlink(Buffer* buffer) {
  (buffer->older != nullptr ? buffer->older->newer : oldest_) = buffer->newer;
  (buffer->newer != nullptr ? buffer->newer->older : newest_) = buffer->older;
  stats_.cached -= buffer->capacity;
}

void BufferCache::count_active(int64_t capacity) {
  stats_.active += capacity;
  stats_.peak = std::max(stats_.peak, stats_.active);
}

MemoryStats BufferCache::stats() {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

}  // namespace tinsmith
