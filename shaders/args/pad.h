#pragma once

#include "args/walk.h"

namespace tinsmith {

enum : int32_t { pads_constant, pads_edge, pads_reflect };

struct PadAxis {
  Divisor size;    // in the result, which is contiguous
  Divisor period;  // of a reflection
  int64_t before;
  int64_t length;  // in the input
  int64_t stride;
};

struct PadArgs {
  int64_t count;
  int64_t rank;
  int64_t origin;
  uint64_t constant_bits;
  int64_t mode;
  PadAxis axes[max_rank];  // innermost first
};

}  // namespace tinsmith
