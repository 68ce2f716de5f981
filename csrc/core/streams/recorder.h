#pragma once

#include <string_view>
#include <unordered_set>

#include "core/streams/program.h"
#include "core/tensor/tensor.h"

namespace tinsmith {

// A `reshape` or `contiguous`, which gave a view or a copy as the strides allowed.
struct LayoutChoice {
  Tensor source;  // without its buffer, which is this one:
  const Buffer* buffer = nullptr;
  std::optional<Dims> shape;     // of a reshape
  const Buffer* copy = nullptr;  // null for a view
  size_t next_step = 0;
};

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

  // Passes `result` on. A capture notes what was chosen.
  static Tensor chosen(const Tensor& source, const Dims* shape, Tensor result) {
    if (source.buffer->is_placeholder) note_choice(source, shape, result);
    return result;
  }
  [[nodiscard]] const std::vector<LayoutChoice>& choices() const { return choices_; }
  // How many references there are to its placeholders, beside its own.
  [[nodiscard]] size_t placeholder_references() const;

  // Null until one is used.
  [[nodiscard]] Device* device() const { return device_; }
  // The bindings of its steps still point at placeholders.
  Program& program() { return program_; }

 private:
  friend class Unrecorded;
  static Recorder* of_this_thread();
  static Recorder* exchange(Recorder* recorder);
  static void note_choice(const Tensor& source, const Dims* shape, const Tensor& result);

  Recorder* outer_;
  Device* device_ = nullptr;
  Program program_;
  uintptr_t next_address_;
  std::vector<BufferRef> placeholders_;
  std::unordered_set<const Buffer*> known_;
  std::vector<LayoutChoice> choices_;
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
