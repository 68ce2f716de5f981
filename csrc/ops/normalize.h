// What fusion must know of the plan of a softmax or a norm. A task's operands are the output, the
// input, the weight and the bias.
#pragma once

#include "args/normalize.h"
#include "core/streams/task.h"

namespace tinsmith {

NormalizeArgs args_of_normalization(const Task& task);

// How a team of a GPU's threads holds a row, which settles the order of its sums.
struct HeldRow {
  int64_t items;
  int64_t lanes;
  int64_t threads;

  [[nodiscard]] int64_t cluster() const { return std::max<int64_t>(lanes / threads, 1); }
};

// Nothing unless each row is in whole aligned packs, and a team of the usual size can hold it.
std::optional<HeldRow> held_row_of(const Task& task);

}  // namespace tinsmith
