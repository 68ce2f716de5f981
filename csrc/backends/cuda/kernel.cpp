#include "backends/cuda/kernel.h"

#include "msl/translate.h"

namespace tinsmith::cuda {

Kernel::Launch::Launch(const Kernel& kernel, const Command& command)
    : node{kernel.function_, command.grid.groups, command.grid.threads, 0, parameters_.data()} {
  for (size_t slot = 0; slot < command.bindings.size(); ++slot) {
    const Binding& binding = command.bindings[slot];
    addresses_[slot] = binding.address();
    parameters_[slot] = binding.bytes.empty() ? &addresses_[slot] : binding.host_address();
  }
}

Kernel::Kernel(const std::string& code, bool can_start_early, int64_t cores)
    : can_start_early_(can_start_early), cores_(cores) {
  Handle module = nullptr;
  check(driver().load_module(&module, code.data()), "loading a kernel");
  check(driver().module_function(&function_, module, msl::entry_symbol), "loading a kernel");
  int threads = 0;
  check(driver().function_attribute(&threads, function_max_threads, function_), "loading a kernel");
  max_threads = threads;
}

// Threadgroups that start early crowd onto the cores that come free first. That costs a long kernel
// more than it gains, unless it has enough of them to even the load out later.
bool Kernel::starts_early(const Command& command) const {
  constexpr int64_t long_traffic = int64_t{32} << 20;
  constexpr int64_t many_groups_per_core = 24;
  const auto [width, height, depth] = command.grid.groups;
  return can_start_early_ && (command.traffic() < long_traffic ||
                              int64_t{width} * height * depth >= many_groups_per_core * cores_);
}

void Kernel::enqueue(const Command& command, Handle stream) const {
  static constexpr LaunchAttribute early = {programmatic_serialization, {1}};
  const Launch launch(*this, command);
  const LaunchConfig config = {
      launch.node.groups, launch.node.threads, 0, stream, &early, starts_early(command) ? 1U : 0U};
  check(driver().launch(&config, function_, launch.node.parameters, nullptr), "launching a kernel");
}

}  // namespace tinsmith::cuda
