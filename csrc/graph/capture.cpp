#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/streams/stream_scope.h"
#include "fusion/lower.h"
#include "fusion/needless.h"
#include "graph/arena.h"
#include "graph/graph.h"

namespace tinsmith {
namespace {

// It keeps the example's layout and alignment, and so gets the plans that an eager call would.
// If other tensors must fit in that layout too, one that repeats elements is not kept.
Tensor make_parameter(Recorder& recorder, const Tensor& example, Graph::Layouts layouts) {
  recorder.use(example.device());
  Tensor parameter = example;
  parameter.source = Source::tensor;
  parameter.read_only = false;
  int64_t lead = static_cast<int64_t>(read(example).address() % pack_bytes);
  if (layouts == Graph::Layouts::may_differ && !has_distinct_elements(example)) {
    parameter.strides = contiguous_strides(example.shape);
    lead = 0;
  }
  const Extent extent = parameter.extent();
  parameter.byte_offset = lead - extent.lowest * parameter.itemsize();
  const int64_t reach = example.size() > 0 ? (extent.highest + 1) * parameter.itemsize() : 0;
  parameter.buffer = recorder.make_placeholder(example.device(), parameter.byte_offset + reach);
  parameter.buffer->lead = lead;
  return parameter;
}

}  // namespace

Graph::Graph(Arguments examples, const std::function<Tensors(const Tensors&)>& function,
             Layouts layouts, void (*collect_garbage)()) {
  {
    Recorder recorder;
    for (const Tensor* example : examples)
      parameters_.push_back(make_parameter(recorder, *example, layouts));
    const Tensors results = function(parameters_);
    for (const Tensor& result : results) {
      if (result.buffer->is_placeholder) recorder.use(*result.buffer);
    }
    refuse_kept_tensors(recorder, results, collect_garbage);
    device_ = recorder.device();
    find_choices(recorder, results);
    assign_regions(results);
    tasks_ = std::move(recorder.tasks());
    const fusion::Memories memories(tasks_, parameters_, results);
    fusion::drop_unread(tasks_, memories);
    fusion::lower(recorder, tasks_, memories);
    program_ = std::move(recorder.program());
    program_.flow = trace_flow();
    place_steps();
  }
  program_.find_writes();
  find_hazards();
  if (arena_bytes_ > 0) {
    const Unrecorded real_memory;
    const StreamScope own(device_->own_stream());
    arena_ = device_->buffers().acquire(arena_bytes_);
  }
  count_references();
}

Graph::~Graph() {
  for (const auto& [buffer, count] : own_references_) buffer->references_by_graphs -= count;
}

void Graph::refuse_kept_tensors(const Recorder& recorder, const Tensors& results,
                                void (*collect_garbage)()) const {
  size_t ours = parameters_.size();
  for (const Tensor& result : results) ours += result.buffer->is_placeholder ? 1 : 0;
  if (recorder.placeholder_references() > ours && collect_garbage != nullptr) {
    const Unrecorded finalizers;
    collect_garbage();
  }
  if (recorder.placeholder_references() == ours) return;
  fail(ErrorKind::runtime,
       "capture: a tensor that the function made or was given outlives it, and a replay would not "
       "store it again; update outside state in place, as `w -= g` does and `w = w - g` does not, "
       "and return or release every other tensor");
}

void Graph::find_choices(Recorder& recorder, const Tensors& results) {
  const std::vector<Task>& tasks = recorder.tasks();
  std::unordered_map<const Buffer*, size_t> written_until;
  for (size_t task = 0; task < tasks.size(); ++task) {
    for (const auto& [tensor, use] : tasks[task].operands) {
      if (use != Use::read) written_until[tensor.buffer.get()] = task + 1;
    }
  }
  // With other strides, a copy may be a view of the parameter, and so may a copy of that.
  std::unordered_map<const Buffer*, size_t> origins;
  for (const Tensor& parameter : parameters_)
    origins.emplace(parameter.buffer.get(), origins.size());
  choices_.resize(parameters_.size());
  for (const LayoutChoice& choice : recorder.choices()) {
    const auto found = origins.find(choice.buffer);
    if (found == origins.end()) continue;
    const size_t origin = found->second;
    Choices& choices = choices_[origin];
    if (choice.buffer == parameters_[origin].buffer.get()) choices.made.push_back(choice);
    choices.are_visible |= written_until[choice.buffer] > choice.next_task;
    if (choice.copy == nullptr) continue;
    origins.emplace(choice.copy, origin);
    choices.are_visible |= written_until[choice.copy] > choice.next_task ||
                           std::ranges::any_of(results, [&](const Tensor& result) {
                             return result.buffer.get() == choice.copy;
                           });
  }
}

void Graph::assign_regions(const Tensors& results) {
  for (const Tensor& parameter : parameters_)
    regions_.emplace(parameter.buffer.get(), static_cast<int>(regions_.size()));
  for (const Tensor& result : results) {
    if (!result.buffer->is_placeholder) {
      results_.push_back({result});
      continue;
    }
    const auto [found, is_new] = regions_.emplace(result.buffer.get(), arena_region());
    if (is_new) result_buffers_.push_back(result.buffer);
    results_.push_back({result, found->second});
  }
}

int Graph::region_of(const Buffer* buffer) const {
  if (buffer == nullptr || !buffer->is_placeholder) return Step::fixed;
  const auto found = regions_.find(buffer);
  return found != regions_.end() ? found->second : arena_region();
}

void Graph::place_steps() {
  std::vector<Step>& steps = program_.steps;
  std::unordered_map<const Buffer*, size_t> intermediates;
  std::vector<Lifetime> lifetimes;
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const Binding& binding : steps[step].bindings()) {
      if (region_of(binding.buffer) != arena_region()) continue;
      const auto [found, is_new] = intermediates.emplace(binding.buffer, lifetimes.size());
      if (is_new) lifetimes.push_back({binding.buffer->size, step});
      lifetimes[found->second].last = step;
    }
  }
  arena_bytes_ = plan_arena(lifetimes);

  for (Step& step : steps) {
    for (size_t slot = 0; slot < step.bindings().size(); ++slot) {
      const Buffer* buffer = step.bindings()[slot].buffer;
      const int region = region_of(buffer);
      if (region == Step::fixed) continue;
      step.move_to_region(slot, region,
                          region == arena_region() ? lifetimes[intermediates[buffer]].offset : 0);
    }
  }
}

