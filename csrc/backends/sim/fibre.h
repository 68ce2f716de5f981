// Stacks that one thread can switch between, with no system call.
#pragma once

#include <cstddef>

namespace tinsmith::sim {

// A suspended flow of control: its stack pointer, under which its registers are saved.
using Context = void*;

// Suspends the caller into `from`, and goes on with `to`.
extern "C" void tinsmith_switch_context(Context* from, Context to);

class Stack {
 public:
  Stack();
  ~Stack();
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  // A context that calls `body`, which must never return.
  Context start(void (*body)());

 private:
  std::byte* memory_;
  std::byte* top_;
};

}  // namespace tinsmith::sim
