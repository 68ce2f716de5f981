// Which of the memory that outlasts a replay it reads, and what it leaves there.
#include <map>

#include "graph/graph.h"

namespace tinsmith {

Flow Graph::trace_flow(const std::vector<Step>& steps, const Regions& regions) const {
  Flow flow;
  if (steps.empty()) return flow;
  Stream& stream = device_->own_stream();
  const auto lock = stream.lock_device();
  const IndexChecks& checks = stream.index_checks();

  struct State {
    bool is_source = false;
    bool is_target = false;
    bool rests_on_a_check = false;
    int64_t replaced_bytes = 0;  // all of them, or none
  };
  std::map<Buffer*, State> states;
  std::set<int64_t> flag_offsets;
  for (const Step& step : steps) {
    bool rests_on_a_check = false;
    for (const Binding& binding : step.bindings()) {
      if (checks.is_flag(binding.buffer)) {
        flag_offsets.insert(binding.offset);
        rests_on_a_check |= checks.spoils_results(binding);
      } else if (binding.buffer != nullptr && binding.is_source()) {
        State& state = states[binding.buffer];
        state.is_source |= state.replaced_bytes == 0;
        rests_on_a_check |= state.rests_on_a_check;
      }
    }
    for (const Binding& binding : step.bindings()) {
      if (binding.buffer == nullptr || !binding.written || checks.is_flag(binding.buffer)) continue;
      State& state = states[binding.buffer];
      const bool replaces = binding.replaced_bytes() == binding.buffer->size - binding.buffer->lead;
      state.is_target = true;
      state.rests_on_a_check = rests_on_a_check || (state.rests_on_a_check && !replaces);
      if (replaces) state.replaced_bytes = binding.replaced_bytes();
    }
  }

  flow.flag_offsets.assign(flag_offsets.begin(), flag_offsets.end());
  for (const auto& [buffer, state] : states) {
    const auto region = regions.find(buffer);
    if (buffer->is_placeholder && region == regions.end()) continue;
    const Flow::End end =
        buffer->is_placeholder ? Flow::End{region->second} : Flow::End{Step::fixed, buffer};
    // A result's own buffer is new.
    if (state.is_source && end.region < std::ssize(parameters_)) flow.sources.push_back(end);
    if (state.is_target)
      flow.targets.push_back({end, state.rests_on_a_check, state.replaced_bytes});
  }
  return flow;
}

}  // namespace tinsmith
