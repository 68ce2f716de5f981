// group_norm with channels last, where each channel is a row that runs down the pixels. A thread
// takes a pack of neighbouring rows, and a threadgroup one slice of `channel_packs` packs.
// The three kernels measure each slice, merge each group's stats, and rescale.

#include "args/normalize.h"
#include "lib/locate.h"
#include "lib/normalizers.h"
#include "lib/row_share.h"

template <typename I>
struct ChannelShare {
  I row;
  I slice;
  Offsets<I, 2> start;
  Places<I> places;  // none for a spare thread

  static ChannelShare of(constant NormalizeArgs& args, I group, uint member, int threads) {
    const I slice = peel(group, I(args.slices));
    const I row = (group * channel_packs + I(member % channel_packs)) * channel_width;
    const bool live = row < I(args.rows.count);
    const I first = slice * I(args.slice_length);
    const I end = live ? lesser(first + I(args.slice_length), I(args.length)) : I(0);
    return {row,
            slice,
            locate(args.rows, live ? row : I(0)),
            {first + I(member / channel_packs), I(threads / channel_packs), end, I(-1)}};
  }
};

// Absent ones are zeros.
template <typename T, typename I>
inline void fetch_packs(thread Fetched<T, channel_width> (&packs)[channel_items],
                        device const T* in, I stride, Places<I> places) {
#pragma unroll
  for (int item = 0; item < channel_items; ++item) {
    packs[item] = {};
    if (places.has(item)) packs[item].load(in + places.of(item) * stride);
  }
}

// Into partials[row][slice].
template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void measure_channels(
    device RowStats* partials [[buffer(0)]], device const T* in [[buffer(1)]],
    constant NormalizeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  threadgroup Several<RowStats, channel_width> scratch[THREADS];

  const auto own = ChannelShare<I>::of(args, flat_group<I>(group, groups), member, THREADS);
  const I stride = I(args.in_stride);
  in += own.start.of[1];
  Several<RowStats, channel_width> stats;
#pragma unroll
  for (int j = 0; j < channel_width; ++j) stats.at[j] = stats_of_nothing();
  for (Places<I> places = own.places; places.has(0); places.first += channel_items * places.step) {
    Fetched<T, channel_width> packs[channel_items];
    fetch_packs(packs, in, stride, places);
#pragma unroll
    for (int j = 0; j < channel_width; ++j) {
      RowShare<T, 1, channel_items, false, I> share = {{}, {}, places, 0};
#pragma unroll
      for (int item = 0; item < channel_items; ++item)
        share.chunks[item] = filled<1>(packs[item].at(j));
      stats.at[j] =
          GroupNorm::merge(stats.at[j], measure(GroupNorm{}, share, share.count(), Team<1>{}));
    }
  }
#pragma unroll
  for (int j = 0; j < channel_width; ++j) {
    if (!own.places.has(0) || !is_out_of_range<GroupNorm, T>(stats.at[j], args)) continue;
    const StreamedShare<device const T*, 1, I> again = {in + j, stride, own.places, 1.0f};
    stats.at[j] = measure_in_own_unit<GroupNorm>(again, stats.at[j].count, Team<1>{}, args);
  }
  stats = merge_columns<Each<GroupNorm>>(stats, channel_packs, THREADS / channel_packs, scratch,
                                         member);
  if (member >= channel_packs || own.row >= I(args.rows.count)) return;
#pragma unroll
  for (int j = 0; j < channel_width; ++j)
    partials[(own.row + j) * I(args.slices) + own.slice] = stats.at[j];
}

// A threadgroup takes a group.
template <typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void merge_channels(
    device RowStats* totals [[buffer(0)]], device const RowStats* partials [[buffer(1)]],
    constant NormalizeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup RowStats scratch[THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const I own = flat_group<I>(group, groups);
  const I count = I(args.slices * args.channels.siblings);
  if (own * I(args.channels.siblings) >= I(args.rows.count)) return;
  RowStats stats = stats_of_nothing();
  for (I at = I(member); at < count; at += THREADS) {
    const RowStats partial = partials[own * count + at];
    stats = GroupNorm::merge(stats, partial);
  }
  stats = merge_team<GroupNorm>(stats, THREADS, scratch, member);
  if (member == 0) totals[own] = stats;
}

template <typename T, typename Weight, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_channels(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    device const RowStats* totals [[buffer(4)]], constant NormalizeArgs& args [[buffer(5)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  // Backwards, since what was measured last may still be in the cache.
  const I from_end = I(groups.x) * I(groups.y) - 1 - flat_group<I>(group, groups);
  const auto own = ChannelShare<I>::of(args, from_end, member, THREADS);
  if (!own.places.has(0)) return;
  I batch = own.row;
  const I channel = peel(batch, args.channels.kinds);
  RowStats stats[channel_width];
  float scales[channel_width], factors[channel_width], terms[channel_width];
#pragma unroll
  for (int j = 0; j < channel_width; ++j) {
    stats[j] = totals[(own.row + j) / I(args.channels.siblings)];
    scales[j] = GroupNorm::finish(stats[j], eps_in(stats[j].unit, args.eps, args.root_eps));
    factors[j] = args.has_weight != 0 ? float(weight[channel + j]) : 1.0f;
    terms[j] = args.has_bias != 0 ? float(bias[channel + j]) : -0.0f;
  }
  for (Places<I> places = own.places; places.has(0); places.first += channel_items * places.step) {
    Fetched<T, channel_width> packs[channel_items];
    fetch_packs(packs, in + own.start.of[1], I(args.in_stride), places);
#pragma unroll
    for (int item = 0; item < channel_items; ++item) {
      Pack<T, channel_width> made;
#pragma unroll
      for (int j = 0; j < channel_width; ++j) {
        const float value = float(packs[item].at(j)) * stats[j].unit;
        made.at[j] = T(GroupNorm::apply(value, stats[j], scales[j]) * factors[j] + terms[j]);
      }
      if (places.has(item))
        store_pack(out + (own.start.of[0] + places.of(item) * I(args.out_stride)), made);
    }
  }
}
