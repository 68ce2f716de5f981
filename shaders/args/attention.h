#pragma once

#include "args/index.h"
#include "args/walk.h"

namespace tinsmith {

enum : int32_t { mask_none, mask_boolean, mask_like_inputs, mask_float32 };

// Tiles in threadgroup memory are padded by this many bytes a row, against bank conflicts.
enum : int32_t { attention_tile_padding = 16 };

enum : int32_t { attention_partial_lanes = 4 };

struct HeadStrides {
  int64_t origin;
  int64_t batch;
  int64_t head;
  int64_t token;
  int64_t feature;  // for the mask: key
};

struct AttentionArgs {
  HeadStrides out;
  HeadStrides q;
  HeadStrides k;
  HeadStrides v;
  HeadStrides mask;
  int64_t batches;
  int64_t kv_heads;
  int64_t group_size;  // query heads to a key/value head
  int64_t queries;
  int64_t keys;
  int64_t key_size;
  int64_t value_size;
  int64_t length_origin;
  int64_t length_stride;
  IndexType length_type;  // zero bytes where there is no kv_length
  Divisor parts;          // decode cuts the keys into parts, which a second launch merges
  Divisor by_queries;
  Divisor by_kv_heads;
  Divisor row_blocks;  // decode's threadgroups to one part of a key/value head
  float scale;
  uint32_t causal;
  uint32_t mask_kind;
  uint32_t packed;  // q, k and v all take aligned vector loads
};

}  // namespace tinsmith
