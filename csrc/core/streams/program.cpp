#include "core/streams/program.h"

#include <set>

namespace tinsmith {

Step::Step(const Command& command, std::string ops)
    : pipeline_(&command.pipeline),
      grid_(command.grid),
      ops_(std::move(ops)),
      bindings_(command.bindings.begin(), command.bindings.end()),
      regions_(bindings_.size(), fixed) {
  for (Binding& binding : bindings_) {
    if (!binding.bytes.empty())
      binding.bytes = values_.emplace_back(binding.bytes.begin(), binding.bytes.end());
  }
}

void Step::move_to_region(size_t slot, int region, int64_t offset) {
  regions_[slot] = region;
  bindings_[slot].buffer = nullptr;
  bindings_[slot].offset += offset;
}

Command Step::command(Places places, Storage& storage) const {
  storage = bindings_;
  for (size_t slot = 0; slot < storage.size(); ++slot) {
    if (regions_[slot] == fixed) continue;
    const Place& place = places[static_cast<size_t>(regions_[slot])];
    storage[slot].buffer = place.buffer;
    storage[slot].offset += place.offset;
  }
  return {*pipeline_, grid_, storage};
}

void Program::find_writes() {
  std::set<int> regions;
  std::set<Buffer*> buffers;
  for (const Step& step : steps) {
    buffers.insert(step.pipeline().workspace);
    for (size_t slot = 0; slot < step.bindings().size(); ++slot) {
      if (!step.bindings()[slot].written) continue;
      regions.insert(step.regions()[slot]);
      buffers.insert(step.bindings()[slot].buffer);
    }
  }
  regions.erase(Step::fixed);
  buffers.erase(nullptr);
  written_regions.assign(regions.begin(), regions.end());
  written_buffers.assign(buffers.begin(), buffers.end());
}

}  // namespace tinsmith
