// Which call of which op a command belongs to. It is tracked only for captures and profiles.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace tinsmith {

// The captures and profiles under way on all threads. With none, a call looks at nothing else.
extern std::atomic<int> observer_count;

inline bool is_observed() { return observer_count.load(std::memory_order_relaxed) != 0; }

struct OpCall {
  std::string op = "copy";  // all that runs outside an op is a copy, a cast or a fill
  uint64_t serial = 0;      // counts the thread's calls
};

// The call that this thread is in; or else a new one, for a command on its own.
OpCall current_op_call();

class OpScope {
 public:
  explicit OpScope(const char* op) : entered_(is_observed() && enter(op)) {}
  ~OpScope() {
    if (entered_) leave();
  }
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;

 private:
  // An op inside another is part of it.
  static bool enter(const char* op);
  static void leave();

  bool entered_;
};

}  // namespace tinsmith
