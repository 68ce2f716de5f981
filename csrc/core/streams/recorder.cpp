#include "core/streams/recorder.h"

#include "core/errors.h"
#include "core/streams/device.h"
#include "core/tensor/dims.h"

namespace tinsmith {
namespace {

// No real memory has its top bit set.
constexpr uintptr_t first_placeholder_address = uintptr_t{1} << 63;

thread_local Recorder* thread_recorder = nullptr;

// Each operand is the bytes of one binding.
void run_command(const Task& task, const Splice*) {
  const auto& [device, step] = task.as<std::pair<Device*, std::shared_ptr<Step>>>();
  Step::Storage storage;
  const Command command = step->command({}, storage);
  for (size_t slot = 0; slot < storage.size(); ++slot) {
    storage[slot].buffer = task[slot].buffer.get();
    storage[slot].offset = task[slot].byte_offset;
  }
  device->stream().submit(command);
}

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
  if (is_lowering_) {
    program_.steps.emplace_back(command, current_op_call().op);
    return;
  }
  Task task = {Task::Kind::command, Op::copy,
               std::pair(&device, std::make_shared<Step>(command, "")), run_command};
  for (const Binding& binding : command.bindings) {
    const Use use = !binding.written ? Use::read : binding.is_updated ? Use::update : Use::write;
    task.operands.push_back(
        {{BufferRef(binding.buffer), binding.offset, {binding.length}, {1}, DType::uint8}, use});
  }
  add(std::move(task));
}

void Recorder::defer(Task task, std::initializer_list<const Tensor*> operands, Use first) {
  task.operands.reserve(operands.size());
  for (const Tensor* tensor : operands) {
    task.operands.push_back({tensor != nullptr ? *tensor : Tensor{}});
    if (tensor == nullptr) continue;
    use(tensor->device());
    use(*tensor->buffer);
  }
  task.operands.front().use = first;
  add(std::move(task));
}

void Recorder::add(Task task) {
  task.call = current_op_call();
  tasks_.push_back(std::move(task));
}

void Recorder::start_lowering() {
  is_lowering_ = true;
  program_.steps.clear();
  missing_.clear();
}

std::shared_ptr<const Pipeline> Recorder::find_pipeline(const PipelineCache::Request& request) {
  std::shared_ptr<const Pipeline> found = device_->pipelines().find(request);
  if (found == nullptr) missing_.emplace(request.name(), request);
  return found;
}

bool Recorder::compile_missing() {
  if (missing_.empty()) return false;
  std::vector<PipelineCache::Request> requests;
  requests.reserve(missing_.size());
  for (const auto& [name, request] : missing_) requests.push_back(request);
  const Unrecorded real_memory;
  std::ranges::move(device_->pipelines().get_all(requests), std::back_inserter(compiled_));
  return true;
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
  choice.next_task = recorder->tasks_.size();
}

size_t Recorder::placeholder_references() const {
  size_t count = 0;
  for (const BufferRef& buffer : placeholders_)
    count += static_cast<size_t>(buffer->references - 1);
  for (const Task& task : tasks_) {
    for (const Task::Operand& operand : task.operands)
      count -= operand.is_given() && operand.tensor.buffer->is_placeholder ? 1 : 0;
  }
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
       " during a capture, which ts.compile makes too, since that runs nothing; do it outside the "
       "function, and choose between values with ts.where");
}

void check_readable(const Buffer& buffer) {
  refuse_during_capture("read a tensor's values");
  if (buffer.is_placeholder) fail_placeholder();
}

}  // namespace tinsmith
