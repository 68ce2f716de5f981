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

template <int W, int THREADS, typename I>
inline Places<I> places_in_slice(constant NormalizeArgs& args, I slice, uint member) {
  const I begin = slice * I(args.slice_length);
  return {begin + I(member * W), THREADS * W, lesser(begin + I(args.slice_length), I(args.length))};
}

// Longer rows, first pass: a threadgroup measures one slice into stats[row][slice].
template <typename Op, typename T, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void measure_slices(
    device RowStats* partials [[buffer(0)]], device const T* in [[buffer(1)]],
    constant NormalizeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  threadgroup RowStats scratch[THREADS];

  I row = flat_group<I>(group, groups);
  const I slice = peel(row, I(args.slices));
  if (row >= I(args.rows.count)) return;
  RowStats stats = measure_all<Op, W, ITEMS>(in + locate(args.rows, row).of[1], args,
                                             places_in_slice<W, THREADS>(args, slice, member));
  stats = merge_columns<Op>(stats, 1, THREADS, scratch, member);
  if (member == 0) partials[row * I(args.slices) + slice] = stats;
}

// Longer rows, second pass: a threadgroup merges its row's stats and writes one slice.
template <typename Op, typename T, typename Weight, int W, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_slices(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    device const RowStats* partials [[buffer(4)]], constant NormalizeArgs& args [[buffer(5)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  threadgroup RowStats scratch[THREADS];

  // Backwards, since what the first pass read last may still be in the cache.
  const I slices = I(args.slices);
  I row = I(args.rows.count) * slices - 1 - flat_group<I>(group, groups);
  if (row < 0) return;
  const I slice = peel(row, slices);
  RowStats stats = Op::identity();
  for (I other = I(member); other < slices; other += THREADS) {
    const RowStats partial = partials[row * slices + other];
    stats = Op::merge(stats, partial);
  }
  stats = merge_columns<Op>(stats, 1, THREADS, scratch, member);
  const Offsets<I, 2> start = locate(args.rows, row);
  apply_all<Op, W, ITEMS>(out + start.of[0], in + start.of[1], weight, bias, args,
                          places_in_slice<W, THREADS>(args, slice, member), stats);
}

// Rows that lie side by side, as in a softmax over an outer axis: neighbouring threads take
// neighbouring rows, and the `args.lanes` threads of one row are THREADS / lanes apart.
template <typename Op, typename T, typename Weight, int ITEMS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void normalize_columns(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const Weight* weight [[buffer(2)]], device const Weight* bias [[buffer(3)]],
    constant NormalizeArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  threadgroup RowStats scratch[THREADS];

  const uint width = THREADS / args.lanes;
  const I row = flat_group<I>(group, groups) * I(width) + I(member % width);
  const bool live = row < I(args.rows.count);
  const Offsets<I, 2> start = locate(args.rows, live ? row : I(0));
  const Places<I> places = {I(member / width), I(args.lanes), live ? I(args.length) : I(0)};
  RowStats stats = measure_all<Op, 1, ITEMS>(in + start.of[1], args, places);
  stats = merge_columns<Op>(stats, width, args.lanes, scratch, member);
  apply_all<Op, 1, ITEMS>(out + start.of[0], in + start.of[1], weight, bias, args, places, stats);
}
