// Rotary position embedding. A thread turns PAIRS pairs in each of a few heads.
// With PAIRS > 1 every operand is contiguous and aligned along the features, and ADJACENT says
// that a pair's elements lie side by side; with PAIRS == 1 any strides do.
// `out` may be `x`, if both have one layout. A position out of range is reported and gives zeros.

#include "args/rope.h"
#include "lib/indices.h"
#include "lib/locate.h"
#include "lib/pack.h"

template <typename T, int PAIRS, bool ADJACENT>
struct Pairs {
  Pack<T, PAIRS> firsts;
  Pack<T, PAIRS> seconds;

  template <typename I>
  void load(device const T* source, I partner) {
    firsts = load_pack<PAIRS>(source);
    seconds = load_pack<PAIRS>(source + partner);
  }
  template <typename I>
  void store(device T* target, I partner) const {
    store_pack(target, firsts);
    store_pack(target + partner, seconds);
  }
  thread T& first(int pair) thread { return firsts.at[pair]; }
  thread T& second(int pair) thread { return seconds.at[pair]; }
};

template <typename T, int PAIRS>
struct Pairs<T, PAIRS, true> {
  Pack<T, 2 * PAIRS> both;

  template <typename I>
  void load(device const T* source, I) {
    both = load_pack<2 * PAIRS>(source);
  }
  template <typename I>
  void store(device T* target, I) const {
    store_pack(target, both);
  }
  thread T& first(int pair) thread { return both.at[2 * pair]; }
  thread T& second(int pair) thread { return both.at[2 * pair + 1]; }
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

  Pairs<T, PAIRS, ADJACENT> pairs[rope_heads_per_thread] = {};
#pragma unroll
  for (int head = 0; head < rope_heads_per_thread; ++head) {
    if (head < heads)
      pairs[head].load(x + head * I(args.head_strides.x), I(args.partner_strides.x));
  }

  // Without positions, the walk itself leads to the token's row.
  int64_t row = 0;
  if (args.position_type.bytes != 0) {
    row = load_index(positions, at.of[rope_positions], args.position_type);
  }
  Pack<Table, PAIRS> cosines = {};
  Pack<Table, PAIRS> sines = {};
  if (row >= 0 && row < args.table_rows) {
    cosines = load_pack<PAIRS>(cos_table + (at.of[rope_cos] + I(row) * I(args.cos_strides.row) +
                                            pair * I(args.cos_strides.pair)));
    sines = load_pack<PAIRS>(sin_table + (at.of[rope_sin] + I(row) * I(args.sin_strides.row) +
                                          pair * I(args.sin_strides.pair)));
  } else {
    report_bad_index(fault);
  }

#pragma unroll
  for (int head = 0; head < rope_heads_per_thread; ++head) {
    if (head >= heads) break;
#pragma unroll
    for (int i = 0; i < PAIRS; ++i) {
      const float a = float(pairs[head].first(i));
      const float b = float(pairs[head].second(i));
      pairs[head].first(i) = T(a * float(cosines.at[i]) - b * float(sines.at[i]));
      pairs[head].second(i) = T(a * float(sines.at[i]) + b * float(cosines.at[i]));
    }
    pairs[head].store(out + head * I(args.head_strides.out), I(args.partner_strides.out));
  }
}
