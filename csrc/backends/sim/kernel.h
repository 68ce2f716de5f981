#pragma once

#include <atomic>

#include "backends/sim/compiler.h"
#include "backends/sim/dispatch.h"
#include "core/streams/device.h"

namespace tinsmith::sim {

// A shader, compiled for the host. Any thread may run it.
class Kernel final : public Pipeline {
 public:
  Kernel(const ShaderSource& shader, Checks checks);
  ~Kernel() override { delete traced_.load(); }

  // Takes one argument for each slot. Races are looked for only if the checks are on.
  Counts run(std::span<const Argument> arguments, const Grid& grid,
             int64_t threadgroup_memory_limit, Races races) const;
  // First holds the command to the limits.
  Counts run(const Command& command, const Limits& limits) const;

 private:
  [[nodiscard]] const sim_abi::Module& traced_module() const;

  ShaderSource shader_;
  Checks checks_;
  bool is_covered_;
  LoadedModule loaded_;
  bool may_hide_accesses_;
  mutable std::atomic<const LoadedModule*> traced_ = nullptr;
};

}  // namespace tinsmith::sim
