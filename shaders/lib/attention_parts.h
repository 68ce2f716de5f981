// What the decode kernels share. A threadgroup takes ROWS queries of one key/value head, and one
// part of the keys. With several parts it writes [batch][head][query][part] records for
// attention_partials: the weighted sum of the values, the largest score, and the sum of the
// weights.
#pragma once

#include "lib/attention.h"
#include "lib/team.h"

template <typename I>
struct DecodeBlock {
  I batch;
  I kv_head;
  I part;
  I first_row;
  I rows;  // of the whole key/value head
};

template <int ROWS, typename I>
inline DecodeBlock<I> decode_block(constant AttentionArgs& args, I group) {
  const I first_row = peel(group, args.row_blocks) * ROWS;
  const I part = peel(group, args.parts);
  const I kv_head = peel(group, args.by_kv_heads);
  return {group, kv_head, part, first_row, I(args.group_size) * I(args.queries)};
}

template <typename I>
struct Query {
  I head;
  I token;
};

// A row past the end repeats the last one.
template <typename I>
inline Query<I> query_at(constant AttentionArgs& args, DecodeBlock<I> block, uint row) {
  I head = lesser(block.first_row + I(row), block.rows - 1);
  const I token = peel(head, args.by_queries);
  return {block.kv_head * I(args.group_size) + head, token};
}

// A part's keys, and how one query sees them.
template <typename I>
struct KeyRange {
  I begin;
  I end;
  I seen;
  I mask_row;
};

// Parts are a multiple of STEP keys long.
template <int STEP, typename I>
inline KeyRange<I> keys_of_part(constant AttentionArgs& args, DecodeBlock<I> block, Query<I> query,
                                I in_use) {
  const I length = ceil_div(quotient(in_use + I(args.parts.value) - 1, args.parts), I(STEP)) * STEP;
  const I end = lesser((block.part + 1) * length, in_use);
  return {block.part * length, end, lesser(keys_seen(args, in_use, query.token), end),
          token_offset(args.mask, block.batch, query.head, query.token)};
}

// Turns a thread's products into scores. Product n is with the key at `keys[n]`.
template <typename T, int N, typename I>
inline void to_scores(thread float (&products)[N], thread const I (&keys)[N], KeyRange<I> range,
                      device const uint8_t* mask, constant AttentionArgs& args) {
#pragma unroll
  for (int n = 0; n < N; ++n)
    products[n] = keys[n] < range.seen ? products[n] * args.scale : -INFINITY;
  if (args.mask_kind == mask_none) return;
#pragma unroll
  for (int n = 0; n < N; ++n) {
    if (keys[n] < range.seen)
      products[n] = with_mask<T>(products[n], mask, args, range.mask_row, keys[n]);
  }
}

template <typename I>
inline I record_offset(constant AttentionArgs& args, I row, I part) {
  return (row * I(args.parts.value) + part) * (I(args.value_size) + 2);
}

// What each SIMD-group has found for each row. Weights are relative to its largest score.
template <int SIMDS, int ROWS, int SIZE>
struct SimdResults {
  float largest[SIMDS][ROWS];
  float weights[SIMDS][ROWS];
  float sums[SIMDS][ROWS][SIZE + 1];  // padded, against bank conflicts
};

// Every thread must make the call, once it has filled its share of `results`.
template <int SIMDS, int ROWS, int SIZE, typename T, typename I>
inline void write_rows(device T* out, device float* partials, constant AttentionArgs& args,
                       DecodeBlock<I> block,
                       threadgroup const SimdResults<SIMDS, ROWS, SIZE>& results, uint member) {
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint element = member; element < ROWS * SIZE; element += SIMDS * simd_width) {
    const uint row = element / SIZE;
    const I feature = I(element % SIZE);
    if (block.first_row + I(row) >= block.rows || feature >= I(args.value_size)) continue;
    float largest = -FLT_MAX;
    float weight = 0.0f;
    float sum = 0.0f;
#pragma unroll
    for (int simd = 0; simd < SIMDS; ++simd) largest = fmax(largest, results.largest[simd][row]);
#pragma unroll
    for (int simd = 0; simd < SIMDS; ++simd) {
      const float fade = exp_nonpositive(results.largest[simd][row] - largest);
      weight += results.weights[simd][row] * fade;
      sum += results.sums[simd][row][feature] * fade;
    }
    if (args.parts.value == 1) {
      const Query<I> query = query_at(args, block, row);
      const I token = token_offset(args.out, block.batch, query.head, query.token);
      out[token + feature * I(args.out.feature)] = T(weighted_mean(sum, weight));
      continue;
    }
    const I first_row =
        (block.batch * I(args.kv_heads) + block.kv_head) * block.rows + block.first_row;
    device float* record = partials + record_offset(args, first_row + I(row), block.part);
    record[feature] = sum;
    if (feature > 0) continue;
    record[args.value_size] = largest;
    record[args.value_size + 1] = weight;
  }
}
