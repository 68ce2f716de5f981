#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/streams/command.h"

namespace tinsmith {

struct KernelRun {
  std::string op;
  std::string kernel;
  Device* device;
  std::optional<Grid> grid;
  int64_t traffic;  // in bytes
  double start;     // in seconds since the profile began
  double seconds;
  std::optional<Counts> counts;
};

// From start to stop, each command of every thread runs alone, and is timed. There is one profile
// at a time.
void start_profile();
std::vector<KernelRun> stop_profile();
bool is_profiling();

// The command has just ended.
void add_to_profile(Device& device, const Command& command, double seconds,
                    std::optional<Counts> counts);

// On a clock that never goes back.
double seconds_now();

}  // namespace tinsmith
