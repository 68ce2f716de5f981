#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "core/memory/unwritten.h"

namespace tinsmith {

class Device;
class Stream;

// Of the buffers that a graph packs into one. It is what a GPU's own allocator gives.
inline constexpr int64_t buffer_alignment = 256;

struct Memory {
  void* handle = nullptr;     // the back end's own name for it
  std::byte* host = nullptr;  // null where the host can't see it
  uintptr_t address = 0;      // what overlap and alignment are judged by
};

// The serial numbers of the last commands on one stream that used and that wrote a buffer.
struct Uses {
  uint64_t last_use = 0;
  uint64_t last_write = 0;

  void note_use(uint64_t serial, bool written) {
    last_use = serial;
    if (written) last_write = serial;
  }
};

struct GuestUse : Uses {
  std::shared_ptr<Stream> stream;
};

// A range of the tickets that index checks get (index_checks.h). They start at 1.
struct Tickets {
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;

  [[nodiscard]] bool is_empty() const { return last == 0; }
  void add(const Tickets& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
};

// A run of bytes on a device, shared by the tensors that view it. Its own `Uses` are those on the
// device's own stream.
struct Buffer : Uses {
  static constexpr intptr_t unknown_streams = -1;

  Buffer(Device& device, Memory memory, int64_t size)
      : device(&device), memory(memory), size(size) {}

  Tickets rests_on;  // the checks that its values were computed from
  Device* device;
  Memory memory;
  int64_t size;
  int64_t capacity = 0;                 // zero unless the buffer cache owns the memory
  std::function<void()> release_owner;  // set where the memory is someone else's
  Buffer* first_owner = this;  // another, which this keeps alive, if the memory came from that one
  std::unique_ptr<Unwritten> unwritten;  // kept only for a user's `empty` on `sim`
  // For memory that a graph will have only when it runs.
  bool is_placeholder = false;
  int64_t lead = 0;          // its first bytes, which only set its alignment
  bool is_seen_raw = false;  // through strides that did not follow from its tensor's
  std::atomic<int> references = 0;
  std::atomic<int> references_by_graphs = 0;
  // Those that may not have finished. A buffer in the cache has none.
  std::vector<GuestUse> guest_uses;
  // DLPack's number for the stream on which another library has used it, or zero.
  std::atomic<intptr_t> lent_to = 0;
  // Its neighbours in the cache, by when they were freed.
  Buffer* older = nullptr;
  Buffer* newer = nullptr;
};

void dispose(Buffer* buffer) noexcept;

class BufferRef {
 public:
  BufferRef() = default;
  explicit BufferRef(Buffer* buffer) : buffer_(buffer) {
    if (buffer_ != nullptr) buffer_->references.fetch_add(1, std::memory_order_relaxed);
  }
  // For a buffer that nothing else can reach, which needs no locked instruction.
  static BufferRef first(Buffer* buffer) {
    BufferRef only;
    (only.buffer_ = buffer)->references.store(1, std::memory_order_relaxed);
    return only;
  }
  BufferRef(const BufferRef& other) : BufferRef(other.buffer_) {}
  BufferRef(BufferRef&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  BufferRef& operator=(BufferRef other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferRef() {
    if (buffer_ != nullptr && buffer_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      dispose(buffer_);
    }
  }

  [[nodiscard]] Buffer* get() const { return buffer_; }
  Buffer* operator->() const { return buffer_; }
  Buffer& operator*() const { return *buffer_; }

 private:
  Buffer* buffer_ = nullptr;
};

// Wraps memory that is not ours. `release_owner` runs on a calling thread, once no tensor and no
// queued command uses the memory.
BufferRef borrow_buffer(Device& device, Memory memory, int64_t size,
                        std::function<void()> release_owner);

}  // namespace tinsmith
