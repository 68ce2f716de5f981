#pragma once

#include "args/walk.h"

namespace tinsmith {

// More values than this to a thread would spill from the registers of a full threadgroup.
enum : int32_t { max_floats_per_thread = 32 };

enum : int32_t { row_stats_bytes = 20 };

// With channels last: how many channels and pixels a thread loads at a time, and how many threads
// lie side by side.
enum : int32_t { channel_width = 4, channel_items = 8, channel_packs = 16 };

// group_norm's weight and bias go by channel. Element i of row r is in channel
// r % kinds * in_row + i / length.
struct RowChannels {
  Divisor kinds;
  Divisor length;  // zero for the other ops
  int64_t in_row;
  int64_t siblings;  // so many neighbouring rows are measured as one
};

struct NormalizeArgs {
  Walk<2> rows;  // output, input
  int64_t length;
  int64_t out_stride;
  int64_t in_stride;
  int64_t slices;  // rows that registers can't hold are cut into slices
  int64_t slice_length;
  // If not zero, the weight and bias have copies this far apart. Copy i is aligned at element i.
  int64_t affine_pitch;
  RowChannels channels;
  float eps;       // a normal value, unless it was given as 0
  float root_eps;  // which float32 holds where it can't hold eps
  uint32_t has_weight;
  uint32_t has_bias;
  uint32_t lanes;  // threads that share a slice
  uint32_t phase;  // elements from a 16-byte boundary to the input's binding
  uint32_t zero;   // which the compiler can't know
};

}  // namespace tinsmith
