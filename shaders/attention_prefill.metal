// Attention for many queries, on SIMD-group matrices, with a running softmax.
// A threadgroup takes one head's block of queries, eight to a SIMD-group, and goes through the keys
// KEYS at a time. Both head sizes are at most SIZE, a multiple of 8.
// The host computes this kernel's threadgroup memory too, to choose KEYS and THREADS.

#include "args/attention.h"
#include "lib/attention.h"
#include "lib/team.h"
#include "lib/tile.h"

using Block = simdgroup_matrix<float, 8, 8>;

// Each row of `factors` is constant. A lane holds two elements of a matrix, at places that are
// the same for every matrix of one type.
inline void scale_rows(thread Block& block, thread Block& factors) {
  block.thread_elements()[0] *= factors.thread_elements()[0];
  block.thread_elements()[1] *= factors.thread_elements()[1];
}

template <typename T, int SIZE, int KEYS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_prefill(
    device T* out [[buffer(0)]], device const T* q [[buffer(1)]], device const T* k [[buffer(2)]],
    device const T* v [[buffer(3)]], device const uint8_t* mask [[buffer(4)]],
    device const uint8_t* lengths [[buffer(5)]], device atomic_uint* fault [[buffer(6)]],
    constant AttentionArgs& args [[buffer(7)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  constexpr int simds = THREADS / simd_width;
  constexpr int block_queries = 8 * simds;
  constexpr int width = pack_bytes / sizeof(T);
  constexpr int pitch = SIZE + attention_tile_padding / sizeof(T);
  constexpr int score_pitch = KEYS + attention_tile_padding / sizeof(float);
  constexpr int weight_pitch = KEYS + attention_tile_padding / sizeof(T);
  // A 16-bit weight is split in two terms, which together keep float32's accuracy, nearly.
  constexpr int terms = sizeof(T) == 2 ? 2 : 1;
  threadgroup Pack<T, width> query_memory[block_queries * pitch / width];
  threadgroup Pack<T, width> shared_memory[KEYS * pitch / width];  // the keys, then the values
  threadgroup float scores[simds][8][score_pitch];
  threadgroup T weights[simds][terms][8][weight_pitch];
  threadgroup float factors[simds][8][8];
  threadgroup T* query_tile = reinterpret_cast<threadgroup T*>(query_memory);
  threadgroup T* shared_tile = reinterpret_cast<threadgroup T*>(shared_memory);

  // The last queries come first: under a causal mask they take longest.
  const I queries = I(args.queries);
  const I blocks = ceil_div(queries, I(block_queries));
  I batch = flat_group<I>(group, groups);
  const I first_query = (blocks - 1 - peel(batch, blocks)) * block_queries;
  const I head = peel(batch, I(args.kv_heads) * I(args.group_size));
  if (batch >= I(args.batches)) return;
  const I kv_head = head / I(args.group_size);
  const uint member = simd * simd_width + lane;
  const bool packed = args.packed != 0;

  // Between the products, four lanes share a query.
  const uint row = lane / 4;
  const uint quarter = lane % 4;
  const I query = lesser(first_query + I(8 * simd + row), queries - 1);
  const I in_use = keys_in_use(lengths, args, batch, fault);
  const I seen = keys_seen(args, in_use, query);
  const I end = keys_seen(args, in_use, lesser(first_query + block_queries, queries) - 1);
  const I mask_row = token_offset(args.mask, batch, head, query);

  TileShare<T, block_queries, SIZE, THREADS> query_share;
  query_share.fetch(q + token_offset(args.q, batch, head, first_query), I(args.q.token),
                    I(args.q.feature), queries - first_query, I(args.key_size), packed, member);
  query_share.stash(query_tile, pitch, member);

  Block sums[SIZE / 8];
#pragma unroll
  for (int j = 0; j < SIZE / 8; ++j) sums[j] = make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
  float largest = -FLT_MAX;
  float total = 0.0f;

  for (I first_key = 0; first_key < end; first_key += KEYS) {
    TileShare<T, KEYS, SIZE, THREADS> share;
    share.fetch(k + token_offset(args.k, batch, kv_head, first_key), I(args.k.token),
                I(args.k.feature), end - first_key, I(args.key_size), packed, member);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    share.stash(shared_tile, pitch, member);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    share.fetch(v + token_offset(args.v, batch, kv_head, first_key), I(args.v.token),
                I(args.v.feature), end - first_key, I(args.value_size), packed, member);

    Block products[KEYS / 8];
#pragma unroll
    for (int j = 0; j < KEYS / 8; ++j)
      products[j] = make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
#pragma unroll 1
    for (int feature = 0; feature < SIZE; feature += 8) {
      simdgroup_matrix<T, 8, 8> query_block;
      simdgroup_load(query_block, query_tile + 8 * simd * pitch + feature, pitch);
#pragma unroll
      for (int j = 0; j < KEYS / 8; ++j) {
        simdgroup_matrix<T, 8, 8> key_block;
        simdgroup_load(key_block, shared_tile + 8 * j * pitch + feature, pitch, ulong2(0, 0), true);
        simdgroup_multiply_accumulate(products[j], query_block, key_block, products[j]);
      }
    }
#pragma unroll
    for (int j = 0; j < KEYS / 8; ++j) {
      simdgroup_store(products[j], &scores[simd][0][8 * j], score_pitch);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    share.stash(shared_tile, pitch, member);

    float mine[KEYS / 4];
    float top = largest;
#pragma unroll
    for (int i = 0; i < KEYS / 4; ++i) {
      mine[i] = masked_score<T>(scores[simd][row][4 * i + quarter], mask, args, mask_row,
                                first_key + I(4 * i + quarter), seen);
      top = fmax(top, mine[i]);
    }
    top = merge_lanes<Larger>(top, 4);
    const float fade = exp_nonpositive(largest - top);
    largest = top;
    total *= fade;
    factors[simd][row][2 * quarter] = fade;
    factors[simd][row][2 * quarter + 1] = fade;
#pragma unroll
    for (int i = 0; i < KEYS / 4; ++i) {
      float weight = exp_nonpositive(mine[i] - top) * weight_boost<T>();
      total += weight;
#pragma unroll
      for (int term = 0; term < terms; ++term) {
        const T rounded = T(weight);
        weights[simd][term][row][4 * i + quarter] = rounded;
        weight -= float(rounded);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);

    Block fades;
    simdgroup_load(fades, &factors[simd][0][0], 8);
#pragma unroll
    for (int j = 0; j < SIZE / 8; ++j) scale_rows(sums[j], fades);
#pragma unroll 1
    for (int key = 0; key < KEYS; key += 8) {
      simdgroup_matrix<T, 8, 8> weight_blocks[terms];
#pragma unroll
      for (int term = 0; term < terms; ++term) {
        simdgroup_load(weight_blocks[term], &weights[simd][term][0][key], weight_pitch);
      }
#pragma unroll
      for (int j = 0; j < SIZE / 8; ++j) {
        simdgroup_matrix<T, 8, 8> value_block;
        simdgroup_load(value_block, shared_tile + key * pitch + 8 * j, pitch);
#pragma unroll
        for (int term = 0; term < terms; ++term) {
          simdgroup_multiply_accumulate(sums[j], weight_blocks[term], value_block, sums[j]);
        }
      }
    }
  }

  total = merge_lanes<Plus>(total, 4);
  const bool live = first_query + I(8 * simd + row) < queries;
  const I token = token_offset(args.out, batch, head, query);
#pragma unroll
  for (int j = 0; j < SIZE / 8; ++j) {
    simdgroup_barrier(mem_flags::mem_threadgroup);
    simdgroup_store(sums[j], &factors[simd][0][0], 8);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = 2 * quarter; i < 2 * quarter + 2; ++i) {
      const I feature = I(8 * j + i);
      if (live && feature < I(args.value_size)) {
        out[token + feature * I(args.out.feature)] = T(weighted_mean(factors[simd][row][i], total));
      }
    }
  }
}
