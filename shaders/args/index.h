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

struct IndexUse {
  int64_t argument;         // among the op's index tensors
  int64_t aligned_queries;  // for the kv_length of a causal attention that has no q_length
};

// Such a batch almost surely has queries of padding on the right, and each real one would see too
// few keys.
constexpr bool needs_q_length(int64_t kv_length, int64_t queries) {
  return kv_length > 0 && kv_length < queries;
}

struct IndexCheckArgs {
  Walk<1> walk;
  int64_t lowest;
  int64_t highest;
  int64_t op;
  IndexUse use;
};

}  // namespace tinsmith
