#pragma once

#include "fusion/group.h"
#include "fusion/memories.h"

namespace tinsmith::fusion {

// Groups that do what the tasks do, in an order in which they can run, as long as no memory from
// outside that is written overlaps other such memory. They point into `tasks`.
std::vector<Group> schedule(std::span<const Task> tasks, const Memories& memories);

}  // namespace tinsmith::fusion
