// Decode attention where several queries share a key/value head, as in grouped-query models. Plain
// arithmetic could not keep up with memory there, so the products run on SIMD-group matrices.
// A threadgroup takes eight queries and one part of the keys, which its SIMD-groups deal out.
// The host computes this kernel's threadgroup memory too, to choose THREADS.
// T has 16 bits. Heads are contiguous, aligned, a multiple of 8 long, and at most SIZE, 64 or 128.
//
// Operands go from vector loads straight into matrices, since a sum over features may take them in
// any order. That needs a lane's two elements of a matrix to be neighbours in one row, with the
// lanes of a row differing in two fixed bits. The kernel looks up the rest of the layout.

#include "args/attention.h"
#include "lib/attention_parts.h"
#include "lib/pack.h"

// A SIMD-group takes this many blocks of eight keys at a time.
constant constexpr int key_blocks = 2;

// Where a lane's elements lie in a matrix.
struct LanePlace {
  uint row;
  uint pair;
  ushort row_mates[2];  // shuffle masks that stay in the row

  template <typename Merger>
  float merge_row(float value) const thread {
    value = Merger::merge(value, exchange(value, row_mates[0]));
    return Merger::merge(value, exchange(value, row_mates[1]));
  }
};

inline LanePlace find_lane_place(threadgroup float* scratch, uint lane) {
  scratch[lane] = float(lane);
  scratch[lane + simd_width] = float(lane + simd_width);
  simdgroup_barrier(mem_flags::mem_threadgroup);
  simdgroup_matrix<float, 8, 8> indices;
  simdgroup_load(indices, scratch, 8);
  const uint index = uint(indices.thread_elements()[0]);
  LanePlace place = {index / 8, index % 8 / 2, {0, 0}};
#pragma unroll
  for (ushort mask = 1; mask < simd_width; mask *= 2) {
    if (exchange(place.row, mask) != place.row) continue;
    place.row_mates[1] = place.row_mates[0];
    place.row_mates[0] = mask;
  }
  return place;
}

template <typename T>
inline simdgroup_matrix<T, 8, 8> matrix_of(T first, T second) {
  simdgroup_matrix<T, 8, 8> matrix;
  matrix.thread_elements()[0] = first;
  matrix.thread_elements()[1] = second;
  return matrix;
}

template <typename T, typename I>
inline Fetched<T, 8> fetch_features(device const T* source, I token, uint feature, I size) {
  Fetched<T, 8> features = {};
  if (I(feature) < size) features.load(source + (token + I(feature)));
  return features;
}

// A lane's share of those keys: two of each block, for the columns of a matrix.
template <typename T, int SIZE>
struct KeyShare {
  Fetched<T, 8> packs[2 * key_blocks][SIZE / 64];

  static uint key(int n, LanePlace place) { return n / 2 * 8 + 2 * place.pair + n % 2; }

  template <typename I>
  void load(device const T* k, constant AttentionArgs& args, I head, I start, I end,
            LanePlace place) thread {
#pragma unroll
    for (int n = 0; n < 2 * key_blocks; ++n) {
      const I own = start + I(key(n, place));
#pragma unroll
      for (int pack = 0; pack < SIZE / 64; ++pack) {
        packs[n][pack] =
            fetch_features(k, head + (own < end ? own : I(0)) * I(args.k.token),
                           64 * pack + 8 * place.row, own < end ? I(args.key_size) : I(0));
      }
    }
  }

  simdgroup_matrix<T, 8, 8> matrix(int block, int j) const thread {
    return matrix_of(packs[2 * block][j / 8].at(j % 8), packs[2 * block + 1][j / 8].at(j % 8));
  }
};

// The same of the values: one of each block, for the rows of a matrix.
template <typename T, int SIZE>
struct ValueShare {
  Fetched<T, 8> packs[key_blocks][SIZE / 32];

  template <typename I>
  void load(device const T* v, constant AttentionArgs& args, I head, I start, I end,
            LanePlace place) thread {
#pragma unroll
    for (int block = 0; block < key_blocks; ++block) {
      const I own = start + I(8 * block + place.row);
#pragma unroll
      for (int pack = 0; pack < SIZE / 32; ++pack) {
        packs[block][pack] =
            fetch_features(v, head + (own < end ? own : I(0)) * I(args.v.token),
                           32 * pack + 8 * place.pair, own < end ? I(args.value_size) : I(0));
      }
    }
  }

  simdgroup_matrix<T, 8, 8> matrix(int block, int j) const thread {
    return matrix_of(packs[block][j / 4].at(j % 4 * 2), packs[block][j / 4].at(j % 4 * 2 + 1));
  }
};

