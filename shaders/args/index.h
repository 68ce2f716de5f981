#pragma once

#include "args/walk.h"

namespace tinsmith {

// Index tensors of every integer dtype share one pipeline.
struct IndexType {
  uint32_t bytes;
  uint32_t is_signed;
};

// Operands of the walk. `plain` is take's output or put's source, `indexed` the tensor that the
// indices point into, and `ordinal` numbers the indices.
enum : int32_t { operand_plain, operand_indexed, operand_indices, operand_ordinal };

struct IndexArgs {
  Walk<4> walk;
  int64_t axis_size;
  int64_t axis_stride;
  IndexType index_type;
  int64_t has_claims;
};

struct IndexCheckArgs {
  Walk<1> walk;
  int64_t lowest;
  int64_t highest;
  int64_t op;
};

}  // namespace tinsmith
