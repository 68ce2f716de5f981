#pragma once

#include "args/walk.h"

namespace tinsmith {

enum : int32_t { makes_range, makes_uniform, makes_normal, makes_integers, makes_wide_integers };

enum : int32_t { blocks_per_thread = 8 };

// The result is contiguous. Each block of four random words gives the next few of its elements.
struct GenerateArgs {
  int64_t count;
  uint64_t start;  // of a range, or the lowest integer
  uint64_t step;   // of a range, or the highest integer less the lowest
  float offset;
  float scale;
  float lowest;  // of the uniform values that the dtype has
  float highest;
  int32_t kind;
};

constexpr int32_t elements_of_block(int32_t kind, int64_t itemsize) {
  if (kind == makes_uniform && itemsize == 2) return 8;
  return kind == makes_wide_integers ? 1 : kind == makes_integers ? 2 : 4;
}

}  // namespace tinsmith
