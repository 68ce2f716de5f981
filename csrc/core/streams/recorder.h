#pragma once

#include <string_view>
#include <unordered_set>

#include "core/streams/program.h"

namespace tinsmith {

// While one lives, its thread's commands are stored and not run, and the buffers that the thread
// asks for are placeholders: they have an address, for judging overlap, but no memory.
class Recorder {
 public:
  Recorder();
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // The calling thread's, or null.
  static Recorder* current() { return is_observed() ? of_this_thread() : nullptr; }

  BufferRef make_placeholder(Device& device, int64_t bytes);
  void record(Device& device, const Command& command);
  // Refuses a second device, and another recorder's placeholder.
  void use(Device& device);
  void use(Buffer& buffer);

  // Null until one is used.
  [[nodiscard]] Device* device() const { return device_; }
  // The bindings of its steps still point at placeholders.
  Program& program() { return program_; }

 private:
  friend class Unrecorded;
  static Recorder* of_this_thread();
  static Recorder* exchange(Recorder* recorder);

  Recorder* outer_;
  Device* device_ = nullptr;
  Program program_;
  uintptr_t next_address_;
  std::vector<BufferRef> placeholders_;
  std::unordered_set<const Buffer*> known_;
};

// Work that is done at once even during a capture, such as freezing a host array.
class Unrecorded {
 public:
  explicit Unrecorded(bool needed = true)
      : paused_(needed && is_observed() ? Recorder::exchange(nullptr) : nullptr) {}
  ~Unrecorded() {
    if (paused_ != nullptr) Recorder::exchange(paused_);
  }
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;

 private:
  Recorder* paused_;
};

[[noreturn]] void fail_placeholder();
// `action` completes "... during a capture".
void refuse_during_capture(std::string_view action);
// For all that hands a buffer's values to the host, or to another library.
void check_readable(const Buffer& buffer);

}  // namespace tinsmith
