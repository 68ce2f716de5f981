// Attention for few queries, bound by reading the keys and values once.
// A threadgroup takes ROWS queries that share a key/value head, and one part of the keys. Teams
// of LANES threads take a key each, with CHUNKS * W of its features to a thread.
// With several parts it writes [batch][head][query][part] records for attention_partials: the
// weighted sum of the values, then the largest score, then the sum of the weights.

#include "args/attention.h"
#include "lib/attention.h"
#include "lib/pack.h"
#include "lib/team.h"

template <typename T, int W, int CHUNKS, int LANES>
struct Features {
  Pack<T, W> chunks[CHUNKS];

  // A size of zero reads nothing.
  template <typename I>
  void load(device const T* source, I token, I stride, I size, bool packed, uint lane) {
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS; ++chunk) {
      const I feature = I((chunk * LANES + lane % LANES) * W);
      const I offset = feature < size ? token + feature * stride : I(0);
      chunks[chunk] = load_chunk<W>(source + offset, stride, size - feature, packed);
    }
  }

  float at(int i) const { return float(chunks[i / W].at[i % W]); }
};

template <typename I>
inline I record_offset(constant AttentionArgs& args, I row, I part) {
  return (row * I(args.parts) + part) * (I(args.value_size) + 2);
}

template <typename T, int W, int CHUNKS, int LANES, int ROWS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_decode(
    device T* out [[buffer(0)]], device const T* q [[buffer(1)]], device const T* k [[buffer(2)]],
    device const T* v [[buffer(3)]], device const uint8_t* mask [[buffer(4)]],
    device const uint8_t* lengths [[buffer(5)]], device float* partials [[buffer(6)]],
    device atomic_uint* fault [[buffer(7)]], constant AttentionArgs& args [[buffer(8)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  constexpr int held = CHUNKS * W;
  constexpr int teams = THREADS / LANES;
  constexpr int simds = THREADS / simd_width;
  constexpr int keys_in_flight = CHUNKS == 1 ? 4 : 1;
  threadgroup float scratch[2][simds];
  threadgroup float simd_sums[simds][LANES * held];

  const uint member = simd * simd_width + lane;
  const I rows = I(args.group_size) * I(args.queries);
  I batch = flat_group<I>(group, groups);
  const I first_row = peel(batch, ceil_div(rows, I(ROWS))) * ROWS;
  const I part = peel(batch, I(args.parts));
  const I kv_head = peel(batch, I(args.kv_heads));
  if (batch >= I(args.batches)) return;
  const bool packed = args.packed != 0;
  const I in_use = keys_in_use(lengths, args, batch, fault);
  const I part_length = ceil_div(in_use, I(args.parts));
  const I end = lesser((part + 1) * part_length, in_use);

  float queries[ROWS][held];
  float sums[ROWS][held] = {};
  float largest[ROWS];
  float weights[ROWS] = {};
  I seen[ROWS];
  I mask_rows[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    I head = lesser(first_row + r, rows - 1);  // a row past the end repeats the last one
    const I query = peel(head, I(args.queries));
    head += kv_head * I(args.group_size);
    Features<T, W, CHUNKS, LANES> features;
    features.load(q, token_offset(args.q, batch, head, query), I(args.q.feature), I(args.key_size),
                  packed, lane);
#pragma unroll
    for (int i = 0; i < held; ++i) queries[r][i] = features.at(i);
    largest[r] = -FLT_MAX;
    seen[r] = lesser(keys_seen(args, in_use, query), end);
    mask_rows[r] = token_offset(args.mask, batch, head, query);
  }

  for (I first_key = part * part_length; first_key < end; first_key += keys_in_flight * teams) {
    Features<T, W, CHUNKS, LANES> keys[keys_in_flight];
    Features<T, W, CHUNKS, LANES> values[keys_in_flight];
#pragma unroll
    for (int n = 0; n < keys_in_flight; ++n) {
      const I key = first_key + n * teams + I(member / LANES);
      const bool inside = key < end;
      keys[n].load(k, token_offset(args.k, batch, kv_head, inside ? key : I(0)), I(args.k.feature),
                   inside ? I(args.key_size) : I(0), packed, lane);
      values[n].load(v, token_offset(args.v, batch, kv_head, inside ? key : I(0)),
                     I(args.v.feature), inside ? I(args.value_size) : I(0), packed, lane);
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      float scores[keys_in_flight];
      float top = largest[r];
#pragma unroll
      for (int n = 0; n < keys_in_flight; ++n) {
        float product = 0.0f;
#pragma unroll
        for (int i = 0; i < held; ++i) product += queries[r][i] * keys[n].at(i);
        scores[n] = masked_score<T>(merge_lanes<Plus>(product, LANES), mask, args, mask_rows[r],
                                    first_key + n * teams + I(member / LANES), seen[r]);
        top = fmax(top, scores[n]);
      }
      const float fade = exp_nonpositive(largest[r] - top);
      largest[r] = top;
      weights[r] *= fade;
#pragma unroll
      for (int i = 0; i < held; ++i) sums[r][i] *= fade;
#pragma unroll
      for (int n = 0; n < keys_in_flight; ++n) {
        const float weight = exp_nonpositive(scores[n] - top);
        weights[r] += weight;
#pragma unroll
        for (int i = 0; i < held; ++i) sums[r][i] += weight * values[n].at(i);
      }
    }
  }

#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (first_row + r >= rows) break;
    const float top = merge_team<Larger>(largest[r], THREADS, scratch[0], member);
    const float fade = exp_nonpositive(largest[r] - top);
    const float weight =
        merge_team<Plus>(lane % LANES == 0 ? weights[r] * fade : 0.0f, THREADS, scratch[1], member);
#pragma unroll
    for (int i = 0; i < held; ++i) {
      float sum = sums[r][i] * fade;
#pragma unroll
      for (int other = LANES; other < simd_width; other *= 2) sum += exchange(sum, ushort(other));
      if (lane < LANES) simd_sums[simd][(i / W * LANES + lane) * W + i % W] = sum;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);

    I head = first_row + r;
    const I query = peel(head, I(args.queries));
    const I token = token_offset(args.out, batch, kv_head * I(args.group_size) + head, query);
    const I record =
        record_offset(args, (batch * I(args.kv_heads) + kv_head) * rows + first_row + r, part);
    for (I feature = I(member); feature < I(args.value_size); feature += THREADS) {
      float sum = 0.0f;
      for (int other = 0; other < simds; ++other) sum += simd_sums[other][feature];
      if (args.parts == 1) {
        out[token + feature * I(args.out.feature)] = T(weighted_mean(sum, weight));
      } else {
        partials[record + feature] = sum;
      }
    }
    if (args.parts > 1 && member == 0) {
      partials[record + I(args.value_size)] = top;
      partials[record + I(args.value_size) + 1] = weight;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
}

// A thread merges the parts of one element of the output.
template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_partials(
    device T* out [[buffer(0)]], device const float* partials [[buffer(1)]],
    constant AttentionArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  const I size = I(args.value_size);
  I row = flat_group<I>(group, groups) * THREADS + I(member);
  const I feature = peel(row, size);
  I batch = row;
  const I query = peel(batch, I(args.queries));
  const I head = peel(batch, I(args.kv_heads) * I(args.group_size));
  if (batch >= I(args.batches)) return;

  float top = -FLT_MAX;
#pragma unroll 8
  for (I part = 0; part < I(args.parts); ++part) {
    top = fmax(top, partials[record_offset(args, row, part) + size]);
  }
  float sum = 0.0f;
  float weight = 0.0f;
#pragma unroll 8
  for (I part = 0; part < I(args.parts); ++part) {
    device const float* record = partials + record_offset(args, row, part);
    const float fade = exp_nonpositive(record[size] - top);
    sum += record[feature] * fade;
    weight += record[size + 1] * fade;
  }
  out[token_offset(args.out, batch, head, query) + feature * I(args.out.feature)] =
      T(weighted_mean(sum, weight));
}
