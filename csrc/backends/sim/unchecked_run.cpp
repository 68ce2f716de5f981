#include <atomic>
#include <memory>

#include "backends/cpu/thread_pool.h"
#include "backends/sim/scheduler.h"
#include "core/fork.h"
#include "core/streams/profiler.h"

namespace tinsmith::sim {
namespace {

// Each stack takes two of the process's mappings, of which Linux allows 65530.
constexpr int max_workers = 16;
// A launch that has run for this long alone is worth waking other threads for.
constexpr double seconds_alone = 100e-6;

int worker_count() { return std::min(cpu::thread_count(), max_workers); }

// A scheduler, and so its stacks, that goes back to a pool as large as one launch needs.
class BorrowedScheduler {
 public:
  BorrowedScheduler() {
    if (const std::scoped_lock lock(pool().mutex); !pool().idle.empty()) {
      scheduler_ = std::move(pool().idle.back());
      pool().idle.pop_back();
    }
    if (!scheduler_) scheduler_ = std::make_unique<Scheduler>();
  }
  ~BorrowedScheduler() {
    const std::scoped_lock lock(pool().mutex);
    if (std::ssize(pool().idle) < worker_count()) pool().idle.push_back(std::move(scheduler_));
  }

  static void release_idle() {
    const std::scoped_lock lock(pool().mutex);
    pool().idle.clear();
  }

  Scheduler* operator->() const { return scheduler_.get(); }

 private:
  struct Pool {
    ForkSafeMutex mutex;
    std::vector<std::unique_ptr<Scheduler>> idle;
  };

  static Pool& pool() {
    static auto* const pool = new Pool;
    return *pool;
  }

  std::unique_ptr<Scheduler> scheduler_;
};

void run_groups(const Dispatch& dispatch, const Scheduler::Queue& next_group) {
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };
  std::vector<std::vector<CacheLine>> variables;
  const auto allocate = [&](const std::string&, size_t bytes, size_t) -> void* {
    return variables.emplace_back(bytes / sizeof(CacheLine) + 1).data();
  };
  BorrowedScheduler()->run(dispatch, {allocate}, next_group);
}

}  // namespace

const sim_abi::Runtime& unchecked_runtime() {
  static const sim_abi::Runtime runtime = Scheduler::runtime();
  return runtime;
}

void release_idle_stacks() { BorrowedScheduler::release_idle(); }

void run_unchecked(const Dispatch& dispatch) {
  const uint64_t groups = dispatch.group_count();
  std::atomic<uint64_t> next = 0;
  const auto take = [&] {
    const uint64_t number = next++;
    return number < groups ? std::optional(number) : std::nullopt;
  };
  const double start = seconds_now();
  run_groups(dispatch, [&] {
    return next == 0 || seconds_now() - start < seconds_alone ? take() : std::nullopt;
  });
  if (next >= groups) return;
  cpu::parallel_for(worker_count(), cpu::min_parallel_work, [&](int64_t, int64_t) {
    try {
      run_groups(dispatch, take);
    } catch (...) {
      next = groups;
      throw;
    }
  });
}

}  // namespace tinsmith::sim
