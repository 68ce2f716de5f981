#pragma once

#include "args/index.h"
#include "args/walk.h"

namespace tinsmith {

enum : int32_t { mask_none, mask_boolean, mask_like_inputs, mask_float32 };

// What a mask does to a block of queries and keys.
enum : int32_t { block_hidden, block_clear, block_mixed };

// The options that cost a tiled kernel something, and so are known when it is compiled.
// From `with_pages` up is the size of a page.
enum : int32_t { with_softcap = 1, with_window = 2, with_pages = 4 };

enum : int32_t { attention_partial_lanes = 4, max_attention_parts = 64 };

struct HeadStrides {
  int64_t origin;
  int64_t batch;
  int64_t head;
  int64_t token;
  int64_t feature;  // for the mask: key
};

// One number for each batch.
struct Lengths {
  int64_t origin;
  int64_t stride;
  IndexType type;  // zero bytes where there are none
};

// The rows of a key/value head are the queries of all the heads that share it, token by token.
struct AttentionArgs {
  HeadStrides out;
  HeadStrides q;
  HeadStrides k;
  HeadStrides v;
  HeadStrides mask;
  HeadStrides summary;  // of the mask, by key/value head, block of rows and block of keys
  int64_t batches;
  int64_t queries;
  int64_t keys;
  int64_t key_size;
  int64_t value_size;
  Lengths kv_length;
  Lengths q_length;
  Divisor kv_heads;
  Divisor group_size;  // query heads to a key/value head
  Divisor row_blocks;  // threadgroups to one part of a key/value head
  Divisor parts;       // of the keys, which a second launch merges
  Divisor together;    // key/value heads whose blocks of rows take turns
  // These two are set only for that second launch.
  Divisor by_queries;
  Divisor by_value_size;
  // If not zero, `batch` of the keys and values counts pages, and a contiguous int32 table has a
  // row of them for each sequence.
  Divisor page_size;
  int64_t pages;
  int64_t table_width;
  // If not zero, there is one batch of queries, with so many sequences end to end. Their starts are
  // contiguous int32. The queries after the last are one more, which has no keys.
  int64_t sequences;
  int64_t window;  // zero for none
  float softcap;   // likewise
  float softcap_inverse;
  uint32_t has_sinks;
  uint32_t has_lse;
  float scale;
  uint32_t causal;
  uint32_t mask_kind;
  uint32_t out_packed;  // its heads are contiguous, in whole aligned packs
};

// A part's record is its means, padded to whole pairs, then its largest score and its weight.
constexpr int64_t record_floats(int64_t value_size) { return (value_size + 1) / 2 * 2 + 2; }

// The blocks that a mask's summary has.
struct SummaryArgs {
  int64_t batches;
  int64_t kv_heads;
  int64_t row_blocks;
  int64_t key_blocks;
  int64_t rows;  // of one block
  int64_t keys;
};

}  // namespace tinsmith
