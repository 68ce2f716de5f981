#pragma once

#include <span>

#include "core/streams/command.h"
#include "msl/prelude/sim_abi.h"

namespace tinsmith::sim {

// What fills one slot. Threadgroup memory has only a length, and only a texture has a layout.
struct Argument {
  void* address = nullptr;
  int64_t length = 0;
  msl_abi::TextureLayout layout{};
  bool any_write_wins = false;
};

enum class Races : uint8_t { ignored, reported };

// One launch of compiled code.
struct Dispatch {
  const sim_abi::Module* module;
  std::span<const Slot> slots;
  std::span<const Argument> arguments;
  Grid grid;
  int64_t threadgroup_memory_limit;
  bool is_traced = false;  // the module reports every statement

  [[nodiscard]] uint64_t group_count() const {
    return uint64_t{grid.groups[0]} * grid.groups[1] * grid.groups[2];
  }
};

}  // namespace tinsmith::sim
