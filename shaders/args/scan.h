#pragma once

#include "args/walk.h"

namespace tinsmith {

// The elements that a thread takes at a time: along a row, by the size of a result, and down a
// column.
constexpr int32_t scan_width(int64_t itemsize) { return itemsize == 2 ? 16 : 8; }
enum : int32_t { scan_depth = 16 };

struct ScanArgs {
  Walk<2> lines;  // output, input
  int64_t length;
  int64_t out_stride;
  int64_t in_stride;
  // Few lines are cut into parts. A first launch then leaves each part's total, [part][line].
  int64_t parts;
  int64_t part_length;
  uint32_t lanes;  // threads that share a part
  uint32_t in_packed;
  uint32_t out_packed;
};

}  // namespace tinsmith
