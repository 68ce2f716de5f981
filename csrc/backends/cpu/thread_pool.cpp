#include "backends/cpu/thread_pool.h"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <memory>
#include <thread>
#include <tuple>
#include <vector>

#include "core/errors.h"
#include "core/fork.h"
#include "core/hooks.h"
#include "core/system.h"

namespace tinsmith::cpu {
namespace {

// Long enough to span the Python between two ops, after which an idle worker sleeps.
constexpr std::chrono::microseconds spin_time(200);
constexpr int64_t ranges_per_thread = 8;
// For a stack and glibc's heap of 64 MiB, with some to spare for the work.
constexpr int64_t room_for_a_worker = int64_t{128} << 20;

std::atomic<int> chosen_threads = 0;

int available_cpus() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// Stores that go past the cache are ordered by nothing else.
void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

template <typename Condition>
bool spin_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  for (unsigned turn = 1; !condition(); ++turn) {
    relax();
    if (turn % 64 == 0 && std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

std::vector<CacheLine>& scratch_lines(Layer layer) {
  thread_local std::array<std::vector<CacheLine>, 2> lines;
  return lines[static_cast<size_t>(layer)];
}

// Ranges inside a range run where they are asked for.
thread_local bool is_in_range = false;

// glibc allocates a library's on their first use, and aborts if it can't. These are ours, and those
// that throwing needs.
void allocate_thread_locals() {
  scratch_lines(Layer::kernel).clear();
  std::ignore = std::current_exception();
}

thread_local OpenMp borrowed_threads;

void run_on_borrowed(int64_t count, int64_t ranges, RangeFunction function, const void* context) {
  const int64_t length = (count + ranges - 1) / ranges;
  std::atomic<int64_t> next = 0;
  std::atomic_flag has_failed;
  std::exception_ptr error;
  auto work = [&] {
    is_in_range = true;
    try {
      for (int64_t begin = next.fetch_add(length); begin < count; begin = next.fetch_add(length))
        function(context, begin, std::min(begin + length, count));
    } catch (...) {
      if (!has_failed.test_and_set()) error = std::current_exception();
    }
    is_in_range = false;
    finish_streaming();
  };
  borrowed_threads.parallel([](void* body) { (*static_cast<decltype(work)*>(body))(); }, &work,
                            static_cast<unsigned>(borrowed_threads.threads), 0);
  if (error) std::rethrow_exception(error);
}

class Pool {
 public:
  // A forked child has none of its parent's workers, and makes a new pool.
  static Pool& instance() {
    static std::atomic<Pool*> current = nullptr;
    Pool* pool = current.load();
    if (pool != nullptr && pool->fork_depth_ == fork_depth()) return *pool;
    auto fresh = std::make_unique<Pool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  // False if another thread is using the pool.
  bool try_run(int64_t count, int64_t ranges, int threads, RangeFunction function,
               const void* context) {
    const std::unique_lock owner(owner_mutex_, std::try_to_lock);
    if (!owner) return false;
    add_workers(threads - 1);
    job_ = {function, context, count, (count + ranges - 1) / ranges};
    unfinished_ = (count + job_.length - 1) / job_.length;
    helpers_ = threads - 1;
    unclaimed_ = unfinished_.load();
    if (sleepers_ > 0) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_all();
    }
    work();
    while (!spin_until([&] { return unfinished_ == 0; })) std::this_thread::yield();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return true;
  }

 private:
  struct Job {
    RangeFunction function;
    const void* context;
    int64_t count;
    int64_t length;
  };

  // Where the system gives no more threads, or has no room for them, those that there are do the
  // work. They start one at a time, so that each has the room that was found for it.
  void add_workers(int wanted) {
    try {
      while (workers_ < wanted && can_map(room_for_a_worker)) {
        const int index = workers_;
        std::thread(&Pool::serve, this, index).detach();
        while (workers_ == index) std::this_thread::yield();
      }
    } catch (const std::system_error&) {
      return;
    }
  }

  // The job is read only under a claim, and it can't be replaced while a claim is open.
  void work() {
    int64_t left = unclaimed_;
    while (left > 0) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      const int64_t ranges = (job_.count + job_.length - 1) / job_.length;
      const int64_t begin = (ranges - left) * job_.length;
      is_in_range = true;
      try {
        job_.function(job_.context, begin, std::min(begin + job_.length, job_.count));
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        error_ = std::current_exception();
      }
      is_in_range = false;
      finish_streaming();
      --unfinished_;
      left = unclaimed_;
    }
  }

  void serve(int index) {
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&signals, fault);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    allocate_thread_locals();
    ++workers_;
    const auto has_work = [&] { return unclaimed_ > 0 && index < helpers_; };
    while (true) {
      if (!spin_until(has_work)) {
        // Any call wakes it, so that a worker that comes too late for one job is up for the next.
        std::unique_lock lock(mutex_);
        ++sleepers_;
        do {
          if (!has_work()) wake_.wait(lock);
        } while (index >= helpers_);
        --sleepers_;
      }
      work();
    }
  }

  int fork_depth_ = fork_depth();
  std::mutex owner_mutex_;
  std::atomic<int> workers_ = 0;
  Job job_{};
  std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<int> helpers_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr error_;
};

}  // namespace

int thread_count() {
  if (chosen_threads == 0) {
    const auto setting = environment("TINSMITH_NUM_THREADS");
    char* end = nullptr;
    const long count = setting ? std::strtol(setting->c_str(), &end, 10)
                               : std::clamp(available_cpus(), 1, max_threads);
    if (setting && (*end != '\0' || count < 1 || count > max_threads)) {
      fail(ErrorKind::value, "TINSMITH_NUM_THREADS is '", *setting, "', but must be from 1 to ",
           max_threads);
    }
    set_thread_count(count);
  }
  return chosen_threads;
}

void set_thread_count(int64_t count) {
  if (count < 1 || count > max_threads) {
    fail(ErrorKind::value, "set_num_threads: n is ", count, ", but must be from 1 to ",
         max_threads);
  }
  chosen_threads = static_cast<int>(count);
}

OpenMp borrow_threads(OpenMp threads) { return std::exchange(borrowed_threads, threads); }

void run_ranges(int64_t count, int64_t grain, RangeFunction function, const void* context) {
  if (is_in_range) return function(context, 0, count);
  const bool borrows = borrowed_threads.parallel != nullptr;
  const int threads = borrows ? borrowed_threads.threads : thread_count();
  const Blocking blocking;
  const int64_t ranges = std::min(count / grain, threads * ranges_per_thread);
  if (borrows && threads > 1 && ranges > 1)
    return run_on_borrowed(count, ranges, function, context);
  if (threads > 1 && ranges > 1 &&
      Pool::instance().try_run(count, ranges, threads, function, context))
    return;
  function(context, 0, count);
  finish_streaming();
}

std::byte* thread_scratch(size_t bytes, Layer layer) {
  std::vector<CacheLine>& lines = scratch_lines(layer);
  const size_t needed = bytes / sizeof(CacheLine) + 1;
  if (lines.size() < needed) lines = std::vector<CacheLine>(needed);
  return lines.front().bytes.data();
}

}  // namespace tinsmith::cpu
