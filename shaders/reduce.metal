// Reductions over any axes of any layout. A team of `args.lanes` threads shares one part of one
// output's work. With one part it writes the output; with more it writes partial states, laid out
// [part][output], for reduce_partials to merge.

#include "args/reduce.h"
#include "lib/convert.h"
#include "lib/fold.h"
#include "lib/locate.h"
#include "lib/occupancy.h"
#include "lib/splice.h"

template <typename Reducer, typename Out, typename To, typename State, typename I>
inline void write_state(To out, device State* partials, constant ReduceArgs& args, I out_offset,
                        I output, I part, State state) {
  if (args.parts == 1) {
    store_one(out + out_offset, convert<Out>(Reducer::result(state, args.reduced.count)));
  } else {
    partials[part * I(args.kept.count) + output] = state;
  }
}

// Aligned chunks, `step` apart, all in flight at once.
template <typename T, int W, int N, typename In, typename I>
inline void fetch_all(thread Fetched<T, W> (&chunks)[N], In run, I first, I step) {
  decltype(request<W>(run)) requested[N];
#pragma unroll
  for (int i = 0; i < N; ++i) requested[i] = request<W>(run + (first + i * step));
#pragma unroll
  for (int i = 0; i < N; ++i) chunks[i] = receive<W>(run + (first + i * step), requested[i]);
}

template <typename Reducer, int W, int N, typename T, typename In, typename I>
inline typename Reducer::State fold_run(In run, I first, I step) {
  Fetched<T, W> chunks[N];
  fetch_all(chunks, run, first, step);
  return fold_chunks<Reducer>(chunks, first, step);
}

