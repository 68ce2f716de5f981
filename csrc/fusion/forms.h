// Which groups a device has a kernel for, that gives the bits of the ops on their own.
#pragma once

#include "fusion/group.h"
#include "ops/reduce.h"

namespace tinsmith::fusion {

bool is_runnable(const Group& group);

// For a group that holds rows on a GPU.
std::optional<RowOrder> order_of_stages(const Group& group);

// Whether the CPU runs its stages on a few rows at a time. If not, its one reduction asks for
// values.
bool goes_row_by_row(const Group& group);

}  // namespace tinsmith::fusion
