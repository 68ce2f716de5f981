#pragma once

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <optional>

namespace tinsmith::sim {

struct Crash {
  int signal;
  const void* address;
};

// While one lives, its thread survives a crash in a kernel, and notices Ctrl-C. All other signals
// go on to the handlers that were there, which are put back once no trap is left.
class SignalTrap {
 public:
  SignalTrap();
  ~SignalTrap();

  // A signal that comes while the trap is armed leaves `body` at once, and runs no destructor.
  template <typename Body>
  std::optional<Crash> run(const Body& body) {
    if (sigsetjmp(escape_, 1) == 0) {
      body();
      return std::nullopt;
    }
    raise_if_interrupted();
    return crash_;
  }

  void set_armed(bool armed) { is_armed_.store(armed, std::memory_order_relaxed); }
  [[nodiscard]] bool is_interrupted() const { return is_interrupted_; }
  void raise_if_interrupted() const {
    if (is_interrupted_) raise_interruption();
  }

 private:
  static void handle(int signal, siginfo_t* information, void* context);
  [[noreturn]] static void raise_interruption();

  sigjmp_buf escape_{};
  Crash crash_{};
  std::atomic<bool> is_armed_ = false;
  std::atomic<bool> is_interrupted_ = false;
  bool has_own_stack_ = false;
};

}  // namespace tinsmith::sim
