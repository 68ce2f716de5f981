#pragma once

#include "args/index.h"
#include "args/walk.h"

namespace tinsmith {

// A thread turns several heads with one read of the tables.
enum : int32_t { rope_heads_per_thread = 4, rope_heads_per_gpu_thread = 2 };

enum : int32_t { rope_out, rope_x, rope_cos, rope_sin, rope_positions, rope_head, rope_operands };

struct RopeStrides {
  int64_t out;
  int64_t x;
};

struct TableStrides {
  int64_t row;
  int64_t pair;
};

struct RopeArgs {
  Walk<rope_operands, 3> walk;  // batches, tokens, and blocks of heads
  Divisor chunks_per_head;
  int64_t heads;
  int64_t pairs;
  int64_t table_rows;
  RopeStrides head_strides;
  RopeStrides pair_strides;     // from one pair to the next
  RopeStrides partner_strides;  // from a pair's first element to its second
  TableStrides cos_strides;
  TableStrides sin_strides;
  IndexType position_type;  // zero bytes where there are no positions
};

}  // namespace tinsmith
