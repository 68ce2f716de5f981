// Running totals along lines of any layout, with the states of the reductions. With TOTALS a kernel
// writes only each part's total; without, it starts each part from the totals of those before it.
// Only the last part ends within a step, so what is read past a line's end changes no result.

#include "args/scan.h"
#include "lib/convert.h"
#include "lib/locate.h"
#include "lib/pack.h"
#include "lib/reducers.h"

// The totals are taken from the end, so that the scan finds its start still in the cache.
template <bool TOTALS, typename I>
inline I group_in_turn(uint2 group, uint2 groups) {
  return flat_group<I>(TOTALS ? groups - 1 - group : group, groups);
}

// For lines that run fastest: a team of `args.lanes` threads takes one part.
template <typename Op, typename Out, typename T, bool TOTALS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void scan_rows(
    device Out* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device StateOf<Op, T, I>* totals [[buffer(2)]], constant ScanArgs& args [[buffer(3)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  using Reducer = ReducerOf<Op, T, I>;
  using State = typename Reducer::State;
  constexpr int W = scan_width(sizeof(Out));
  // Steps use the first two in turn, which saves each a barrier.
  threadgroup State scratch[3][THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const uint own = member & (args.lanes - 1);
  const I lines = I(args.lines.count);
  I line =
      group_in_turn<TOTALS, I>(group, groups) * I(THREADS / args.lanes) + I(member / args.lanes);
  const I part = peel(line, I(args.parts));
  const bool live = line < lines;
  const Offsets<I, 2> start = locate(args.lines, live ? line : I(0));
  const I begin = part * I(args.part_length);
  const I end = live ? lesser(begin + I(args.part_length), I(args.length)) : I(0);
  const I step = I(args.lanes) * W;
  const I stride = I(args.in_stride);
  in += start.of[1];

  I at = begin + I(own) * W;
  Fetched<T, W> next = {};
  if (at < end) next = fetch_chunk<W>(in + at * stride, stride, end - at, args.in_packed != 0);
  State carried = Reducer::identity();
  if (!TOTALS && args.parts > 1) {
#pragma unroll 8
    for (I earlier = I(own); earlier < (live ? part : I(0)); earlier += I(args.lanes)) {
      const State total = totals[earlier * lines + line];
      carried = Reducer::merge(carried, total);
    }
    carried = merge_team<Reducer>(carried, args.lanes, scratch[2], member);
  }

  uint turn = 0;
  for (I done = 0; done < I(args.part_length); done += step, at += step, turn ^= 1) {
    const Fetched<T, W> values = next;
    if (at + step < end)
      next =
          fetch_chunk<W>(in + (at + step) * stride, stride, end - at - step, args.in_packed != 0);
    State running[W];
    running[0] = Reducer::lift(values.at(0), I(0));
#pragma unroll
    for (int i = 1; i < W; ++i)
      running[i] = Reducer::merge(running[i - 1], Reducer::lift(values.at(i), I(0)));
    const State own_total = running[W - 1];
    if (TOTALS) {
      carried = Reducer::merge(carried, own_total);
      continue;
    }
    const Scanned<State> team = scan_team<Reducer>(own_total, args.lanes, scratch[turn], member);
    const State before = Reducer::merge(carried, team.before);
    carried = Reducer::merge(carried, team.total);
    Pack<Out, W> results;
#pragma unroll
    for (int i = 0; i < W; ++i)
      results.at[i] = convert<Out>(Reducer::result(Reducer::merge(before, running[i]), 0));
    if (at < end) {
      store_chunk(out + (start.of[0] + at * I(args.out_stride)), I(args.out_stride), end - at,
                  args.out_packed != 0, results);
    }
  }
  if (!TOTALS) return;
  carried = merge_team<Reducer>(carried, args.lanes, scratch[2], member);
  if (live && own == 0) totals[part * lines + line] = carried;
}

// For lines that lie side by side: a thread takes one part of W of them. With W > 1 those are
// neighbours in memory, and aligned, on both sides.
template <typename Op, typename Out, typename T, bool TOTALS, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void scan_columns(
    device Out* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device Several<StateOf<Op, T, I>, W>* totals [[buffer(2)]],
    constant ScanArgs& args [[buffer(3)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  using Reducer = ReducerOf<Op, T, I>;
  using States = Several<typename Reducer::State, W>;
  constexpr int depth = scan_depth;

  const I bundles = I(args.lines.count) / W;
  I part = group_in_turn<TOTALS, I>(group, groups) * THREADS + I(member);
  const I bundle = peel(part, bundles);
  if (part >= I(args.parts)) return;
  const Offsets<I, 2> start = locate(args.lines, bundle * W);
  const I end = lesser((part + 1) * I(args.part_length), I(args.length));

  States none;
#pragma unroll
  for (int j = 0; j < W; ++j) none.at[j] = Reducer::identity();
  States carried = none;
#pragma unroll 8
  for (I earlier = 0; earlier < (TOTALS ? I(0) : part); ++earlier) {
    const States total = totals[earlier * bundles + bundle];
    carried = Each<Reducer>::merge(carried, total);
  }
  for (I at = part * I(args.part_length); at < end; at += depth) {
    Fetched<T, W> values[depth];
#pragma unroll
    for (int i = 0; i < depth; ++i)
      values[i] = fetch<W>(in + (start.of[1] + lesser(at + i, end - 1) * I(args.in_stride)));
    States running = none;
#pragma unroll
    for (int i = 0; i < depth; ++i) {
      Pack<Out, W> results;
#pragma unroll
      for (int j = 0; j < W; ++j) {
        running.at[j] = Reducer::merge(running.at[j], Reducer::lift(values[i].at(j), I(0)));
        results.at[j] =
            convert<Out>(Reducer::result(Reducer::merge(carried.at[j], running.at[j]), 0));
      }
      if (!TOTALS && at + i < end)
        store_pack(out + (start.of[0] + (at + i) * I(args.out_stride)), results);
    }
    carried = Each<Reducer>::merge(carried, running);
  }
  if (TOTALS) totals[part * bundles + bundle] = carried;
}
