#include "core/streams/recorder.h"

#include "core/errors.h"
#include "core/streams/device.h"
#include "core/tensor/dims.h"

namespace tinsmith {
namespace {

// No real memory has its top bit set.
constexpr uintptr_t first_placeholder_address = uintptr_t{1} << 63;

thread_local Recorder* thread_recorder = nullptr;

}  // namespace

Recorder::Recorder() : outer_(exchange(this)), next_address_(first_placeholder_address) {
  ++observer_count;
}

Recorder::~Recorder() {
  exchange(outer_);
  --observer_count;
}

Recorder* Recorder::of_this_thread() { return thread_recorder; }

Recorder* Recorder::exchange(Recorder* recorder) {
  return std::exchange(thread_recorder, recorder);
}

BufferRef Recorder::make_placeholder(Device& device, int64_t bytes) {
  const uintptr_t address = next_address_;
  if (__builtin_add_overflow(address, round_up(bytes, buffer_alignment), &next_address_)) {
    next_address_ = address;
    fail(ErrorKind::memory, "capture: the function's tensors take more than 2^63 bytes");
  }
  BufferRef buffer(new Buffer(device, {.address = address}, bytes));
  buffer->is_placeholder = true;
  known_.insert(buffer.get());
  return placeholders_.emplace_back(std::move(buffer));
}

void Recorder::use(Device& device) {
  if (device_ != nullptr && device_ != &device) {
    fail(ErrorKind::runtime, "capture: the function works on two devices, ", *device_, " and ",
         device, ", but a graph has one");
  }
  device_ = &device;
}

void Recorder::use(Buffer& buffer) {
  if (known_.contains(&buffer)) return;
  if (buffer.is_placeholder) fail_placeholder();
  program_.fixed_buffers.emplace_back(&buffer);
  known_.insert(&buffer);
}

void Recorder::record(Device& device, const Command& command) {
  use(device);
  for (const Binding& binding : command.bindings) {
    if (binding.buffer != nullptr) use(*binding.buffer);
  }
  if (command.pipeline.lifeline != nullptr) use(*command.pipeline.lifeline);
  program_.steps.emplace_back(command, current_op_call());
}

void Recorder::note_choice(const Tensor& source, const Dims* shape, const Tensor& result) {
  Recorder* recorder = current();
  if (recorder == nullptr) return;
  LayoutChoice& choice = recorder->choices_.emplace_back();
  choice.source = source;
  choice.source.buffer = {};
  choice.buffer = source.buffer.get();
  if (shape != nullptr) choice.shape = *shape;
  if (result.buffer.get() != choice.buffer) choice.copy = result.buffer.get();
  choice.next_step = recorder->program_.steps.size();
}

size_t Recorder::placeholder_references() const {
  size_t count = 0;
  for (const BufferRef& buffer : placeholders_)
    count += static_cast<size_t>(buffer->references - 1);
  return count;
}

void fail_placeholder() {
  fail(ErrorKind::runtime,
       "this tensor comes from a capture, and has no values, so it is of no use after that "
       "capture, on another thread, or closed over by another capture; return it from the "
       "function, or pass it as an argument");
}

void refuse_during_capture(std::string_view action) {
  if (Recorder::current() == nullptr) return;
  fail(ErrorKind::runtime, "can't ", action,
       " during a capture, which runs nothing; do that before or after a replay");
}

void check_readable(const Buffer& buffer) {
  refuse_during_capture("read a tensor's values");
  if (buffer.is_placeholder) fail_placeholder();
}

}  // namespace tinsmith
