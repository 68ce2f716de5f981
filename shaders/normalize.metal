// softmax, log_softmax and the norms: measure each row, then rescale it.
// With W == 1 any strides do. With W > 1 rows are contiguous; they are also aligned and a multiple
// of W long, or else RAGGED: then each row of the output is aligned as that of the input is.
// Weight and bias are contiguous and aligned, and are read only where `args` says they exist.
// `out` may be `in`, if both have one layout.

#include "args/normalize.h"
#include "lib/occupancy.h"
#include "lib/whole_rows.h"

template <typename Op, typename T, typename Weight, int W, int ITEMS, int LANES, bool RAGGED,
          typename I, int THREADS>
TINSMITH_GROUPS_PER_CORE(LANES > THREADS || THREADS == 512 ? 1024 / THREADS : 0)
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_rows(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    constant NormalizeArgs& args [[buffer(4)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  // A row with more lanes than a threadgroup has threads takes a cluster.
  constexpr int cluster = LANES > THREADS ? LANES / THREADS : 1;
  constexpr int members = cluster * THREADS;
  threadgroup float scratch[row_scratch * members / simd_width];
  const I flat = flat_group<I>(group, groups);
  WholeRow<Op, T, Weight, W, ITEMS, LANES, LANES, RAGGED, cluster, I> row = {
      args, weight, bias, flat / cluster * (members / LANES),
      uint(flat) % cluster * THREADS + simd * simd_width + lane};
  row.find();
  row.load(TINSMITH_INPUT(in));
  row.normalize(TINSMITH_RESULT(out), TINSMITH_INPUT(in), scratch, members / simd_width);
}

// Longer rows, and rows that lie side by side as in a softmax over an outer axis, are read twice.
// A threadgroup takes one slice of THREADS / lanes neighbouring rows, a row to every so many
// threads. With W > 1 it takes one row, which is RAGGED.
template <typename I>
struct Assignment {
  I row;  // negative for a spare thread
  I slice;
  uint width;
  Offsets<I, 2> start;
  I head;
  Places<I> places;
};

template <int W, int THREADS, typename I>
inline Assignment<I> assign(constant NormalizeArgs& args, I group, uint member) {
  const uint width = W > 1 ? 1 : THREADS / args.lanes;
  const I slice = peel(group, I(args.slices));
  const I row = group * I(width) + I(member % width);
  const bool live = row < I(args.rows.count);
  const Offsets<I, 2> start = locate(args.rows, live ? row : I(0));
  const I head = head_of<W, true>(args, start.of[1]);
  Places<I> places = places_in_row<W>(args, head, I(member / width), I(THREADS / width), live);
  places.first += slice * I(args.slice_length);
  places.end = lesser(places.end, head + (slice + 1) * I(args.slice_length));
  if (slice > 0) places.edge = -1;
  return {live ? row : I(-1), slice, width, start, head, places};
}

// The stats of all that one thread is assigned.
template <typename Op, typename T, int W, int ITEMS, typename In, typename I>
inline RowStats measure_all(In in, constant NormalizeArgs& args, Assignment<I> own) {
  RowStats stats = stats_of_nothing();
  for (Places<I> places = own.places; places.has(0); places.first += ITEMS * places.step) {
    RowShare<T, W, ITEMS, (W > 1), I> share;
    share.load(in + own.start.of[1], args, places);
    stats = Op::merge(stats, measure(Op{}, share, share.count(), Team<1>{}));
    places.edge = -1;
  }
  if (stats.count == 0.0f || !is_out_of_range<Op, T>(stats, args)) return stats;
  const StreamedShare<In, W, I> again = {in + own.start.of[1], I(args.in_stride), own.places, 1.0f};
  return measure_in_own_unit<Op>(again, stats.count, Team<1>{}, args);
}

// Gives every thread of a row the very same stats.
template <typename Op, int THREADS>
inline RowStats merge_row(RowStats stats, uint width, threadgroup RowStats* scratch, uint member) {
  if (width == 1) {
    stats = merge_team<Op>(stats, THREADS, scratch + 1, member);
    if (member == 0) scratch[0] = stats;
  } else {
    merge_columns<Op>(stats, width, THREADS / width, scratch, member);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return scratch[member % width];
}

// With several slices or siblings, this comes first, and measures each into partials[row][slice].
template <typename Op, typename T, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void measure_slices(
    device RowStats* partials [[buffer(0)]], device const T* in [[buffer(1)]],
    constant NormalizeArgs& args [[buffer(2)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup RowStats scratch[W > 1 ? simd_width + 1 : THREADS];

  const uint member = simd * simd_width + lane;
  const Assignment<I> own = assign<W, THREADS>(args, flat_group<I>(group, groups), member);
  const RowStats stats = merge_row<Op, THREADS>(
      measure_all<Op, T, W, ITEMS>(TINSMITH_INPUT(in), args, own), own.width, scratch, member);
  if (member < own.width && own.row >= 0) partials[own.row * I(args.slices) + own.slice] = stats;
}

template <typename Op, typename T, typename Weight, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_slices(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    device const RowStats* partials [[buffer(4)]], constant NormalizeArgs& args [[buffer(5)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup RowStats scratch[W > 1 ? simd_width + 1 : THREADS];

  // Backwards, since what measure_slices read last may still be in the cache.
  const uint member = simd * simd_width + lane;
  const I from_end = I(groups.x) * I(groups.y) - 1 - flat_group<I>(group, groups);
  const Assignment<I> own = assign<W, THREADS>(args, from_end, member);
  const I siblings = goes_by_channel<Op>() ? I(args.channels.siblings) : I(1);
  const I slices = I(args.slices) * siblings;
  RowStats stats = stats_of_nothing();
  if (slices == 1) {
    stats = measure_all<Op, T, W, ITEMS>(TINSMITH_INPUT(in), args, own);
  } else if (own.row >= 0) {
    for (I slice = I(member / own.width); slice < slices; slice += I(args.lanes)) {
      const RowStats partial = partials[own.row / siblings * slices + slice];
      stats = Op::merge(stats, partial);
    }
  }
  stats = merge_row<Op, THREADS>(stats, own.width, scratch, member);
  rescale_all<Op, T, W, ITEMS>(TINSMITH_RESULT(out) + own.start.of[0],
                               TINSMITH_INPUT(in) + own.start.of[1], weight, bias, args, own.places,
                               own.row, own.head, stats);
}
