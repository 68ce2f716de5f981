// Attention for few queries, bound by reading the keys and values once.
// Teams of LANES threads take KEYS keys at a time, with CHUNKS * W of a key's features to a thread.

#include "args/attention.h"
#include "lib/attention.h"
#include "lib/head_start.h"
#include "lib/occupancy.h"
#include "lib/pack.h"
#include "lib/team.h"

// PACKED promises that heads are contiguous, aligned, and a multiple of W long.
template <typename T, int W, int CHUNKS, int LANES, bool PACKED>
struct Features {
  Fetched<T, W> chunks[CHUNKS];

  // Zeros fill the lanes past the head's end.
  template <typename I>
  void load(device const T* source, I token, I stride, I size, uint lane) thread {
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS; ++chunk) {
      const I feature = I((chunk * LANES + lane % LANES) * W);
      chunks[chunk] = {};
      if (feature >= size) continue;
      chunks[chunk] = PACKED ? fetch<W>(source + (token + feature))
                             : fetch_chunk<W>(source + (token + feature * stride), stride,
                                              size - feature, false);
    }
  }

  // Those lanes may repeat features, which is quicker. A query's zeros cancel them in a product.
  template <typename I>
  void load_loosely(device const T* source, I token, I stride, I size, uint lane) thread {
    if (!PACKED) return load(source, token, stride, size, lane);
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS; ++chunk) {
      const I feature = lesser(I((chunk * LANES + lane % LANES) * W), size - W);
      chunks[chunk] = fetch<W>(source + feature + token);
    }
  }

  float at(int i) const thread { return float(chunks[i / W].at(i % W)); }
};

// Turns a thread's products into scores. Product n is with the key at `keys[n]`.
template <typename T, bool PLAIN, int N, typename I>
inline void to_scores(thread float (&products)[N], thread const I (&keys)[N], I first_seen, I seen,
                      device const uint8_t* mask, I in_mask, constant AttentionArgs& args) {
#pragma unroll
  for (int n = 0; n < N; ++n) products[n] *= args.scale;
  if (!PLAIN && args.softcap != 0.0f) {
#pragma unroll
    for (int n = 0; n < N; ++n) products[n] = capped(products[n], args);
  }
#pragma unroll
  for (int n = 0; n < N; ++n) {
    if (keys[n] >= seen || (!PLAIN && keys[n] < first_seen)) products[n] = -INFINITY;
  }
  if (PLAIN || args.mask_kind == mask_none) return;
#pragma unroll
  for (int n = 0; n < N; ++n) {
    if (keys[n] < seen)
      products[n] += mask_term<T>(mask, args.mask_kind, in_mask + keys[n] * I(args.mask.feature));
  }
}

// What each SIMD-group has found for each row. Weights are relative to its largest score.
template <int SIMDS, int ROWS, int SIZE>
struct SimdResults {
  float largest[SIMDS][ROWS];
  float weights[SIMDS][ROWS];
  float sums[SIMDS][ROWS][SIZE + 1];  // padded, against bank conflicts
};

// One SIMD-group merges them for a row.
template <int SIMDS, int ROWS, int SIZE, typename T, typename I>
inline void write_row(Tensors<T> tensors, thread const Block<I>& block,
                      threadgroup const SimdResults<SIMDS, ROWS, SIZE>& results, uint row,
                      uint lane) {
  constexpr int held = (SIZE + simd_width - 1) / simd_width;
  float largest = -FLT_MAX;
#pragma unroll
  for (int simd = 0; simd < SIMDS; ++simd) largest = fmax(largest, results.largest[simd][row]);
  float weight = 0.0f;
  float sums[held] = {};
#pragma unroll
  for (int simd = 0; simd < SIMDS; ++simd) {
    const float fade = exp_nonpositive(results.largest[simd][row] - largest);
    weight += results.weights[simd][row] * fade;
#pragma unroll
    for (int i = 0; i < held; ++i)
      sums[i] += results.sums[simd][row][(i * simd_width + lane) % SIZE] * fade;
  }
  float all = weight;
#pragma unroll
  for (int i = 0; i < held; ++i) all += sums[i];
  if (simd_any(!isfinite(all))) return redo_with_care(tensors, block, I(row), lane);
  if (lane == 0) write_weights(tensors, block, I(row), largest, weight);
  const float share = share_for(tensors, block, I(row), largest, weight);
#pragma unroll
  for (int i = 0; i < held; ++i)
    write_mean(tensors, block, I(row), I(i * simd_width + lane), sums[i] * share);
}

// From a thread's share of each row's product, the whole product of the thread's own row.
template <int LANES, int ROWS>
inline float add_own_row(thread float (&shares)[ROWS]) {
#pragma unroll
  for (int reach = ROWS / 2; reach > 0; reach /= 2) {
#pragma unroll
    for (int r = 0; r < reach; ++r) shares[r] += exchange(shares[r + reach], ushort(reach));
  }
#pragma unroll
  for (int reach = ROWS; reach < LANES; reach *= 2) shares[0] += exchange(shares[0], ushort(reach));
  return shares[0];
}

