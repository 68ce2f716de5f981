#pragma once

#include <string_view>
#include <unordered_set>

#include "core/pipelines/pipeline_cache.h"
#include "core/streams/program.h"
#include "core/streams/task.h"

namespace tinsmith {

// A `reshape` or `contiguous`, which gave a view or a copy as the strides allowed.
struct LayoutChoice {
  Tensor source;  // without its buffer, which is this one:
  const Buffer* buffer = nullptr;
  std::optional<Dims> shape;     // of a reshape
  const Buffer* copy = nullptr;  // null for a view
  size_t next_task = 0;
};

// While one lives, its thread's work is stored and not run, and the buffers that the thread asks
// for are placeholders: they have an address, for judging overlap, but no memory. It first keeps
// ops as tasks. Once lowering has started, it keeps the commands that their plans give.
class Recorder {
 public:
  Recorder();
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // The calling thread's, or null.
  static Recorder* current() { return is_observed() ? of_this_thread() : nullptr; }
  // The same, if it takes tasks.
  static Recorder* deferring() {
    Recorder* recorder = current();
    return recorder != nullptr && !recorder->is_lowering_ ? recorder : nullptr;
  }

  // Null operands are absent. The first is written.
  void defer(Task task, std::initializer_list<const Tensor*> operands, Use first = Use::write);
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
  std::vector<Task>& tasks() { return tasks_; }

  // Drops the steps so far.
  void start_lowering();
  // Null if it is not compiled yet. The steps then lack a launch, and must be lowered again.
  std::shared_ptr<const Pipeline> find_pipeline(const PipelineCache::Request& request);
  // Returns whether any was missing.
  bool compile_missing();
  // The bindings of its steps still point at placeholders.
  Program& program() { return program_; }

 private:
  friend class Unrecorded;
  static Recorder* of_this_thread();
  static Recorder* exchange(Recorder* recorder);
  static void note_choice(const Tensor& source, const Dims* shape, const Tensor& result);

  void add(Task task);

  Recorder* outer_;
  Device* device_ = nullptr;
  bool is_lowering_ = false;
  std::vector<Task> tasks_;
  Program program_;
  std::map<PipelineCache::Name, PipelineCache::Request> missing_;
  std::vector<std::shared_ptr<const Pipeline>> compiled_;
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
