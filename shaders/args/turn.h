#pragma once

#include "args/index.h"

namespace tinsmith {

struct TurnStrides {
  int64_t batch;
  int64_t head;
};

struct TurnTable {
  int64_t batch;
  int64_t row;
  int64_t pair;
};

// RoPE on one token's first heads, and a `put` of some of its heads at one place of a cache.
// Features are contiguous, and no stride is negative.
struct TurnArgs {
  int64_t count;  // of pairs, in all
  Divisor pairs;  // of one head
  Divisor heads;
  int64_t turned_heads;
  int64_t first_cached;
  int64_t end_cached;
  int64_t step;     // from one pair to the next
  int64_t partner;  // from a pair's first element to its second
  TurnStrides x;
  TurnStrides out;
  TurnStrides cache;
  TurnTable cos;
  TurnTable sin;
  int64_t table_rows;
  int64_t position_stride;  // from one batch to the next
  int64_t cache_places;
  int64_t place_stride;
  IndexType position_type;  // zero bytes where there are no positions
  IndexType place_type;
};

}  // namespace tinsmith
