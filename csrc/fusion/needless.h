// Work that a replay can do without.
#pragma once

#include "fusion/group.h"
#include "fusion/memories.h"

namespace tinsmith::fusion {

// Drops the stores that nothing reads, and the groups that are then left with no effect. A check of
// indices is an effect.
void drop_unread(std::vector<Group>& groups, const Memories& memories);
void drop_unread(std::vector<Task>& tasks, const Memories& memories);

// Drops each copy to or from an intermediate that can be the other side's memory, where all its
// users would get the same plans.
void drop_copies(std::vector<Task>& tasks, const Memories& memories);

}  // namespace tinsmith::fusion
