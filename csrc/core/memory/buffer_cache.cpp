#include "core/memory/buffer_cache.h"

#include <algorithm>
#include <bit>

#include "core/errors.h"
#include "core/streams/device.h"
#include "core/streams/guest_stream.h"
#include "core/streams/recorder.h"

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

BufferRef BufferCache::acquire(int64_t bytes, Wanted wanted) {
  device_.check_process();
  if (bytes == 0 || device_.kind() == DeviceKind::meta) {
    return BufferRef(new Buffer(device_, {}, bytes));
  }
  if (Recorder* recorder = Recorder::current()) return recorder->make_placeholder(device_, bytes);
  const int64_t capacity = size_class(bytes);
  GuestStream* guest = device_.guest_stream();
  const bool follows_stream = wanted == Wanted::for_the_stream;
  if (guest != nullptr) guest->check_ready();
  // To take back a buffer that was lent may need a wait, which would spoil a capture.
  const bool reuses = guest == nullptr || !guest->is_capturing();
  Buffer* buffer =
      reuses && follows_stream && guest != nullptr ? guest->reclaim(capacity) : nullptr;
  if (buffer == nullptr && reuses) {
    buffer = follows_stream && guest == nullptr
                 ? reuse(capacity)
                 : reuse(capacity, device_.own_stream().finished_serial());
  }
  if (buffer == nullptr) buffer = create(capacity);
  buffer->size = bytes;
  buffer->rests_on = {};
  buffer->unwritten = nullptr;
  BufferRef acquired = BufferRef::first(buffer);
  if (buffer->lent_to.load(std::memory_order_relaxed) != 0) recall(*buffer);
  return acquired;
}

void BufferCache::recall(Buffer& lent) {
  Stream& stream = device_.stream();
  if (stream.is_ordered_with(lent.lent_to)) {
    stream.use(lent, true);
  } else {
    device_.wait_for_other_streams();
  }
  lent.lent_to = 0;
}

inline std::deque<Buffer*>& BufferCache::freed_of(int64_t capacity) {
  if (latest_.first != capacity) latest_ = {capacity, &by_capacity_[capacity]};
  return *latest_.second;
}

Buffer* BufferCache::reuse(int64_t capacity, uint64_t latest_use) {
  const std::scoped_lock lock(mutex_);
  std::deque<Buffer*>& freed = freed_of(capacity);
  if (freed.empty()) return nullptr;
  const auto is_free = [=](const Buffer* buffer) { return buffer->last_use <= latest_use; };
  Buffer* buffer = freed.back();
  if (is_free(buffer)) {
    freed.pop_back();  // much the cheaper, and a small op's usual case
  } else {
    const auto place = std::find_if(freed.rbegin(), freed.rend(), is_free);
    if (place == freed.rend()) return nullptr;
    buffer = *place;
    freed.erase(std::next(place).base());
  }
  unlink(buffer);
  count_active(capacity);
  return buffer;
}

Buffer* BufferCache::create(int64_t capacity) {
  Memory memory = device_.allocate(capacity);
  if (memory.handle == nullptr) {
    clear();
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
  if (buffer->capacity > limit && !device_.stream().is_capturing()) {
    lock.unlock();
    device_.free(*buffer);
    delete buffer;
    return;
  }
  stats_.cached += buffer->capacity;
  freed_of(buffer->capacity).push_back(buffer);
  buffer->older = newest_;
  buffer->newer = nullptr;
  (newest_ != nullptr ? newest_->newer : oldest_) = buffer;
  newest_ = buffer;
  if (stats_.cached <= limit) return;
  lock.unlock();
  if (!device_.stream().is_capturing()) trim(limit);
}

void BufferCache::clear() {
  device_.check_process();
  device_.own_stream().release_finished();
  trim(0);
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
  freed_of(buffer->capacity).pop_front();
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
  device_.check_process();
  const std::scoped_lock lock(mutex_);
  return stats_;
}

}  // namespace tinsmith