template <typename T, int SIZE, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_grouped(
    device T* out [[buffer(0)]], device const T* q [[buffer(1)]], device const T* k [[buffer(2)]],
    device const T* v [[buffer(3)]], device const uint8_t* mask [[buffer(4)]],
    device const uint8_t* lengths [[buffer(5)]], device float* partials [[buffer(6)]],
    device atomic_uint* fault [[buffer(7)]], constant AttentionArgs& args [[buffer(8)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  constexpr int simds = THREADS / simd_width;
  constexpr int key_packs = SIZE / 64;
  constexpr int value_packs = SIZE / 32;
  threadgroup float indices[simds][64];
  threadgroup SimdResults<simds, 8, SIZE> results;

  const DecodeBlock<I> block = decode_block<8>(args, flat_group<I>(group, groups));
  if (block.batch >= I(args.batches)) return;
  const LanePlace place = find_lane_place(indices[simd], lane);
  const Query<I> query = query_at(args, block, place.row);
  Fetched<T, 8> queries[key_packs][2];
#pragma unroll
  for (int pack = 0; pack < key_packs; ++pack) {
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      queries[pack][e] =
          fetch_features(q, token_offset(args.q, block.batch, query.head, query.token),
                         64 * pack + 8 * (2 * place.pair + e), I(args.key_size));
    }
  }
  const KeyRange<I> range =
      keys_of_part<8>(args, block, query, keys_in_use(lengths, args, block.batch, fault));
  const I first_k = token_offset(args.k, block.batch, block.kv_head, I(0));
  const I first_v = token_offset(args.v, block.batch, block.kv_head, I(0));

  simdgroup_matrix<float, 8, 8> sums[value_packs][4];
#pragma unroll
  for (int j = 0; j < SIZE / 8; ++j) sums[j / 4][j % 4] = matrix_of(0.0f, 0.0f);
  float largest = -FLT_MAX;
  float total = 0.0f;
  // Keys and values are each asked for as soon as the ones before them have been used.
  constexpr int step = simds * 8 * key_blocks;
  I start = range.begin + I(simd) * 8 * key_blocks;
  KeyShare<T, SIZE> keys;
  ValueShare<T, SIZE> values;
  keys.load(k, args, first_k, start, range.end, place);
  values.load(v, args, first_v, start, range.end, place);
  for (; start < range.end; start += step) {
    I own_keys[2 * key_blocks];
#pragma unroll
    for (int n = 0; n < 2 * key_blocks; ++n) own_keys[n] = start + I(keys.key(n, place));
    float scores[2 * key_blocks];
#pragma unroll
    for (int b = 0; b < key_blocks; ++b) {
      simdgroup_matrix<float, 8, 8> products = matrix_of(0.0f, 0.0f);
#pragma unroll
      for (int j = 0; j < SIZE / 8; ++j) {
        const int pack = j / 8;
        simdgroup_multiply_accumulate(
            products, matrix_of(queries[pack][0].at(j % 8), queries[pack][1].at(j % 8)),
            keys.matrix(b, j), products);
      }
      scores[2 * b] = products.thread_elements()[0];
      scores[2 * b + 1] = products.thread_elements()[1];
    }
    keys.load(k, args, first_k, start + step, range.end, place);
    to_scores<T>(scores, own_keys, range, mask, args);
    float top = largest;
#pragma unroll
    for (int n = 0; n < 2 * key_blocks; ++n) top = fmax(top, scores[n]);
    top = place.merge_row<Larger>(top);
    const float fade = exp_nonpositive(largest - top);
    largest = top;
    total *= fade;
#pragma unroll
    for (int j = 0; j < SIZE / 4; ++j) sums[j / 8][j / 2 % 4].thread_elements()[j % 2] *= fade;

#pragma unroll
    for (int b = 0; b < key_blocks; ++b) {
      const float first = exp_nonpositive(scores[2 * b] - top) * weight_boost<T>();
      const float second = exp_nonpositive(scores[2 * b + 1] - top) * weight_boost<T>();
      total += first + second;
      // Two terms together keep float32's accuracy, nearly.
      const simdgroup_matrix<T, 8, 8> coarse = matrix_of(T(first), T(second));
      const simdgroup_matrix<T, 8, 8> fine =
          matrix_of(T(first - float(T(first))), T(second - float(T(second))));
#pragma unroll
      for (int j = 0; j < SIZE / 8; ++j) {
        const simdgroup_matrix<T, 8, 8> value = values.matrix(b, j);
        simdgroup_multiply_accumulate(sums[j / 4][j % 4], coarse, value, sums[j / 4][j % 4]);
        simdgroup_multiply_accumulate(sums[j / 4][j % 4], fine, value, sums[j / 4][j % 4]);
      }
    }
    values.load(v, args, first_v, start + step, range.end, place);
  }

  total = place.merge_row<Plus>(total);
  if (place.pair == 0) {
    results.largest[simd][place.row] = largest;
    results.weights[simd][place.row] = total;
  }
#pragma unroll
  for (int j = 0; j < SIZE / 4; ++j) {
    results.sums[simd][place.row][j / 8 * 32 + 8 * place.pair + j % 8] =
        sums[j / 8][j / 2 % 4].thread_elements()[j % 2];
  }
  write_rows(out, partials, args, block, results, simd * simd_width + lane);
}
