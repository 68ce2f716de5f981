// Which of the memory that outlasts a replay it reads, and what it leaves there.
#include <map>

#include "graph/graph.h"

namespace tinsmith {

// The tasks tell, since a fused step may have results that don't rest on all of its inputs.
Flow Graph::trace_flow() const {
  Flow flow;
  if (program_.steps.empty()) return flow;
  struct State {
    bool is_source = false;
    bool is_target = false;
    bool rests_on_a_check = false;
    int64_t replaced_bytes = 0;  // all of them, or none
  };
  std::map<Buffer*, State> states;
  for (const Task& task : tasks_) {
    bool rests_on_a_check = task.checks_indices && IndexChecks::spoils_results(task.op);
    for (const Task::Operand& operand : task.operands) {
      if (!operand.is_given() || operand.use == Use::write) continue;
      State& state = states[operand.tensor.buffer.get()];
      state.is_source |= state.replaced_bytes == 0;
      rests_on_a_check |= state.rests_on_a_check;
    }
    for (const auto& [tensor, use] : task.operands) {
      if (tensor.buffer.get() == nullptr || use == Use::read) continue;
      State& state = states[tensor.buffer.get()];
      const int64_t replaced = use == Use::write ? write(tensor).replaced_bytes() : 0;
      const bool replaces = replaced == tensor.buffer->size - tensor.buffer->lead;
      state.is_target = true;
      state.rests_on_a_check = rests_on_a_check || (state.rests_on_a_check && !replaces);
      if (replaces) state.replaced_bytes = replaced;
    }
  }

  Stream& stream = device_->own_stream();
  const auto lock = stream.lock_device();
  std::set<int64_t> flag_offsets;
  for (const Step& step : program_.steps) {
    for (const Binding& binding : step.bindings()) {
      if (stream.index_checks().is_flag(binding.buffer)) flag_offsets.insert(binding.offset);
    }
  }
  flow.flag_offsets.assign(flag_offsets.begin(), flag_offsets.end());
  for (const auto& [buffer, state] : states) {
    const int region = region_of(buffer);
    if (region == arena_region()) continue;
    const Flow::End end = {region, region == Step::fixed ? buffer : nullptr};
    // A result's own buffer is new.
    if (state.is_source && end.region < std::ssize(parameters_)) flow.sources.push_back(end);
    if (state.is_target)
      flow.targets.push_back({end, state.rests_on_a_check, state.replaced_bytes});
  }
  return flow;
}

}  // namespace tinsmith
