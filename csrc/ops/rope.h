#pragma once

namespace tinsmith {

// Of a task, whose operands are the output, x, the two tables and the positions.
struct RopeOptions {
  int token_axis;
  bool interleaved;
};

}  // namespace tinsmith
