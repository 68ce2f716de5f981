// The ways in which one group takes on another's work. Each gives nothing if no kernel could run
// the outcome. Whether the order of the groups allows it is the schedule's business.
#pragma once

#include "fusion/group.h"

namespace tinsmith::fusion {

// `is_needed` says whether anything else will read what a store writes.
std::optional<Group> merged(const Group& first, const Group& second,
                            const std::function<bool(const Node&)>& is_needed);

// The part of `producer` that one of its stores needs, if that is only a chain.
std::optional<Group> chain_behind(const Group& producer, const Node& store);

// `consumer`, computing what it would load through one of its nodes from what `chain` stores.
std::optional<Group> with_inlined(const Group& consumer, int load, const Group& chain);

// A product, computing its one row from the input of the norm that gave it.
std::optional<Group> with_norm(const Group& product, const Task& norm);

}  // namespace tinsmith::fusion
