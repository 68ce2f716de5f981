// Rotary position embedding. A thread turns PAIRS pairs in each of a few heads.
// With PAIRS > 1 every operand is contiguous and aligned along the features, and ADJACENT says
// that a pair's elements lie side by side; with PAIRS == 1 any strides do.
// `out` may be `x`, if both have one layout. A position out of range is reported and gives zeros.

#include "args/rope.h"
#include "lib/indices.h"
#include "lib/locate.h"
#include "lib/pack.h"
#include "lib/turn.h"

// The two packs that hold PAIRS pairs: each pair's first and second elements, or, where those are
// ADJACENT, whole pairs in one pack.
template <typename T, int PAIRS, bool ADJACENT>
struct Pairs {
  enum { packs = ADJACENT ? 1 : 2, width = 2 * PAIRS / packs };
  Fetched<T, width> held[packs];

  template <typename I>
  void load(device const T* source, I partner) thread {
#pragma unroll
    for (int pack = 0; pack < packs; ++pack) held[pack].load(source + pack * partner);
  }

  template <typename Table, typename I>
  void store_turned(device T* target, I partner, Fetched<Table, PAIRS> cosines,
                    Fetched<Table, PAIRS> sines) const thread {
    Pack<T, width> results[packs];
#pragma unroll
    for (int i = 0; i < PAIRS; ++i) {
      const int first = ADJACENT ? 2 * i : i;
      const int second = ADJACENT ? 2 * i + 1 : i;
      const float2 pair = turned(float(held[0].at(first)), float(held[packs - 1].at(second)),
                                 float(cosines.at(i)), float(sines.at(i)));
      results[0].at[first] = T(pair.x);
      results[packs - 1].at[second] = T(pair.y);
    }
#pragma unroll
    for (int pack = 0; pack < packs; ++pack) store_pack(target + pack * partner, results[pack]);
  }
};

template <typename T, typename Table, int PAIRS, bool ADJACENT, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void rope(
    device T* out [[buffer(0)]], device const T* x [[buffer(1)]],
    device const Table* cos_table [[buffer(2)]], device const Table* sin_table [[buffer(3)]],
    device const uint8_t* positions [[buffer(4)]], device atomic_uint* fault [[buffer(5)]],
    constant RopeArgs& args [[buffer(6)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  I place = flat_group<I>(group, groups) * THREADS + I(member);
  const I pair = peel(place, args.chunks_per_head) * PAIRS;
  if (place >= I(args.walk.count)) return;
  const Offsets<I, rope_operands> at = locate(args.walk, place);
  const I heads = I(args.heads) - at.of[rope_head];
  x += at.of[rope_x] + pair * I(args.pair_strides.x);
  out += at.of[rope_out] + pair * I(args.pair_strides.out);

  Pairs<T, PAIRS, ADJACENT> pairs[rope_heads_per_gpu_thread] = {};
#pragma unroll
  for (int head = 0; head < rope_heads_per_gpu_thread; ++head) {
    if (head < heads)
      pairs[head].load(x + head * I(args.head_strides.x), I(args.partner_strides.x));
  }

  // Without positions, the walk itself leads to the token's row.
  int64_t row = 0;
  if (args.position_type.bytes != 0) {
    row = load_index(positions, at.of[rope_positions], args.position_type);
  }
  Fetched<Table, PAIRS> cosines = {};
  Fetched<Table, PAIRS> sines = {};
  if (row >= 0 && row < args.table_rows) {
    cosines = fetch<PAIRS>(cos_table + (at.of[rope_cos] + I(row) * I(args.cos_strides.row) +
                                        pair * I(args.cos_strides.pair)));
    sines = fetch<PAIRS>(sin_table + (at.of[rope_sin] + I(row) * I(args.sin_strides.row) +
                                      pair * I(args.sin_strides.pair)));
  } else {
    report_bad_index(fault);
  }

#pragma unroll
  for (int head = 0; head < rope_heads_per_gpu_thread; ++head) {
    if (head >= heads) break;
    pairs[head].store_turned(out + head * I(args.head_strides.out), I(args.partner_strides.out),
                             cosines, sines);
  }
}

// For fusion: a thread takes one pair.
template <typename T, typename Table, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void rope_and_put(
    device const T* x [[buffer(0)]], device T* out [[buffer(1)]],
    device const Table* cos_table [[buffer(2)]], device const Table* sin_table [[buffer(3)]],
    device const uint8_t* positions [[buffer(4)]], device atomic_uint* rope_fault [[buffer(5)]],
    device T* cache [[buffer(6)]], device const uint8_t* indices [[buffer(7)]],
    device atomic_uint* put_fault [[buffer(8)]], constant TurnArgs& args [[buffer(9)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  const I number = flat_group<I>(group, groups) * THREADS + I(member);
  if (number >= I(args.count)) return;
  PairTurn<I> turn = PairTurn<I>::numbered(args, number);
  const T first = x[turn.offset(args.x)];
  const T second = x[turn.offset(args.x) + I(args.partner)];
  turn.request_indices(args, positions, indices);
  turn.find_angle(args, cos_table, sin_table, rope_fault);
  turn.find_place(args, put_fault);
  turn.store(args, out, cache, first, second);
}
