#pragma once

#include <functional>
#include <span>

#include "backends/sim/coverage.h"
#include "core/streams/command.h"
#include "msl/prelude/sim_abi.h"

namespace tinsmith::sim {

// What fills one slot. Threadgroup memory has only a length, and only a texture or a tensor has
// a layout. Those past the last slot are what argument buffers point to.
struct Argument {
  void* address = nullptr;
  int64_t length = 0;
  msl_abi::TextureLayout layout{};
  bool any_write_wins = false;
  Unwritten* unwritten = nullptr;
  Pointer pointer{};
  bool is_written = false;
};

enum class Races : uint8_t { ignored, reported };

// One launch of compiled code.
struct Dispatch {
  const sim_abi::Module* module;
  std::span<const Slot> slots;
  std::span<const Argument> arguments;
  Grid grid;
  int64_t threadgroup_memory_limit;
  bool is_users;  // a built-in shader may move unwritten memory about
  // GCC reports no access to a struct that a call, if it is not inlined, takes or returns.
  bool may_hide_accesses;
  bool has_other_layout;   // of cooperative tensors, than an M5's
  bool is_traced = false;  // the module reports every statement
  Reached* reached = nullptr;

  [[nodiscard]] uint64_t group_count() const {
    return uint64_t{grid.groups[0]} * grid.groups[1] * grid.groups[2];
  }
};

// Runs a kernel on copies of its arguments, and judges each of its accesses. It throws a Fault, and
// then leaves the arguments as they were. To learn its line, the launch is repeated with the module
// that `trace` gives. Calls from several threads take turns.
Counts run_checked(const Dispatch& dispatch, Races races,
                   const std::function<const sim_abi::Module&()>& trace);
// What a module that is compiled for that must be given.
const sim_abi::Runtime& checked_runtime();
const sim_abi::Sanitizer& sanitizer();

// Runs a kernel on the arguments themselves, with its threadgroups spread over the CPU's threads.
// It still throws a Fault for threads that fail to meet, and for a crash.
void run_unchecked(const Dispatch& dispatch);
const sim_abi::Runtime& unchecked_runtime();
// Of unchecked runs that have ended.
void release_idle_stacks();

}  // namespace tinsmith::sim
