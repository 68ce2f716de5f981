#include "core/streams/profiler.h"

#include <chrono>

#include "core/errors.h"
#include "core/fork.h"
#include "core/streams/op_scope.h"

namespace tinsmith {
namespace {

struct Profile {
  ForkSafeMutex mutex;
  std::atomic<bool> running = false;
  std::atomic<int> process = 0;  // a forked child is no part of it
  double began = 0;
  std::vector<KernelRun> runs;

  [[nodiscard]] bool runs_here() const { return running && process == fork_depth(); }
};

Profile& profile() {
  static auto* only = new Profile;
  return *only;
}

}  // namespace

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void start_profile() {
  const std::scoped_lock lock(profile().mutex);
  if (profile().runs_here()) fail(ErrorKind::runtime, "profile: another one is under way");
  profile().runs.clear();
  profile().process = fork_depth();
  profile().began = seconds_now();
  if (!profile().running.exchange(true)) ++observer_count;
}

std::vector<KernelRun> stop_profile() {
  const std::scoped_lock lock(profile().mutex);
  if (profile().running.exchange(false)) --observer_count;
  return std::exchange(profile().runs, {});
}

bool is_profiling() { return is_observed() && profile().runs_here(); }

void add_to_profile(Device& device, const Command& command, double seconds,
                    std::optional<Counts> counts) {
  const auto grid = command.pipeline.max_threads > 0 ? std::optional(command.grid) : std::nullopt;
  const std::scoped_lock lock(profile().mutex);
  if (!profile().running) return;
  profile().runs.push_back({current_op_call().op, command.pipeline.name, &device, grid,
                            command.traffic(), seconds_now() - seconds - profile().began, seconds,
                            counts});
}

}  // namespace tinsmith
