#pragma once

#include <string>

#include "core/command.h"
#include "msl/prelude/sim_abi.h"

namespace tinsmith::sim {

struct Dispatch {
  const sim_abi::Module& module;
  const std::string& name;
  const void* const* slots;
  Grid grid;
  int64_t threadgroup_memory_limit;
};

// Runs the grid on the calling thread, a threadgroup at a time, and raises KernelFault for what a
// GPU would get wrong silently. Calls from several threads take turns.
void run(const Dispatch& dispatch);

}  // namespace tinsmith::sim