// For inputs that run fastest along a reduced axis: a team's threads read neighbouring chunks.
template <typename Op, typename Out, typename T, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_rows(
    device Out* out [[buffer(0)]], device const T* input [[buffer(1)]],
    device StateOf<Op, T, I>* partials [[buffer(2)]], constant ReduceArgs& args [[buffer(3)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Reducer = ReducerOf<Op, T, I>;
  using State = typename Reducer::State;
  threadgroup State scratch[THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const I lanes = I(args.lanes);
  const uint lane_bits = 31 - clz(args.lanes);
  I output = flat_group<I>(group, groups) * I(THREADS >> lane_bits) + I(member >> lane_bits);
  const I part = args.parts == 1 ? I(0) : peel(output, I(args.parts));
  const bool live = output < I(args.kept.count);
  const Offsets<I, 2> kept = locate(args.kept, live ? output : I(0));
  const auto in = TINSMITH_INPUT(input) + kept.of[0];

  const I run_length = I(args.reduced.axes[0].size.value);
  const I stride = I(args.reduced.axes[0].strides[0]);
  const I step = I(args.reduced.axes[0].strides[1]);
  const I end = live ? lesser((part + 1) * I(args.part_length), I(args.chunks)) : I(0);
  I chunk = part * I(args.part_length) + I(member & (args.lanes - 1));
  State state = Reducer::identity();

  if (args.reduced.rank == 1 && stride == 1) {
    // One contiguous run, the common case, needs no index arithmetic. Its aligned middle is read in
    // chunks, and the first part takes the ragged ends.
    const I head = lesser(I((0u - uint(kept.of[0]) - args.phase) % W), run_length);
    const I whole_chunks = (run_length - head) / W;
    const I flat_end = lesser(end, whole_chunks);
    for (; chunk + (loads_in_flight - 1) * lanes < flat_end; chunk += loads_in_flight * lanes) {
      state = Reducer::merge(
          state, fold_run<Reducer, W, loads_in_flight, T>(in, head + chunk * W, lanes * W));
    }
    for (; chunk < flat_end; chunk += lanes) {
      state = Reducer::merge(state, fold_run<Reducer, W, 1, T>(in, head + chunk * W, I(0)));
    }
    const I ragged = live && part == 0 ? run_length - whole_chunks * W : I(0);
    for (I edge = I(member & (args.lanes - 1)); edge < ragged; edge += lanes) {
      const I position = edge < head ? edge : edge + whole_chunks * W;
      const T value = load_one(in + position);
      state = Reducer::merge(state, Reducer::lift(value, position));
    }
    chunk = end;
  }
  for (; chunk < end; chunk += lanes) {
    I run = chunk;
    const I column = peel(run, args.chunks_per_run) * W;
    const Offsets<I, 2> at = locate_in_run(args.reduced, run, column);
    const I valid = run_length - column;
    const Fetched<T, W> pack = fetch_chunk<W>(in + at.of[0], stride, valid, args.packed != 0);
    state = Reducer::merge(state, fold_chunk<Reducer>(pack, valid, at.of[1], step));
  }

  state = merge_team<Reducer>(state, args.lanes, scratch, member);
  if (live && (member & (args.lanes - 1)) == 0) {
    write_state<Reducer, Out>(TINSMITH_RESULT(out), partials, args, kept.of[1], output, part,
                              state);
  }
}

// For evenly spaced rows of a few whole aligned chunks, in the order of reduce_rows. A team of one
// or two threads takes several, or the time would be that of starting threadgroups.
template <typename Op, typename Out, typename T, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_short_rows(
    device Out* out [[buffer(0)]], device const T* in [[buffer(1)]],
    constant ReduceArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  using Reducer = ReducerOf<Op, T, I>;
  using State = typename Reducer::State;

  const uint lane_bits = args.lanes - 1;
  const I teams = I(THREADS >> lane_bits);
  const I first =
      flat_group<I>(group, groups) * teams * short_rows_per_team + I(member >> lane_bits);
  const I rows = I(args.kept.count);
  constant Axis<2>& kept = args.kept.axes[0];
  in += I(args.kept.origins[0]);
  State states[short_rows_per_team];
#pragma unroll
  for (int i = 0; i < short_rows_per_team; ++i) states[i] = Reducer::identity();
#pragma unroll 1
  for (I chunk = I(member & lane_bits); chunk < I(args.chunks); chunk += I(args.lanes)) {
    Fetched<T, W> chunks[short_rows_per_team];
#pragma unroll
    for (int i = 0; i < short_rows_per_team; ++i) {
      const I row = lesser(first + i * teams, rows - 1);
      chunks[i] = fetch<W>(in + (row * I(kept.strides[0]) + chunk * W));
    }
#pragma unroll
    for (int i = 0; i < short_rows_per_team; ++i)
      states[i] = Reducer::merge(states[i], fold_chunk<Reducer>(chunks[i], I(W), chunk * W, I(1)));
  }
#pragma unroll
  for (int i = 0; i < short_rows_per_team; ++i) {
    const I row = first + i * teams;
    if (args.lanes > 1) states[i] = Reducer::merge(states[i], exchange(states[i], 1));
    if (row >= rows || (member & lane_bits) != 0) continue;
    out[I(args.kept.origins[1]) + row * I(kept.strides[1])] =
        convert<Out>(Reducer::result(states[i], args.reduced.count));
  }
}

// For inputs that run fastest along a kept axis: a thread holds W neighbouring outputs, and the
// threads of a team are THREADS / lanes apart.
template <typename Op, typename Out, typename T, int W, typename I, int THREADS>
TINSMITH_GROUPS_PER_CORE(4)
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_columns(
    device Out* out [[buffer(0)]], device const T* input [[buffer(1)]],
    device StateOf<Op, T, I>* partials [[buffer(2)]], constant ReduceArgs& args [[buffer(3)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  using Reducer = ReducerOf<Op, T, I>;
  using State = typename Reducer::State;
  threadgroup Several<State, W> scratch[THREADS];

  const I lanes = I(args.lanes);
  const uint width = THREADS / args.lanes;
  I part = flat_group<I>(group, groups);
  I run = peel(part, ceil_div(I(args.chunks), I(width))) * I(width) + I(member % width);
  const bool live = run < I(args.chunks) && part < I(args.parts);
  if (!live) run = 0;
  const I column = peel(run, args.chunks_per_run) * W;
  const Offsets<I, 2> kept = locate_in_run(args.kept, run, column);
  const auto in = TINSMITH_INPUT(input) + kept.of[0];

  const I run_length = I(args.kept.axes[0].size.value);
  const I valid = run_length - column;
  const I end = live ? lesser((part + 1) * I(args.part_length), I(args.reduced.count)) : I(0);
  I row = part * I(args.part_length) + I(member / width);
  Several<State, W> states;
#pragma unroll
  for (int j = 0; j < W; ++j) states.at[j] = Reducer::identity();

  if (args.packed != 0 && valid >= W && args.reduced.rank == 1) {
    const I stride = I(args.reduced.axes[0].strides[0]);
    for (; row + (loads_in_flight - 1) * lanes < end; row += loads_in_flight * lanes) {
      Fetched<T, W> packs[loads_in_flight];
      fetch_all(packs, in, row * stride, lanes * stride);
#pragma unroll
      for (int j = 0; j < W; ++j) {
        T values[loads_in_flight];
#pragma unroll
        for (int i = 0; i < loads_in_flight; ++i) values[i] = packs[i].at(j);
        states.at[j] =
            Reducer::merge(states.at[j], Folding<Reducer>::template of<1>(values, row, lanes));
      }
    }
  }
  for (; row < end; row += lanes) {
    const Offsets<I, 2> at = locate(args.reduced, row);
    const Fetched<T, W> pack =
        fetch_chunk<W>(in + at.of[0], I(args.kept.axes[0].strides[0]), valid, args.packed != 0);
#pragma unroll
    for (int j = 0; j < W; ++j) {
      states.at[j] = Reducer::merge(states.at[j], Reducer::lift(pack.at(j), at.of[1]));
    }
  }

  states = merge_columns<Each<Reducer>>(states, width, args.lanes, scratch, member);
  if (!live || member >= width) return;
#pragma unroll
  for (int j = 0; j < W; ++j) {
    if (j >= valid) break;
    write_state<Reducer, Out>(TINSMITH_RESULT(out), partials, args,
                              kept.of[1] + j * I(args.kept.axes[0].strides[1]),
                              run * run_length + column + j, part, states.at[j]);
  }
}

// A team merges one output's partial states. Its threads are THREADS / lanes apart.
template <typename Op, typename Out, typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_partials(
    device Out* out [[buffer(0)]], device const StateOf<Op, T, I>* partials [[buffer(1)]],
    constant ReduceArgs& args [[buffer(2)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  using Reducer = ReducerOf<Op, T, I>;
  using State = typename Reducer::State;
  threadgroup State scratch[THREADS];

  const uint width = THREADS / args.lanes;
  const I outputs = I(args.kept.count);
  const I output = flat_group<I>(group, groups) * I(width) + I(member % width);
  const State state =
      merge_partials<Reducer>(partials, output, outputs, I(args.parts), Reducer::identity(), width,
                              args.lanes, scratch, member);
  if (output < outputs && member < width) {
    store_one(TINSMITH_RESULT(out) + locate(args.kept, output).of[1],
              convert<Out>(Reducer::result(state, args.reduced.count)));
  }
}
