#pragma once

#include <functional>
#include <vector>

#include "backends/sim/dispatch.h"
#include "backends/sim/fault.h"
#include "backends/sim/fibre.h"
#include "backends/sim/progress.h"
#include "backends/sim/signals.h"

namespace tinsmith::sim {

class Ordering;

// Runs threadgroups on the calling thread, one at a time, with a fibre for each of their threads.
// It throws a Fault for threads that fail to meet, and for a crash.
class Scheduler {
 public:
  // What differs between a checked run and an unchecked one.
  struct Services {
    // Threadgroup memory that lasts for the run.
    std::function<void*(const std::string& name, size_t bytes, size_t element_bytes)> allocate;
    Ordering* ordering = nullptr;
    // With one, a fault ends only its thread, and its threadgroup at the next barrier.
    Survey* survey = nullptr;
    bool logs = true;
  };
  // Gives the number of the next threadgroup to run, if there is one.
  using Queue = std::function<std::optional<uint64_t>()>;

  explicit Scheduler(uintptr_t stacks_address = 0) : stacks_(stacks_address) {}

  // The calls that a module makes, as an unchecked one needs them.
  static sim_abi::Runtime runtime();

  void run(const Dispatch& dispatch, const Services& services, const Queue& next_group);

  [[nodiscard]] const Stacks& stacks() const { return stacks_; }
  // What a thread reads to find its arguments and its place.
  [[nodiscard]] std::span<const std::byte> parameters() const {
    return std::as_bytes(std::span(&parameters_, 1));
  }

  // The rest concerns the thread that is running.
  [[nodiscard]] unsigned member() const { return static_cast<unsigned>(current_ - fibres_.data()); }
  [[nodiscard]] Place place(sim_abi::Site site = {}) const;

  // Runs `errand` on the scheduler's stack. No exception may leave a fibre's, and since a signal
  // may end a fibre anywhere, it must neither lock nor allocate.
  template <typename Errand>
  void outside(const Errand& errand) {
    errand_ = {[](const void* context) { (*static_cast<const Errand*>(context))(); }, &errand};
    leave_fibre();
  }
  [[noreturn]] void fail_here(const char* what, sim_abi::Site site = {});

  // Both are for errands, and hold a fault back in case a more telling one follows. The first lets
  // the thread end its statement. The second stops it, and lets the others reach a barrier.
  void fail_after_statement(Fault fault);
  void fail_after_others(Fault fault);
  // In a survey, for a race: it explains the reads of memory that nothing wrote.
  void drop_stopped_fault() { is_group_spoiled_ = true; }
  [[nodiscard]] const std::optional<Fault>& statement_fault() const { return statement_fault_; }

 private:
  enum class State : uint8_t { ready, at_meeting, at_barrier, stopped, finished };

  struct Fibre {
    sim_abi::Thread thread{};
    State state = State::ready;
    unsigned stack = 0;
    Context context = nullptr;  // none until it first runs
    Progress progress;
    // Of the barrier or meeting that it waits at.
    sim_abi::Site site{};
    unsigned fences = 0;
    sim_abi::Combine combine = nullptr;
    void* slot = nullptr;

    [[nodiscard]] bool waits_with(const Fibre& other) const;
  };

  struct Parameters {
    msl_abi::Grid grid;
    std::array<const void*, max_bindings> slots;
    std::array<msl_abi::Texture, max_bindings> textures;
  };

  struct Variable {
    const void* key;
    void* address;
    size_t bytes;
  };

  struct Meeting {
    std::span<Fibre> lanes;
    unsigned active = 0;  // none, once it is concluded
  };

  struct PendingErrand {
    void (*function)(const void* context) = nullptr;
    const void* context = nullptr;
  };

  friend struct RuntimeCalls;

  void fill_parameters();
  void* declare(const void* key, const std::string& name, size_t bytes, size_t element_bytes);
  void start_threadgroup(uint64_t number);
  void run_threadgroup();
  void run_simdgroup(std::span<Fibre> lanes);
  Fibre* open_meeting(std::span<Fibre> lanes);
  bool release_barrier();
  void run_errand(Fibre& fibre);
  void resume(Fibre& fibre);
  [[nodiscard]] size_t in_order(size_t turn, size_t count) const;
  [[nodiscard]] std::string name_at(const void* address) const;
  [[nodiscard]] Fault describe(const Crash& crash) const;

  // On a fibre's stack.
  void leave_fibre() { tinsmith_switch_context(&current_->context, context_); }
  void wait(State state, sim_abi::Site site);
  void conclude_meeting();
  void end_statement();

  Stacks stacks_;
  const Dispatch* dispatch_ = nullptr;
  const Services* services_ = nullptr;
  SignalTrap* trap_ = nullptr;
  Parameters parameters_{};
  std::vector<Variable> variables_;
  std::vector<Fibre> fibres_;
  std::span<Fibre> members_;  // of the threadgroup that is running
  bool backwards_ = false;
  Meeting meeting_;
  Fibre* current_ = nullptr;
  Context context_ = nullptr;
  PendingErrand errand_;
  std::optional<Fault> statement_fault_;
  std::optional<Fault> stopped_fault_;
  bool is_group_spoiled_ = false;  // in a survey, by a race or by a fault that ended a thread
};

}  // namespace tinsmith::sim
