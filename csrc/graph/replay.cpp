#include "core/errors.h"
#include "core/streams/profiler.h"
#include "core/streams/recorder.h"
#include "core/tensor/restride.h"
#include "core/tensor/views.h"
#include "dispatch/transfer.h"
#include "graph/graph.h"
#include "ops/map.h"

namespace tinsmith {
namespace {

bool has_layout_of(const Tensor& argument, const Tensor& parameter) {
  return same_strides(argument, parameter) &&
         (argument.address() - parameter.address()) % pack_bytes == 0;
}

Tensor view_in(Tensor view, const Place& place) {
  view.buffer = BufferRef(place.buffer);
  view.byte_offset += place.offset;
  return view;
}

bool is_repeated(const LayoutChoice& choice, const Tensor& parameter, const Tensor& argument) {
  const std::optional<Tensor> source = restrided(choice.source, parameter, argument);
  if (!source) return false;
  const bool is_view =
      choice.shape ? reshaped(*source, *choice.shape).has_value() : source->is_contiguous();
  return is_view == (choice.copy == nullptr);
}

}  // namespace

// One replay. An argument is used in place if the plans suit it. One with another layout is staged:
// copied in before the replay, and out after it. One that overlaps other memory in a way that the
// plans did not expect is isolated: copied in before each op that uses it, and out after.
class Graph::Run {
 public:
  Run(Graph& graph, Arguments arguments) : graph_(graph), arguments_(arguments) {}
  ~Run() {
    if (has_arena_) graph_.arena_is_taken_ = false;
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  Tensors run() {
    check_arguments();
    choose_modes();
    place_regions();
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (modes_[i] == Mode::staged) copy_in(i);
    }
    try {
      run_steps();
    } catch (const Error& error) {
      // The CPU finds a bad index part way through. What was written until then stays written.
      if (error.kind() == ErrorKind::index) copy_out_staged();
      throw;
    }
    copy_out_staged();
    return results();
  }

 private:
  enum class Mode : uint8_t { in_place, staged, isolated };

  [[nodiscard]] bool is_written(size_t argument) const {
    return graph_.written_.contains({static_cast<int>(argument)});
  }

