// RoPE on one token, with the product that feeds it, the `put` that follows it, or both.
#pragma once

#include "args/turn.h"
#include "fusion/group.h"

namespace tinsmith::fusion {

struct Turn {
  TurnArgs args;
  Tensor x;  // with the heads that are only put
};

// Nothing if the group's tasks don't fit together so.
std::optional<Turn> plan_turn(const Group& group);

// The bindings from the turned heads to the arguments, which must outlive them.
std::array<Binding, 9> turn_bindings(const Group& group, const TurnArgs& args);

}  // namespace tinsmith::fusion
