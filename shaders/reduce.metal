// Reductions over any axes of any layout. A team of `args.lanes` threads shares one part of one
// output's work. With one part it writes the output; with more it writes partial states, laid out
// [output][part], for reduce_partials to merge.

#include "args/reduce.h"
#include "lib/convert.h"
#include "lib/locate.h"
#include "lib/pack.h"
#include "lib/reducers.h"

// Loads that a thread issues before it uses the first.
constant constexpr int loads_in_flight = 4;

template <typename Reducer, typename Out, typename State, typename I>
inline void write_state(device Out* out, device State* partials, constant ReduceArgs& args,
                        I out_offset, I output, I part, State state) {
  if (args.parts == 1) {
    out[out_offset] = convert<Out>(Reducer::result(state, args.reduced.count));
  } else {
    partials[output * I(args.parts) + part] = state;
  }
}

template <typename Reducer, typename T, int W, typename I>
inline typename Reducer::State fold_chunk(Pack<T, W> chunk, I valid, I position, I step) {
  typename Reducer::State state = Reducer::lift(chunk.at[0], position);
#pragma unroll
  for (int i = 1; i < W; ++i) {
    if (i < valid) state = Reducer::merge(state, Reducer::lift(chunk.at[i], position + i * step));
  }
  return state;
}

// For inputs that run fastest along a reduced axis: a team's threads read neighbouring chunks.
template <typename Op, typename Out, typename T, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_rows(
    device Out* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device StateOf<Op, T, I>* partials [[buffer(2)]], constant ReduceArgs& args [[buffer(3)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  using Reducer = Reduction<Op, T, I>;
  using State = typename Reducer::State;
  threadgroup State scratch[THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const I lanes = I(args.lanes);
  const uint lane_bits = 31 - clz(args.lanes);
  I output = flat_group<I>(group, groups) * I(THREADS >> lane_bits) + I(member >> lane_bits);
  const I part = args.parts == 1 ? I(0) : peel(output, I(args.parts));
  const bool live = output < I(args.kept.count);
  const Offsets<I, 2> kept = locate(args.kept, live ? output : I(0));
  in += kept.of[0];

  const I run_length = I(args.reduced.axes[0].size.value);
  const I stride = I(args.reduced.axes[0].strides[0]);
  const I step = I(args.reduced.axes[0].strides[1]);
  const I end = live ? lesser((part + 1) * I(args.part_length), I(args.chunks)) : I(0);
  I chunk = part * I(args.part_length) + I(member & (args.lanes - 1));
  State state = Reducer::identity();

  // One contiguous run, the common case, needs no index arithmetic.
  const bool flat = args.packed != 0 && args.reduced.rank == 1;
  const I flat_end = flat ? lesser(end, run_length / W) : I(0);
  for (; chunk + (loads_in_flight - 1) * lanes < flat_end; chunk += loads_in_flight * lanes) {
    Pack<T, W> packs[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) packs[i] = load_pack<W>(in + (chunk + i * lanes) * W);
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      const I position = (chunk + i * lanes) * W;
      state = Reducer::merge(state, fold_chunk<Reducer>(packs[i], I(W), position, I(1)));
    }
  }
  for (; chunk < end; chunk += lanes) {
    I run = chunk;
    const I column = peel(run, args.chunks_per_run) * W;
    const Offsets<I, 2> at = locate_in_run(args.reduced, run, column);
    const I valid = run_length - column;
    const Pack<T, W> pack = load_chunk<W>(in + at.of[0], stride, valid, args.packed != 0);
    state = Reducer::merge(state, fold_chunk<Reducer>(pack, valid, at.of[1], step));
  }

  state = merge_team<Reducer>(state, args.lanes, scratch, member);
  if (live && (member & (args.lanes - 1)) == 0) {
    write_state<Reducer>(out, partials, args, kept.of[1], output, part, state);
  }
}

// For inputs that run fastest along a kept axis: a thread holds W neighbouring outputs, and the
// threads of a team are THREADS / lanes apart.
template <typename Op, typename Out, typename T, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_columns(
    device Out* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device StateOf<Op, T, I>* partials [[buffer(2)]], constant ReduceArgs& args [[buffer(3)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  using Reducer = Reduction<Op, T, I>;
  using State = typename Reducer::State;
  threadgroup State scratch[THREADS];

  const I lanes = I(args.lanes);
  const uint width = THREADS / args.lanes;
  I part = flat_group<I>(group, groups);
  I run = peel(part, ceil_div(I(args.chunks), I(width))) * I(width) + I(member % width);
  const bool live = run < I(args.chunks) && part < I(args.parts);
  if (!live) run = 0;
  const I column = peel(run, args.chunks_per_run) * W;
  const Offsets<I, 2> kept = locate_in_run(args.kept, run, column);
  in += kept.of[0];

  const I run_length = I(args.kept.axes[0].size.value);
  const I valid = run_length - column;
  const I end = live ? lesser((part + 1) * I(args.part_length), I(args.reduced.count)) : I(0);
  I row = part * I(args.part_length) + I(member / width);
  State states[W];
#pragma unroll
  for (int j = 0; j < W; ++j) states[j] = Reducer::identity();

  if (args.packed != 0 && valid >= W && args.reduced.rank == 1) {
    const I stride = I(args.reduced.axes[0].strides[0]);
    for (; row + (loads_in_flight - 1) * lanes < end; row += loads_in_flight * lanes) {
      Pack<T, W> packs[loads_in_flight];
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i) {
        packs[i] = load_pack<W>(in + (row + i * lanes) * stride);
      }
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i) {
#pragma unroll
        for (int j = 0; j < W; ++j) {
          states[j] = Reducer::merge(states[j], Reducer::lift(packs[i].at[j], row + i * lanes));
        }
      }
    }
  }
  for (; row < end; row += lanes) {
    const Offsets<I, 2> at = locate(args.reduced, row);
    const Pack<T, W> pack =
        load_chunk<W>(in + at.of[0], I(args.kept.axes[0].strides[0]), valid, args.packed != 0);
#pragma unroll
    for (int j = 0; j < W; ++j) {
      states[j] = Reducer::merge(states[j], Reducer::lift(pack.at[j], at.of[1]));
    }
  }

#pragma unroll
  for (int j = 0; j < W; ++j) {
    const State state = merge_columns<Reducer>(states[j], width, args.lanes, scratch, member);
    if (live && member < width && j < valid) {
      write_state<Reducer>(out, partials, args, kept.of[1] + j * I(args.kept.axes[0].strides[1]),
                           run * run_length + column + j, part, state);
    }
  }
}

// A team merges one output's partial states.
template <typename Op, typename Out, typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_partials(
    device Out* out [[buffer(0)]], device const StateOf<Op, T, I>* partials [[buffer(1)]],
    constant ReduceArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Reducer = Reduction<Op, T, I>;
  using State = typename Reducer::State;
  threadgroup State scratch[THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const I output = flat_group<I>(group, groups) * I(THREADS / args.lanes) + I(member / args.lanes);
  const I parts = output < I(args.kept.count) ? I(args.parts) : I(0);
  State state = Reducer::identity();
  for (I part = I(member % args.lanes); part < parts; part += I(args.lanes)) {
    const State partial = partials[output * parts + part];
    state = Reducer::merge(state, partial);
  }
  state = merge_team<Reducer>(state, args.lanes, scratch, member);
  if (parts > 0 && member % args.lanes == 0) {
    out[locate(args.kept, output).of[1]] = convert<Out>(Reducer::result(state, args.reduced.count));
  }
}