  void check_arguments() const {
    if (arguments_.size() != graph_.parameters_.size()) {
      fail(ErrorKind::type, "the graph takes ", graph_.parameters_.size(), " tensors, but got ",
           arguments_.size());
    }
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const Tensor& given = *arguments_[i];
      const Tensor& wanted = graph_.parameters_[i];
      if (given.shape != wanted.shape || given.dtype != wanted.dtype ||
          &given.device() != &wanted.device()) {
        fail(ErrorKind::value, "argument ", i, " of the graph is ", given.dtype, " ", given.shape,
             " on ", given.device(), ", but was captured as ", wanted.dtype, " ", wanted.shape,
             " on ", wanted.device());
      }
      if (is_written(i) && (given.read_only || !has_distinct_elements(given))) {
        fail(ErrorKind::value, "the graph writes to argument ", i, ", but it ",
             given.read_only ? "is read-only" : "may repeat its elements");
      }
    }
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (!same_strides(*arguments_[i], graph_.parameters_[i])) check_other_strides(i);
      if (arguments_[i]->buffer->is_placeholder) pass_needs_outwards(i);
    }
  }

  void check_other_strides(size_t argument) const {
    const Tensor& given = *arguments_[argument];
    const Tensor& parameter = graph_.parameters_[argument];
    if (given.size() == 0) return;
    const auto refuse = [&](std::string_view use, std::string_view outcome) {
      fail(ErrorKind::value, "argument ", argument, " of the graph has strides ", given.strides,
           ", but ", use, " with ", parameter.strides, outcome,
           "; capture with an example of these strides");
    };
    if (parameter.buffer->is_seen_raw) refuse("as_strided, copy_nd or an inner graph used it", "");
    const auto refuse_choice = [&] {
      refuse("reshape or contiguous used it",
             ", which settled whether that gave a view or a copy, and the function writes to or "
             "returns that memory");
    };
    const Choices& choices = graph_.choices_[argument];
    const bool are_repeated = std::ranges::all_of(choices.made, [&](const LayoutChoice& choice) {
      return is_repeated(choice, parameter, given);
    });
    if (!are_repeated && (choices.are_visible || shares_writes(argument))) refuse_choice();
    // A result that no strides can express came through a reshape, which now copies. Any other may
    // or may not have.
    for (const auto& [view, region] : graph_.results_) {
      if (region != static_cast<int>(argument)) continue;
      const bool is_view = restrided(view, parameter, given).has_value();
      if (is_view && !are_repeated) refuse_choice();
      if (!is_view && are_repeated) refuse("the function returns a view that is possible only", "");
    }
  }

  // Inside a capture, the outer graph must not be given strides that this one has not seen.
  void pass_needs_outwards(size_t argument) const {
    const Choices& choices = graph_.choices_[argument];
    const bool is_returned =
        std::ranges::count(graph_.results_, static_cast<int>(argument), &Result::region) > 0;
    if (graph_.parameters_[argument].buffer->is_seen_raw || choices.are_visible ||
        (!choices.made.empty() && is_returned))
      arguments_[argument]->buffer->is_seen_raw = true;
  }

  [[nodiscard]] bool overlap(const Outside& a, const Outside& b) const {
    const auto range = [&](const Outside& memory) {
      return memory.buffer != nullptr
                 ? address_range(*memory.buffer)
                 : address_range(*arguments_[static_cast<size_t>(memory.argument)]);
    };
    return range(a).meets(range(b));
  }

  // Whether a copy of the argument could go stale, or hide a write from another reader.
  [[nodiscard]] bool shares_writes(size_t argument) const {
    const Outside own = {static_cast<int>(argument)};
    const auto meets = [&](const Outside& other) { return other != own && overlap(own, other); };
    if (!is_written(argument)) return std::ranges::any_of(graph_.written_, meets);
    for (size_t other = 0; other < arguments_.size(); ++other) {
      if (meets({static_cast<int>(other)})) return true;
    }
    return std::ranges::any_of(graph_.program_.fixed_buffers, [&](const BufferRef& buffer) {
      return meets({Step::fixed, buffer.get()});
    });
  }

  [[nodiscard]] int64_t cost_to_isolate(const Outside& memory) const {
    return memory.buffer != nullptr ? INT64_MAX
                                    : arguments_[static_cast<size_t>(memory.argument)]->bytes();
  }

  // Whether memory from outside that is written meets any other such memory.
  [[nodiscard]] bool has_overlap() const {
    if (graph_.written_.empty()) return false;
    std::vector<std::pair<AddressRange, bool>> ranges;
    ranges.reserve(arguments_.size());
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (arguments_[i]->size() > 0)
        ranges.emplace_back(address_range(*arguments_[i]), is_written(i));
    }
    std::ranges::sort(ranges, {}, [](const auto& each) { return each.first.begin; });
    uintptr_t used_until = 0;
    uintptr_t written_until = 0;
    for (const auto& [range, written] : ranges) {
      if (range.begin < (written ? used_until : written_until) ||
          (written ? graph_.fixed_used_ : graph_.fixed_written_).meets(range))
        return true;
      used_until = std::max(used_until, range.end);
      if (written) written_until = std::max(written_until, range.end);
    }
    return false;
  }

  void choose_modes() {
    modes_.assign(arguments_.size(), Mode::in_place);
    runs_tasks_ = Recorder::current() != nullptr || has_overlap();
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (arguments_[i]->size() > 0 && !has_layout_of(*arguments_[i], graph_.parameters_[i]))
        // Inside a capture, it is not yet known what will overlap.
        modes_[i] =
            Recorder::current() != nullptr || shares_writes(i) ? Mode::isolated : Mode::staged;
    }
    if (!runs_tasks_) return;
    for (const auto& [written, used] : graph_.hazards_) {
      if (!overlap(written, used)) continue;
      const Outside& moved = cost_to_isolate(used) <= cost_to_isolate(written) ? used : written;
      modes_[static_cast<size_t>(moved.argument)] = Mode::isolated;
    }
  }

  Place allocate(Device& device, int64_t bytes) {
    return {held_.emplace_back(device.buffers().acquire(bytes)).get()};
  }

  void place_regions() {
    places_.reserve(static_cast<size_t>(graph_.arena_region()) + 1);
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const Tensor& given = *arguments_[i];
      const Tensor& parameter = graph_.parameters_[i];
      places_.push_back(modes_[i] == Mode::in_place
                            ? Place{given.buffer.get(), given.byte_offset - parameter.byte_offset}
                            : allocate(given.device(), parameter.buffer->size));
    }
    for (const BufferRef& buffer : graph_.result_buffers_)
      places_.push_back(allocate(*buffer->device, buffer->size));
    if (graph_.arena_bytes_ == 0 || runs_tasks_) return;
    // Guest streams may run side by side.
    has_arena_ =
        graph_.device_->guest_stream() == nullptr && !graph_.arena_is_taken_.exchange(true);
    if (has_arena_) graph_.arena_->rests_on = {};
    places_.push_back(has_arena_ ? Place{graph_.arena_.get()}
                                 : allocate(*graph_.device_, graph_.arena_bytes_));
  }

  [[nodiscard]] Tensor stand_in(size_t argument) const {
    return view_in(graph_.parameters_[argument], places_[argument]);
  }
  void copy_in(size_t i) const { copy_into(reached(i, *arguments_[i]), reached(i, stand_in(i))); }
  void copy_out(size_t i) const { copy_into(reached(i, stand_in(i)), reached(i, *arguments_[i])); }
  // All that the steps may touch of an argument, or of its stand-in.
  [[nodiscard]] Tensor reached(size_t argument, const Tensor& tensor) const {
    return graph_.parameters_[argument].buffer->is_seen_raw ? with_gaps(tensor) : tensor;
  }

  void copy_out_staged() const {
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (modes_[i] == Mode::staged && is_written(i)) copy_out(i);
    }
  }

  void run_steps() {
    if (runs_tasks_) return run_op_by_op();
    if (graph_.launches() == 0) return;
    Stream& stream = graph_.device_->stream();
    if (!is_profiling()) return stream.run(graph_.program_, places_);
    Step::Storage storage;
    for (const Step& step : graph_.program_.steps) {
      const OpScope scope(step.ops().c_str());
      stream.submit(step.command(places_, storage));
    }
  }

  void run_op_by_op() {
    const std::vector<Task>& tasks = graph_.tasks_;
    for (const Task& task : tasks) {
      for (const Task::Operand& operand : task.operands) {
        const Buffer* buffer = operand.tensor.buffer.get();
        if (graph_.region_of(buffer) == graph_.arena_region()) ++intermediates_[buffer].uses_left;
      }
    }
    for (auto first = tasks.begin(); first != tasks.end();) {
      const auto last = std::find_if(first, tasks.end(), [&](const Task& task) {
        return task.call.serial != first->call.serial;
      });
      run_op({first, last});
      first = last;
    }
  }

  void run_op(std::span<const Task> tasks) {
    std::map<size_t, bool> isolated;  // whether the op writes it
    bool has_two_outputs = false;
    for (const Task& task : tasks) {
      int outputs = 0;
      for (const auto& [tensor, use] : task.operands) {
        outputs += use != Use::read ? 1 : 0;
        const auto region = static_cast<size_t>(graph_.region_of(tensor.buffer.get()));
        if (region < modes_.size() && modes_[region] == Mode::isolated)
          isolated[region] |= use != Use::read;
      }
      has_two_outputs |= outputs > 1;
    }
    std::map<size_t, Tensor> before;
    for (const auto& [argument, written] : isolated) {
      copy_in(argument);
      if (!written || !has_two_outputs) continue;
      const Tensor copy = reached(argument, stand_in(argument));
      before.emplace(argument, clone(copy, copy.dtype));
    }
    submit(tasks);
    for (const auto& [argument, written] : isolated) {
      if (before.contains(argument)) {
        merge_changes(before.at(argument), reached(argument, stand_in(argument)),
                      reached(argument, *arguments_[argument]));
      } else if (written) {
        copy_out(argument);
      }
    }
  }

  void submit(std::span<const Task> tasks) {
    const OpScope scope(tasks.front().call.op.c_str());
    for (Task task : tasks) {
      for (Task::Operand& operand : task.operands) place(operand.tensor);
      task.run(task, nullptr);
    }
  }

  // An intermediate has memory from its first use to its last, as it would in a call.
  void place(Tensor& tensor) {
    const int region = graph_.region_of(tensor.buffer.get());
    if (region == Step::fixed) return;
    if (region != graph_.arena_region()) {
      tensor = view_in(tensor, places_[static_cast<size_t>(region)]);
      return;
    }
    auto& [memory, uses_left] = intermediates_[tensor.buffer.get()];
    if (memory.get() == nullptr) memory = tensor.device().buffers().acquire(tensor.buffer->size);
    tensor.buffer = --uses_left > 0 ? memory : std::move(memory);
  }

  [[nodiscard]] Tensor view_of_argument(const Tensor& view, size_t argument) const {
    const Tensor& given = *arguments_[argument];
    const Tensor& parameter = graph_.parameters_[argument];
    Tensor result = view_in(view, places_[argument]);
    if (same_strides(given, parameter)) {
      result = view_in(view, {given.buffer.get(), given.byte_offset - parameter.byte_offset});
    } else if (std::optional<Tensor> moved = restrided(view, parameter, given)) {
      result = std::move(*moved);
    } else if (modes_[argument] == Mode::isolated) {
      copy_in(argument);
    }
    result.read_only = result.read_only || given.read_only;
    return result;
  }

  [[nodiscard]] Tensors results() const {
    Tensors tensors;
    tensors.reserve(graph_.results_.size());
    for (const auto& [view, region] : graph_.results_) {
      const auto index = static_cast<size_t>(region);
      if (region == Step::fixed) {
        tensors.push_back(view);
      } else if (graph_.argument_returned(tensors.size())) {
        tensors.push_back(*arguments_[index]);
      } else {
        tensors.push_back(index < arguments_.size() ? view_of_argument(view, index)
                                                    : view_in(view, places_[index]));
      }
    }
    return tensors;
  }

  struct Intermediate {
    BufferRef memory;
    size_t uses_left = 0;
  };

  Graph& graph_;
  Arguments arguments_;
  std::vector<Mode> modes_;
  std::vector<Place> places_;
  std::vector<BufferRef> held_;
  std::map<const Buffer*, Intermediate> intermediates_;
  bool runs_tasks_ = false;
  bool has_arena_ = false;
};

Graph::Tensors Graph::replay(Arguments arguments) { return Run(*this, arguments).run(); }

}  // namespace tinsmith
