#pragma once

#include "args/walk.h"

namespace tinsmith {

enum : int32_t { short_rows_per_team = 4 };

struct ReduceArgs {
  Walk<2> kept;     // input, output
  Walk<2> reduced;  // input, the position that an arg-reduction reports
  // The innermost axis that threads read along, in chunks of one vector load.
  Divisor chunks_per_run;
  int64_t chunks;
  // Each output's work is cut into parts, which a second launch merges.
  int64_t parts;
  int64_t part_length;
  uint32_t lanes;   // threads that share a part
  uint32_t packed;  // whole chunks are contiguous and aligned
  uint32_t phase;   // elements from a 16-byte boundary to the input's binding
};

}  // namespace tinsmith
