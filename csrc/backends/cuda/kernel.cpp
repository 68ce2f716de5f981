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

Kernel::Kernel(const std::string& code, bool starts_early) : starts_early_(starts_early) {
  Handle module = nullptr;
  check(driver().load_module(&module, code.data()), "loading a kernel");
  check(driver().module_function(&function_, module, msl::entry_symbol), "loading a kernel");
  int threads = 0;
  check(driver().function_attribute(&threads, function_max_threads, function_), "loading a kernel");
  max_threads = threads;
}

void Kernel::enqueue(const Command& command, Handle stream) const {
  static constexpr LaunchAttribute early = {programmatic_serialization, {1}};
  const Launch launch(*this, command);
  const LaunchConfig config = {launch.node.groups,     launch.node.threads, 0, stream, &early,
                               starts_early_ ? 1U : 0U};
  check(driver().launch(&config, function_, launch.node.parameters, nullptr), "launching a kernel");
}

}  // namespace tinsmith::cuda
