// softmax, log_softmax, rms_norm and layer_norm: measure each row, then rescale it.
// With W == 1 any strides do. With W > 1 rows are contiguous; they are also aligned and a multiple
// of W long, or else RAGGED: then each row of the output is aligned as that of the input is.
// Weight and bias are contiguous and aligned, and are read only where `args` says they exist.
// `out` may be `in`, if both have one layout.

#include "args/normalize.h"
#include "lib/locate.h"
#include "lib/normalizers.h"
#include "lib/row_share.h"

// The elements before a row's first aligned chunk.
template <int W, bool RAGGED, typename I>
inline I head_of(constant NormalizeArgs& args, I row_offset) {
  return RAGGED ? I((0u - uint(row_offset) - args.phase) % W) : I(0);
}

// One thread's places in a whole row. The team's first threads take the ragged ends.
template <int W, typename I>
inline Places<I> places_in_row(constant NormalizeArgs& args, I head, I lane, I lanes, bool live) {
  const I length = live ? I(args.length) : head;
  const I tail = head + (length - head) / W * W;
  const I edge = lane < head ? lane : tail + lane - head;
  return {head + lane * W, lanes * W, tail, live && edge < length ? edge : I(-1)};
}

// Reads a thread's places again. Backwards, since what was read last may still be in the cache.
template <typename Op, int W, int ITEMS, typename T, typename Weight, typename I>
inline void rescale_all(device T* out, device const T* in, device const Weight* weight,
                        device const Weight* bias, constant NormalizeArgs& args, Places<I> places,
                        bool is_aligned, RowStats stats) {
  if (!places.has(0)) return;
  const I first = places.first;
  const I leap = ITEMS * places.step;
  places.first += (places.end - places.first - 1) / leap * leap;
#pragma unroll 1
  for (; places.first >= first; places.first -= leap) {
    RowShare<T, W, ITEMS, (W > 1), I> share;
    share.load(in, args, places);
    AffineShare<Op, Weight, W, ITEMS> affine = {weight, bias, is_aligned};
    affine.start(args, places);
    store_rescaled(out, args, share, affine, stats);
    places.edge = -1;
  }
}

// LANES threads keep a row of up to LANES * ITEMS * W in registers, and read it once.
template <typename Op, typename T, typename Weight, int W, int ITEMS, int LANES, bool RAGGED,
          typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_rows(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    constant NormalizeArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  constexpr int simds = THREADS / simd_width;
  threadgroup float scratch[(2 * merges_per_row + 1) * simds];

  const uint member = simd * simd_width + lane;
  const I first_row = flat_group<I>(group, groups) * (THREADS / LANES);
  const I row = first_row + I(member / LANES);
  const bool live = row < I(args.rows.count);
  const Offsets<I, 2> start = locate(args.rows, live ? row : I(0));
  const I head = head_of<W, RAGGED>(args, start.of[1]);

  RowShare<T, W, ITEMS, RAGGED, I> share;
  share.load(in + start.of[1], args,
             places_in_row<W>(args, head, I(member % LANES), I(LANES), live));
  AffineShare<Op, Weight, W, ITEMS> affine = {weight, bias, head == 0};
  // Beside a large share, there are no registers for both until the row is measured.
  constexpr bool starts_early = ITEMS <= 4 || !Op::takes_bias;
  if (starts_early) affine.start(args, share.places);

  const Team<LANES> team = {scratch, member, simds};
  const RowStats stats = measure(Op{}, share, float(int(args.length)), team);
  const bool fits = !is_out_of_range<Op, T>(stats, args);
  if (!fits) share.places = share.places.none();
  if (!starts_early) affine.start(args, share.places);
  store_rescaled(out + start.of[0], args, share, affine, stats);
  if (!Op::sums_squares || team.all(fits)) return;

  // The zero has all this worked out anew, so that none of it takes a register until now.
  const uint own = member + args.zero;
  const bool redoes = !fits && first_row + I(own / LANES) < I(args.rows.count);
  const Offsets<I, 2> again = locate(args.rows, redoes ? first_row + I(own / LANES) : I(0));
  const I own_head = head_of<W, RAGGED>(args, again.of[1]);
  const StreamedShare<T, W, I> streamed = {
      in + again.of[1], I(args.in_stride),
      places_in_row<W>(args, own_head, I(own % LANES), I(LANES), redoes), 1.0f};
  const Team<LANES> later = {scratch + merges_per_row * simds, own, simds};
  rescale_all<Op, W, 1>(out + again.of[0], streamed.row, weight, bias, args, streamed.places,
                        own_head == 0,
                        measure_in_own_unit<Op>(streamed, float(int(args.length)), later, args));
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
template <typename Op, int W, int ITEMS, typename T, typename I>
inline RowStats measure_all(device const T* in, constant NormalizeArgs& args, Assignment<I> own) {
  RowStats stats = stats_of_nothing();
  for (Places<I> places = own.places; places.has(0); places.first += ITEMS * places.step) {
    RowShare<T, W, ITEMS, (W > 1), I> share;
    share.load(in + own.start.of[1], args, places);
    stats = Op::merge(stats, measure(Op{}, share, share.count(), Team<1>{}));
    places.edge = -1;
  }
  if (stats.count == 0.0f || !is_out_of_range<Op, T>(stats, args)) return stats;
  const StreamedShare<T, W, I> again = {in + own.start.of[1], I(args.in_stride), own.places, 1.0f};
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

// With several slices, this comes first, and measures each into partials[row][slice].
template <typename Op, typename T, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void measure_slices(
    device RowStats* partials [[buffer(0)]], device const T* in [[buffer(1)]],
    constant NormalizeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup RowStats scratch[W > 1 ? simd_width + 1 : THREADS];

  const uint member = simd * simd_width + lane;
  const Assignment<I> own = assign<W, THREADS>(args, flat_group<I>(group, groups), member);
  const RowStats stats =
      merge_row<Op, THREADS>(measure_all<Op, W, ITEMS>(in, args, own), own.width, scratch, member);
  if (member < own.width && own.row >= 0) partials[own.row * I(args.slices) + own.slice] = stats;
}

template <typename Op, typename T, typename Weight, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_slices(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    device const RowStats* partials [[buffer(4)]], constant NormalizeArgs& args [[buffer(5)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  threadgroup RowStats scratch[W > 1 ? simd_width + 1 : THREADS];

  // Backwards, since what measure_slices read last may still be in the cache.
  const uint member = simd * simd_width + lane;
  const I from_end = I(groups.x) * I(groups.y) - 1 - flat_group<I>(group, groups);
  const Assignment<I> own = assign<W, THREADS>(args, from_end, member);
  const I slices = I(args.slices);
  RowStats stats = stats_of_nothing();
  if (slices == 1) {
    stats = measure_all<Op, W, ITEMS>(in, args, own);
  } else if (own.row >= 0) {
    for (I slice = I(member / own.width); slice < slices; slice += I(args.lanes)) {
      const RowStats partial = partials[own.row * slices + slice];
      stats = Op::merge(stats, partial);
    }
  }
  stats = merge_row<Op, THREADS>(stats, own.width, scratch, member);
  rescale_all<Op, W, ITEMS>(out + own.start.of[0], in + own.start.of[1], weight, bias, args,
                            own.places, own.head == 0, stats);
}
