// Element-wise ops of one to three inputs, copies and casts included:
//   out = convert<Out>(Op::apply(first, second, third)).
// Each thread takes W consecutive elements. Inputs past ARITY, and those given as immediates, are
// bound but never read. `out` may be an input, if both have one layout.

#include "args/map.h"
#include "lib/convert.h"
#include "lib/locate.h"
#include "lib/map_ops.h"
#include "lib/pack.h"

template <typename Op, int ARITY>
struct Apply;

template <typename Op>
struct Apply<Op, 1> {
  template <typename Out, typename First, typename Rest>
  static Out to(First first, Rest, Rest) {
    return convert<Out>(Op::apply(first));
  }
};

template <typename Op>
struct Apply<Op, 2> {
  template <typename Out, typename First, typename Rest>
  static Out to(First first, Rest second, Rest) {
    return convert<Out>(Op::apply(first, second));
  }
};

template <typename Op>
struct Apply<Op, 3> {
  template <typename Out, typename First, typename Rest>
  static Out to(First first, Rest second, Rest third) {
    return convert<Out>(Op::apply(first, second, third));
  }
};

template <typename T>
inline T from_bits(uint64_t bits) {
  return T(bits);
}
template <>
inline float from_bits<float>(uint64_t bits) {
  return as_type<float>(uint(bits));
}
template <>
inline Float64 from_bits<Float64>(uint64_t bits) {
  return {bits};
}

template <int ARITY>
inline bool is_read(int input, constant Immediates& immediates) {
  return input < ARITY && (uint(immediates.mask) >> input & 1) == 0;
}

template <int ARITY, typename T>
inline Compute<T> input_value(T stored, int input, constant Immediates& immediates) {
  return is_read<ARITY>(input, immediates) ? widen(stored)
                                           : from_bits<Compute<T>>(immediates.bits[input]);
}

template <typename Op, int ARITY, typename Out, typename First, typename Rest, int W>
inline Pack<Out, W> apply_to_packs(Pack<First, W> first, Pack<Rest, W> second, Pack<Rest, W> third,
                                   constant Immediates& immediates) {
  Pack<Out, W> result;
#pragma unroll
  for (int i = 0; i < W; ++i) {
    result.at[i] =
        Apply<Op, ARITY>::template to<Out>(input_value<ARITY>(first.at[i], 0, immediates),
                                           input_value<ARITY>(second.at[i], 1, immediates),
                                           input_value<ARITY>(third.at[i], 2, immediates));
  }
  return result;
}

// Every operand is contiguous and aligned for a pack.
template <typename Op, int ARITY, typename Out, typename First, typename Rest, int W, typename I,
          int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void map_dense(
    device Out* out [[buffer(0)]], device const First* first [[buffer(1)]],
    device const Rest* second [[buffer(2)]], device const Rest* third [[buffer(3)]],
    constant DenseMapArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  const I start = (flat_group<I>(group, groups) * THREADS + I(member)) * W;
  const I valid = I(args.count) - start;
  if (valid <= 0) return;

  Pack<First, W> a = {};
  Pack<Rest, W> b = {};
  Pack<Rest, W> c = {};
  if (valid >= W) {
    if (is_read<ARITY>(0, args.immediates)) a = load_pack<W>(first + start);
    if (is_read<ARITY>(1, args.immediates)) b = load_pack<W>(second + start);
    if (is_read<ARITY>(2, args.immediates)) c = load_pack<W>(third + start);
    store_pack(out + start, apply_to_packs<Op, ARITY, Out>(a, b, c, args.immediates));
    return;
  }
#pragma unroll 1
  for (I index = start; index < start + valid; ++index) {
    if (is_read<ARITY>(0, args.immediates)) a.at[0] = first[index];
    if (is_read<ARITY>(1, args.immediates)) b.at[0] = second[index];
    if (is_read<ARITY>(2, args.immediates)) c.at[0] = third[index];
    out[index] = apply_to_packs<Op, ARITY, Out>(a, b, c, args.immediates).at[0];
  }
}

template <int W, typename I>
inline bool is_packed(constant MapArgs& args, int operand, I offset) {
  return args.walk.axes[0].strides[operand] == 1 && (uint(offset) + args.phases[operand]) % W == 0;
}

template <int W, int ARITY, typename T, typename I>
inline Pack<T, W> load_input(device const T* source, int input, constant MapArgs& args,
                             Offsets<I, 1 + map_inputs> offsets, I valid) {
  if (!is_read<ARITY>(input, args.immediates)) return {};
  const I offset = offsets.of[1 + input];
  return load_chunk<W>(source + offset, I(args.walk.axes[0].strides[1 + input]), valid,
                       is_packed<W>(args, 1 + input, offset));
}

// Any strides. A thread whose elements lie in one run moves each operand as a pack if it can.
template <typename Op, int ARITY, typename Out, typename First, typename Rest, int W, typename I,
          int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void map_strided(
    device Out* out [[buffer(0)]], device const First* first [[buffer(1)]],
    device const Rest* second [[buffer(2)]], device const Rest* third [[buffer(3)]],
    constant MapArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  I run = (flat_group<I>(group, groups) * THREADS + I(member)) * W;
  I left = lesser(I(args.walk.count) - run, I(W));
  I column = peel(run, args.walk.axes[0].size);
  for (; left > 0; ++run, column = 0) {
    const I valid = lesser(left, I(args.walk.axes[0].size.value) - column);
    const Offsets<I, 1 + map_inputs> offsets = locate_in_run(args.walk, run, column);
    const Pack<First, W> a = load_input<W, ARITY>(first, 0, args, offsets, valid);
    const Pack<Rest, W> b = load_input<W, ARITY>(second, 1, args, offsets, valid);
    const Pack<Rest, W> c = load_input<W, ARITY>(third, 2, args, offsets, valid);
    store_chunk(out + offsets.of[0], I(args.walk.axes[0].strides[0]), valid,
                is_packed<W>(args, 0, offsets.of[0]),
                apply_to_packs<Op, ARITY, Out>(a, b, c, args.immediates));
    left -= valid;
  }
}