void Graph::find_hazards() {
  std::set<Outside> used;
  std::set<Outside> written;
  for (size_t index = 0; index < tasks_.size(); ++index) {
    for (const auto& [tensor, use] : tasks_[index].operands) {
      const int region = region_of(tensor.buffer.get());
      const Outside memory = {region, region == Step::fixed ? tensor.buffer.get() : nullptr};
      if (memory == Outside{} || region >= std::ssize(parameters_)) continue;
      used.insert(memory);
      if (use != Use::read) written.insert(memory);
    }
    if (index + 1 < tasks_.size() && tasks_[index + 1].call.serial == tasks_[index].call.serial)
      continue;
    for (const Outside& target : written) {
      for (const Outside& other : used) {
        const bool one_moves = target.buffer == nullptr || other.buffer == nullptr;
        if (one_moves && target != other) hazards_.emplace(target, other);
      }
    }
    written_.merge(written);
    written.clear();
    used.clear();
  }

  std::vector<AddressRange> used_ranges;
  std::vector<AddressRange> written_ranges;
  for (const BufferRef& buffer : program_.fixed_buffers) {
    if (buffer->size == 0) continue;
    used_ranges.push_back(address_range(*buffer));
    if (written_.contains({Step::fixed, buffer.get()}))
      written_ranges.push_back(used_ranges.back());
  }
  fixed_used_ = AddressSet(std::move(used_ranges));
  fixed_written_ = AddressSet(std::move(written_ranges));
}

void Graph::count_references() {
  const auto count = [&](const BufferRef& buffer) {
    if (buffer.get() != nullptr && !buffer->is_placeholder && buffer->size > 0)
      ++own_references_[buffer.get()];
  };
  std::ranges::for_each(program_.fixed_buffers, count);
  for (const Result& result : results_) count(result.view.buffer);
  for (const Task& task : tasks_) {
    for (const Task::Operand& operand : task.operands) count(operand.tensor.buffer);
  }
  for (const auto& [buffer, own] : own_references_) {
    buffer->references_by_graphs += own;
    if (buffer->references_by_graphs < buffer->references) closed_over_.push_back(buffer);
  }
}

bool Graph::outlives_a_tensor() const {
  return std::ranges::any_of(closed_over_, [](const Buffer* buffer) {
    return buffer->references_by_graphs == buffer->references;
  });
}

std::optional<size_t> Graph::argument_returned(size_t result) const {
  const auto& [view, region] = results_[result];
  if (region == Step::fixed || region >= std::ssize(parameters_)) return std::nullopt;
  const Tensor& parameter = parameters_[static_cast<size_t>(region)];
  const bool is_whole = view.dtype == parameter.dtype && view.read_only == parameter.read_only &&
                        same_elements(view, parameter);
  return is_whole ? std::optional(static_cast<size_t>(region)) : std::nullopt;
}

}  // namespace tinsmith
