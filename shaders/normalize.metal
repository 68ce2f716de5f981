// softmax, log_softmax, rms_norm and layer_norm: measure each row, then rescale it.
// With W > 1, rows are contiguous, aligned, and a multiple of W long; with W == 1 any strides do.
// Weight and bias are contiguous and aligned, and are read only where `args` says they exist.
// `out` may be `in`, if both have one layout.

#include "args/normalize.h"
#include "lib/locate.h"
#include "lib/normalizers.h"
#include "lib/pack.h"

// The ITEMS chunks of a row that one thread holds.
template <typename I>
struct Places {
  I first;
  I step;
  I end;
};

template <typename Op, int W, int ITEMS, typename T, typename I>
inline RowShare<W * ITEMS> load_share(device const T* row, constant NormalizeArgs& args,
                                      Places<I> places) {
  const I stride = W > 1 ? I(1) : I(args.in_stride);
  Pack<T, W> packs[ITEMS] = {};
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const I place = places.first + item * places.step;
    if (place < places.end) packs[item] = load_pack<W>(row + place * stride);
  }
  RowShare<W * ITEMS> share;
  share.valid = 0;
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const bool inside = places.first + item * places.step < places.end;
    if (inside) share.valid = (item + 1) * W;
#pragma unroll
    for (int i = 0; i < W; ++i) {
      share.at[item * W + i] = inside ? float(packs[item].at[i]) : Op::padding();
    }
  }
  return share;
}

template <typename Op, int W, int ITEMS, typename T, typename Weight, typename I>
inline void store_share(device T* row, device const Weight* weight, device const Weight* bias,
                        constant NormalizeArgs& args, Places<I> places,
                        thread const RowShare<W * ITEMS>& share, RowStats stats, float finished) {
  const I stride = W > 1 ? I(1) : I(args.out_stride);
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const I place = places.first + item * places.step;
    if (place >= places.end) break;
    float values[W];
#pragma unroll
    for (int i = 0; i < W; ++i) values[i] = Op::apply(share.at[item * W + i], stats, finished);
    if (Op::is_affine && args.has_weight != 0) {
      const Pack<Weight, W> factors = load_pack<W>(weight + place);
#pragma unroll
      for (int i = 0; i < W; ++i) values[i] *= float(factors.at[i]);
    }
    if (Op::is_affine && args.has_bias != 0) {
      const Pack<Weight, W> terms = load_pack<W>(bias + place);
#pragma unroll
      for (int i = 0; i < W; ++i) values[i] += float(terms.at[i]);
    }
    Pack<T, W> result;
#pragma unroll
    for (int i = 0; i < W; ++i) result.at[i] = T(values[i]);
    store_pack(row + place * stride, result);
  }
}

// The stats of all the chunks that `places` leads to, by one thread alone.
template <typename Op, int W, int ITEMS, typename T, typename I>
inline RowStats measure_all(device const T* row, constant NormalizeArgs& args, Places<I> places) {
  RowStats stats = Op::identity();
  for (; places.first < places.end; places.first += ITEMS * places.step) {
    const RowShare<W * ITEMS> share = load_share<Op, W, ITEMS>(row, args, places);
    stats = Op::merge(stats, Op::measure(share, float(share.valid), Team<1>{}));
  }
  return stats;
}

template <typename Op, int W, int ITEMS, typename T, typename Weight, typename I>
inline void apply_all(device T* out, device const T* in, device const Weight* weight,
                      device const Weight* bias, constant NormalizeArgs& args, Places<I> places,
                      RowStats stats) {
  const float finished = Op::finish(stats, args.eps);
  for (; places.first < places.end; places.first += ITEMS * places.step) {
    const RowShare<W * ITEMS> share = load_share<Op, W, ITEMS>(in, args, places);
    store_share<Op, W, ITEMS>(out, weight, bias, args, places, share, stats, finished);
  }
}

// LANES threads keep a row of up to LANES * ITEMS * W in registers, and read it once.
template <typename Op, typename T, typename Weight, int W, int ITEMS, int LANES, typename I,
          int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_rows(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    constant NormalizeArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup float scratch[merges_per_row * THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const I row = flat_group<I>(group, groups) * (THREADS / LANES) + I(member / LANES);
  const bool live = row < I(args.rows.count);
  const Offsets<I, 2> start = locate(args.rows, live ? row : I(0));
  const Places<I> places = {I(member % LANES * W), LANES * W, live ? I(args.length) : I(0)};

  const RowShare<W * ITEMS> share = load_share<Op, W, ITEMS>(in + start.of[1], args, places);
  const Team<LANES> team = {scratch, member, THREADS / simd_width};
  const RowStats stats = Op::measure(share, float(int(args.length)), team);
  store_share<Op, W, ITEMS>(out + start.of[0], weight, bias, args, places, share, stats,
                            Op::finish(stats, args.eps));
}

// Longer rows, and rows that lie side by side as in a softmax over an outer axis, are read twice.
// A threadgroup takes one slice of THREADS / lanes neighbouring rows, a row to every so many
// threads.
template <typename I>
struct Assignment {
  I row;
  I slice;
  uint width;
  Offsets<I, 2> start;
  Places<I> places;  // none, for a spare thread
};

template <int W, int THREADS, typename I>
inline Assignment<I> assign(constant NormalizeArgs& args, I group, uint member) {
  const uint width = THREADS / args.lanes;
  const I slice = peel(group, I(args.slices));
  const I row = group * I(width) + I(member % width);
  const bool live = row < I(args.rows.count);
  const I begin = slice * I(args.slice_length);
  const I end = live ? lesser(begin + I(args.slice_length), I(args.length)) : I(0);
  return {live ? row : I(0),
          slice,
          width,
          locate(args.rows, live ? row : I(0)),
          {begin + I(member / width * W), I(args.lanes * W), end}};
}

// With several slices, this comes first, and measures each into partials[row][slice].
template <typename Op, typename T, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void measure_slices(
    device RowStats* partials [[buffer(0)]], device const T* in [[buffer(1)]],
    constant NormalizeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  threadgroup RowStats scratch[THREADS];

  const Assignment<I> own = assign<W, THREADS>(args, flat_group<I>(group, groups), member);
  RowStats stats = measure_all<Op, W, ITEMS>(in + own.start.of[1], args, own.places);
  stats = merge_columns<Op>(stats, own.width, args.lanes, scratch, member);
  if (member < own.width && own.places.end > 0) {
    partials[own.row * I(args.slices) + own.slice] = stats;
  }
}

template <typename Op, typename T, typename Weight, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_slices(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    device const RowStats* partials [[buffer(4)]], constant NormalizeArgs& args [[buffer(5)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  threadgroup RowStats scratch[THREADS];

  // Backwards, since what measure_slices read last may still be in the cache.
  const I from_end = I(groups.x) * I(groups.y) - 1 - flat_group<I>(group, groups);
  const Assignment<I> own = assign<W, THREADS>(args, from_end, member);
  const I slices = I(args.slices);
  RowStats stats = Op::identity();
  if (slices == 1) {
    stats = measure_all<Op, W, ITEMS>(in + own.start.of[1], args, own.places);
  } else {
    for (I slice = I(member / own.width); slice < slices; slice += I(args.lanes)) {
      const RowStats partial = partials[own.row * slices + slice];
      stats = Op::merge(stats, partial);
    }
  }
  stats = merge_columns<Op>(stats, own.width, args.lanes, scratch, member);
  apply_all<Op, W, ITEMS>(out + own.start.of[0], in + own.start.of[1], weight, bias, args,
                          own.places, stats);
}
