// A kernel's parameters.
#pragma once

#include "core/streams/command.h"
#include "msl/declarations.h"

namespace tinsmith::msl {

// As Metal has them, in the order of SlotKind.
inline constexpr std::array slot_attributes = {"buffer", "texture", "sampler", "threadgroup"};
inline constexpr std::array<int64_t, 4> slot_counts = {31, 128, 16, 31};

struct Parameter {
  Range tokens;
  size_t order;  // among all of the kernel's

  // The attribute that asks for a thread's place; if it is empty, the host fills `slot`.
  std::string position;
  Slot slot;
  // By a function constant; which is undecided as long as the constant has no value.
  bool is_switched_off = false;
  bool is_undecided = false;
};

// Those with slots come first, in the order of kinds and indices.
std::vector<Parameter> parameters_of(const Unit& unit, const Declaration& kernel);

// Refuses two in one slot.
std::vector<Slot> slots_of(const Syntax& syntax, const std::vector<Parameter>& parameters);

bool is_position_attribute(const Token& token);

}  // namespace tinsmith::msl
