#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

namespace tinsmith {

class Device;

// Of the buffers that a graph packs into one. It is what a GPU's own allocator gives.
inline constexpr int64_t buffer_alignment = 256;

struct Memory {
  void* handle = nullptr;     // the back end's own name for it
  std::byte* host = nullptr;  // null where the host can't see it
  uintptr_t address = 0;      // what overlap and alignment are judged by
};

// A run of bytes on a device, shared by the tensors that view it.
struct Buffer {
  Buffer(Device& device, Memory memory, int64_t size)
      : device(&device), memory(memory), size(size) {}

  Device* device;
  Memory memory;
  int64_t size;
  int64_t capacity = 0;                 // zero unless the buffer cache owns the memory
  std::function<void()> release_owner;  // set where the memory is someone else's
  // For memory that a graph will have only when it runs.
  bool is_placeholder = false;
  int64_t lead = 0;          // its first bytes, which only set its alignment
  bool is_seen_raw = false;  // through strides that did not follow from its tensor's
  std::atomic<int> references = 0;
  // The serial number of the last command on the device's stream that used it.
  uint64_t last_use = 0;
  // Another library has used it on a stream that ours is not ordered with.
  std::atomic<bool> used_elsewhere = false;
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