// Adds the value that each team of a SIMD-group has at one place.
template <int LANES>
inline float add_teams(float value) {
#pragma unroll
  for (int other = LANES; other < simd_width; other *= 2) value += exchange(value, ushort(other));
  return value;
}

// What the neighbour that owns the row in a thread's slot has.
inline float of_slot(float value, int slot) {
  return slot == 0 ? value : exchange(value, ushort(slot));
}

// A thread owns row `lane % ROWS`, whose scores only it and its like work out, and it keeps row
// `slot ^ own` in each slot. That way rows pass between threads with no selects.
// PLAIN promises no mask, cap, window or q_starts: a small call feels even the jumps over them.
// One that needs few registers is told to use 128, or the compiler would put its loads off.
template <typename T, int W, int CHUNKS, int LANES, int ROWS, int KEYS, bool PLAIN, bool PAGED,
          bool PACKED, typename I, int THREADS>
TINSMITH_GROUPS_PER_CORE(PACKED && sizeof(I) == 4 && ROWS * CHUNKS * W <= 16 ? 512 / THREADS : 0)
TINSMITH_WAITS_ITSELF [[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_decode(
    device T* out [[buffer(0)]], device const T* q [[buffer(1)]], device const T* k [[buffer(2)]],
    device const T* v [[buffer(3)]], device const uint8_t* mask [[buffer(4)]],
    device const uint8_t* kv_length [[buffer(5)]], device const uint8_t* q_length [[buffer(6)]],
    device float* partials [[buffer(7)]], device atomic_uint* fault [[buffer(8)]],
    device const int* table [[buffer(9)]], device const int* q_starts [[buffer(10)]],
    device const float* sinks [[buffer(11)]], device float* lse [[buffer(12)]],
    constant AttentionArgs& args [[buffer(13)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Held = Features<T, W, CHUNKS, LANES, PACKED>;
  constexpr int held = CHUNKS * W;
  constexpr int teams = THREADS / LANES;
  constexpr int simds = THREADS / simd_width;
  threadgroup SimdResults<simds, ROWS, LANES * held> results;

  const uint member = simd * simd_width + lane;
  const uint own = lane % ROWS;
  Block<I> block = Block<I>::numbered(args, flat_group<I>(group, groups), ROWS);
  // Until the lengths can be read, only the first part knows where its keys start.
  const I feature = I(lane % LANES * W);
  if (PACKED && !PAGED && (args.window | args.sequences) == 0 && !block.is_spare() &&
      block.part == 0 && feature < I(args.key_size)) {
    const I end = lesser(I(args.keys), I(2 * KEYS * teams));
    for (I key = I(member / LANES); key < end; key += teams) {
      prefetch(k + (block.key_offset(args.k, key, false) + feature));
      if (feature < I(args.value_size))
        prefetch(v + (block.key_offset(args.v, key, false) + feature));
    }
  }
  wait_for_earlier_launches();
  if (!PLAIN) block.find_sequence(q_starts, fault, ROWS, lane);
  if (block.is_spare()) return;
  Held queries[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    queries[r].load(q, block.offset(args.q, block.query(I(r ^ own))), I(args.q.feature),
                    I(args.key_size), lane);
  }
  block.find_keys(kv_length, q_length, fault, teams);
  if (PAGED) block.find_pages(table, fault, member, THREADS);
  const I first_seen = block.first_seen_by(block.query(I(own)));
  const I seen = block.seen_by(block.query(I(own)));
  const I in_mask = block.offset(args.mask, block.query(I(own)));

  float sums[ROWS][held] = {};
  float largest = -FLT_MAX;
  float weight = 0.0f;
  for (I start = block.begin; start < block.end; start += KEYS * teams) {
    I own_keys[KEYS];
    Held keys[KEYS];
    Held values[KEYS];
#pragma unroll
    for (int n = 0; n < KEYS; ++n) {
      own_keys[n] = start + n * teams + I(member / LANES);
      keys[n].load_loosely(k, block.key_offset(args.k, lesser(own_keys[n], block.end - 1), PAGED),
                           I(args.k.feature), I(args.key_size), lane);
    }
#pragma unroll
    for (int n = 0; n < KEYS; ++n) {
      values[n].load_loosely(v, block.key_offset(args.v, lesser(own_keys[n], block.end - 1), PAGED),
                             I(args.v.feature), I(args.value_size), lane);
    }

    float scores[KEYS];
#pragma unroll
    for (int n = 0; n < KEYS; ++n) {
      float shares[ROWS] = {};
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
#pragma unroll
        for (int i = 0; i < held; ++i) shares[r] += queries[r].at(i) * keys[n].at(i);
      }
      scores[n] = add_own_row<LANES>(shares);
    }
    to_scores<T, PLAIN>(scores, own_keys, first_seen, seen, mask, in_mask, args);
    float top = largest;
#pragma unroll
    for (int n = 0; n < KEYS; ++n) top = fmax(top, scores[n]);

    const float fade = exp_nonpositive(largest - top);
    largest = top;
    weight *= fade;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const float row_fade = of_slot(fade, r);
#pragma unroll
      for (int i = 0; i < held; ++i) sums[r][i] *= row_fade;
    }
#pragma unroll
    for (int n = 0; n < KEYS; ++n) {
      const float own_weight = exp_nonpositive(scores[n] - top);
      weight += own_weight;
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        const float row_weight = of_slot(own_weight, r);
#pragma unroll
        for (int i = 0; i < held; ++i) sums[r][i] += row_weight * values[n].at(i);
      }
    }
  }

  // The teams of a SIMD-group are merged by shuffles, and the SIMD-groups through memory.
  float top = largest;
#pragma unroll
  for (int other = LANES; other < simd_width; other *= 2)
    top = fmax(top, exchange(top, ushort(other)));
  const float fade = exp_nonpositive(largest - top);
  weight = add_teams<LANES>(weight * fade);
  if (lane < ROWS) {
    results.largest[simd][lane] = top;
    results.weights[simd][lane] = weight;
  }
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const float row_fade = of_slot(fade, r);
#pragma unroll
    for (int i = 0; i < held; ++i) {
      const float sum = add_teams<LANES>(sums[r][i] * row_fade);
      if (lane < LANES) results.sums[simd][r ^ own][(i / W * LANES + lane) * W + i % W] = sum;
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll 1
  for (uint row = simd; row < ROWS && I(row) < block.rows(); row += simds)
    write_row(Tensors<T>{out, q, k, v, mask, partials, sinks, lse}, block, results, row, lane);
}

struct Merged {
  float largest;
  float weight;
  float mean;
};

// Of one feature, whose records a few threads share. Each takes up to HELD of them.
template <int HELD, typename I>
inline Merged merge_records(device const float* records, I feature, I parts, I head,
                            device const float* sinks, constant AttentionArgs& args, uint lane) {
  const I size = I(record_floats(args.value_size));
  float scores[HELD];
  float weights[HELD];
  float means[HELD];
  float largest = -FLT_MAX;
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    const I part = I(lane % attention_partial_lanes) + i * attention_partial_lanes;
    const I record = lesser(part, parts - 1) * size;
    const Pack<float, 2> ending = load_pack<2>(records + (record + size - 2));
    means[i] = part < parts ? records[record + feature] : 0.0f;
    scores[i] = ending.at[0];
    weights[i] = part < parts ? ending.at[1] : 0.0f;
  }
#pragma unroll
  for (int i = 0; i < HELD; ++i) largest = fmax(largest, weights[i] > 0.0f ? scores[i] : -FLT_MAX);
  largest = merge_lanes<Larger>(largest, attention_partial_lanes);
  float total = 0.0f;
#pragma unroll
  for (int i = 0; i < HELD; ++i) {
    if (weights[i] > 0.0f) weights[i] *= exp_nonpositive(scores[i] - largest);
    total += weights[i];
  }
  total = merge_lanes<Plus>(total, attention_partial_lanes);
  const float share = share_beside_sink(args, sinks, head, largest, total);
  float mean = 0.0f;
#pragma unroll
  for (int i = 0; i < HELD; ++i) mean += means[i] * (weights[i] * share);
  return {largest, total, merge_lanes<Plus>(mean, attention_partial_lanes)};
}

// A few threads merge the parts of one element of the output.
template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_partials(
    device T* out [[buffer(0)]], device const float* partials [[buffer(1)]],
    device const float* sinks [[buffer(2)]], device float* lse [[buffer(3)]],
    constant AttentionArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  constexpr int lanes = attention_partial_lanes;
  I row = flat_group<I>(group, groups) * (THREADS / lanes) + I((simd * simd_width + lane) / lanes);
  const I feature = peel(row, args.by_value_size);
  I batch = row;
  const I member = peel(batch, args.group_size);
  const I token = peel(batch, args.by_queries);
  const I head = peel(batch, args.kv_heads) * I(args.group_size.value) + member;
  const bool is_spare = batch >= I(args.batches);
  device const float* records = partials + record_offset(args, is_spare ? I(0) : row, I(0));
  const I parts = I(args.parts.value);
  // Its time is that of its instructions, so fewer parts get shorter code.
  const Merged merged =
      parts <= 2 * lanes   ? merge_records<2>(records, feature, parts, head, sinks, args, lane)
      : parts <= 4 * lanes ? merge_records<4>(records, feature, parts, head, sinks, args, lane)
      : parts <= 8 * lanes ? merge_records<8>(records, feature, parts, head, sinks, args, lane)
                           : merge_records<max_attention_parts / lanes>(records, feature, parts,
                                                                        head, sinks, args, lane);
  if (is_spare || lane % lanes != 0) return;
  out[token_offset(args.out, batch, head, token) + feature * I(args.out.feature)] = T(merged.mean);
  if (feature == 0)
    write_lse(args, lse, sinks, batch, Query<I>{head, token}, merged.largest, merged.weight);
}
