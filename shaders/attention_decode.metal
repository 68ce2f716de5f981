// Attention for few queries, bound by reading the keys and values once.
// Teams of LANES threads take KEYS keys at a time, with CHUNKS * W of a key's features to a thread.

#include "args/attention.h"
#include "lib/attention_parts.h"
#include "lib/pack.h"

// PACKED promises that heads are contiguous, aligned, and a multiple of W long.
template <typename T, int W, int CHUNKS, int LANES, bool PACKED>
struct Features {
  Fetched<T, W> chunks[CHUNKS];

  // A size of zero reads nothing.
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

  float at(int i) const thread { return float(chunks[i / W].at(i % W)); }
};

// A weighted sum, whose weights are relative to the largest score.
struct Blend {
  float largest;
  float weight;
  float sum;

  static Blend identity() { return {-FLT_MAX, 0.0f, 0.0f}; }
  static Blend merge(Blend a, Blend b) {
    const float largest = fmax(a.largest, b.largest);
    const float fade_a = exp_nonpositive(a.largest - largest);
    const float fade_b = exp_nonpositive(b.largest - largest);
    return {largest, a.weight * fade_a + b.weight * fade_b, a.sum * fade_a + b.sum * fade_b};
  }
};

inline Blend exchange(Blend blend, ushort mask) {
  return {exchange(blend.largest, mask), exchange(blend.weight, mask), exchange(blend.sum, mask)};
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
template <typename T, int W, int CHUNKS, int LANES, int ROWS, int KEYS, bool PACKED, typename I,
          int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_decode(
    device T* out [[buffer(0)]], device const T* q [[buffer(1)]], device const T* k [[buffer(2)]],
    device const T* v [[buffer(3)]], device const uint8_t* mask [[buffer(4)]],
    device const uint8_t* lengths [[buffer(5)]], device float* partials [[buffer(6)]],
    device atomic_uint* fault [[buffer(7)]], constant AttentionArgs& args [[buffer(8)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  using Held = Features<T, W, CHUNKS, LANES, PACKED>;
  constexpr int held = CHUNKS * W;
  constexpr int teams = THREADS / LANES;
  constexpr int simds = THREADS / simd_width;
  threadgroup SimdResults<simds, ROWS, LANES * held> results;

  const uint member = simd * simd_width + lane;
  const uint own = lane % ROWS;
  const DecodeBlock<I> block = decode_block<ROWS>(args, flat_group<I>(group, groups));
  if (block.batch >= I(args.batches)) return;
  Held queries[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const Query<I> query = query_at(args, block, r ^ own);
    queries[r].load(q, token_offset(args.q, block.batch, query.head, query.token),
                    I(args.q.feature), I(args.key_size), lane);
  }
  const KeyRange<I> range = keys_of_part<teams>(args, block, query_at(args, block, own),
                                                keys_in_use(lengths, args, block.batch, fault));
  const I first_k = token_offset(args.k, block.batch, block.kv_head, I(0));
  const I first_v = token_offset(args.v, block.batch, block.kv_head, I(0));

  float sums[ROWS][held] = {};
  float largest = -FLT_MAX;
  float weight = 0.0f;
  for (I start = range.begin; start < range.end; start += KEYS * teams) {
    I own_keys[KEYS];
    Held keys[KEYS];
    Held values[KEYS];
#pragma unroll
    for (int n = 0; n < KEYS; ++n) {
      own_keys[n] = start + n * teams + I(member / LANES);
      keys[n].load(k, first_k + lesser(own_keys[n], range.end - 1) * I(args.k.token),
                   I(args.k.feature), I(args.key_size), lane);
    }
#pragma unroll
    for (int n = 0; n < KEYS; ++n) {
      values[n].load(v, first_v + lesser(own_keys[n], range.end - 1) * I(args.v.token),
                     I(args.v.feature), own_keys[n] < range.end ? I(args.value_size) : I(0), lane);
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
    to_scores<T>(scores, own_keys, range, mask, args);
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
  write_rows(out, partials, args, block, results, member);
}

// A few threads merge the parts of one element of the output.
template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_partials(
    device T* out [[buffer(0)]], device const float* partials [[buffer(1)]],
    constant AttentionArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  constexpr int in_flight = 8;
  const I size = I(args.value_size);
  I row = flat_group<I>(group, groups) * (THREADS / attention_partial_lanes) +
          I((simd * simd_width + lane) / attention_partial_lanes);
  const I feature = peel(row, size);
  I batch = row;
  const I query = peel(batch, args.by_queries);
  const I head = peel(batch, I(args.kv_heads) * I(args.group_size));
  const I parts = batch < I(args.batches) ? I(args.parts.value) : I(0);

  Blend blend = Blend::identity();
  for (I first = I(lane % attention_partial_lanes); first < parts;
       first += in_flight * attention_partial_lanes) {
    Blend loaded[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const I part = first + i * attention_partial_lanes;
      loaded[i] = Blend::identity();
      if (part >= parts) continue;
      device const float* record = partials + record_offset(args, row, part);
      loaded[i] = {record[size], record[size + 1], record[feature]};
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) blend = Blend::merge(blend, loaded[i]);
  }
  blend = merge_lanes<Blend>(blend, attention_partial_lanes);
  if (parts == 0 || lane % attention_partial_lanes != 0) return;
  out[token_offset(args.out, batch, head, query) + feature * I(args.out.feature)] =
      T(weighted_mean(blend.sum, blend.weight));
}
