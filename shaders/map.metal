// Element-wise ops of one to three inputs, copies and casts included:
//   out = convert<Out>(Op::apply(first, second, third)),
// with each input cast to T's compute type as it is loaded. Each thread takes W consecutive
// elements. Unused inputs, and those given as immediates, are bound but never read. `out` may be an
// input, if both have one layout.

#include "lib/operands.h"

#include "args/map.h"
#include "lib/elementwise.h"
#include "lib/locate.h"
#include "lib/pack.h"

// The type of an input past the functor's last.
struct Unused {
  uint8_t byte;
};

template <typename Stored>
inline bool is_read(int input, constant Immediates& immediates) {
  return !is_same<Stored, Unused>::value && (uint(immediates.mask) >> input & 1) == 0;
}

template <typename T>
struct Input {
  template <typename Stored>
  static Compute<T> of(Stored stored, int input, constant Immediates& immediates) {
    return is_read<Stored>(input, immediates) ? as_operand<T>(widen(stored))
                                              : from_bits<Compute<T>>(immediates.bits[input]);
  }
};

template <typename Op, typename T, typename Out>
struct Apply {
  using Rest = Input<T>;
  using First = conditional_t<is_same<Op, Where>::value, Input<Flag>, Rest>;

  template <typename A>
  static Out to(A a, Unused, Unused, constant Immediates& given) {
    return convert<Out>(Op::apply(First::of(a, 0, given)));
  }
  template <typename A, typename B>
  static Out to(A a, B b, Unused, constant Immediates& given) {
    return convert<Out>(Op::apply(First::of(a, 0, given), Rest::of(b, 1, given)));
  }
  template <typename A, typename B, typename C>
  static Out to(A a, B b, C c, constant Immediates& given) {
    return convert<Out>(
        Op::apply(First::of(a, 0, given), Rest::of(b, 1, given), Rest::of(c, 2, given)));
  }
};

template <typename Op, typename T, typename Out, typename A, typename B, typename C, int W>
inline Pack<Out, W> apply_to_packs(Pack<A, W> a, Pack<B, W> b, Pack<C, W> c,
                                   constant Immediates& immediates) {
  Pack<Out, W> result;
#pragma unroll
  for (int i = 0; i < W; ++i)
    result.at[i] = Apply<Op, T, Out>::to(a.at[i], b.at[i], c.at[i], immediates);
  return result;
}

// Every operand is contiguous and aligned for a pack.
template <typename Op, typename T, typename Out, typename A, typename B, typename C, int W,
          typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void map_dense(
    device Out* out [[buffer(0)]], device const A* first [[buffer(1)]],
    device const B* second [[buffer(2)]], device const C* third [[buffer(3)]],
    constant DenseMapArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  const I start = (flat_group<I>(group, groups) * THREADS + I(member)) * W;
  const I valid = I(args.count) - start;
  if (valid <= 0) return;

  Pack<A, W> a = {};
  Pack<B, W> b = {};
  Pack<C, W> c = {};
  if (valid >= W) {
    if (is_read<A>(0, args.immediates)) a = load_pack<W>(first + start);
    if (is_read<B>(1, args.immediates)) b = load_pack<W>(second + start);
    if (is_read<C>(2, args.immediates)) c = load_pack<W>(third + start);
    store_pack(out + start, apply_to_packs<Op, T, Out>(a, b, c, args.immediates));
    return;
  }
#pragma unroll 1
  for (I index = start; index < start + valid; ++index) {
    if (is_read<A>(0, args.immediates)) a.at[0] = first[index];
    if (is_read<B>(1, args.immediates)) b.at[0] = second[index];
    if (is_read<C>(2, args.immediates)) c.at[0] = third[index];
    out[index] = apply_to_packs<Op, T, Out>(a, b, c, args.immediates).at[0];
  }
}

template <int W, typename I>
inline bool is_packed(constant MapArgs& args, int operand, I offset) {
  return args.walk.axes[0].strides[operand] == 1 && (uint(offset) + args.phases[operand]) % W == 0;
}

template <int W, typename T, typename I>
inline Pack<T, W> load_input(device const T* source, int input, constant MapArgs& args,
                             Offsets<I, 1 + map_inputs> offsets, I valid) {
  if (!is_read<T>(input, args.immediates)) return {};
  const I offset = offsets.of[1 + input];
  return load_chunk<W>(source + offset, I(args.walk.axes[0].strides[1 + input]), valid,
                       is_packed<W>(args, 1 + input, offset));
}

// Any strides. A thread whose elements lie in one run moves each operand as a pack if it can.
template <typename Op, typename T, typename Out, typename A, typename B, typename C, int W,
          typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void map_strided(
    device Out* out [[buffer(0)]], device const A* first [[buffer(1)]],
    device const B* second [[buffer(2)]], device const C* third [[buffer(3)]],
    constant MapArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  I run = (flat_group<I>(group, groups) * THREADS + I(member)) * W;
  I left = lesser(I(args.walk.count) - run, I(W));
  I column = peel(run, args.walk.axes[0].size);
  for (; left > 0; ++run, column = 0) {
    const I valid = lesser(left, I(args.walk.axes[0].size.value) - column);
    const Offsets<I, 1 + map_inputs> offsets = locate_in_run(args.walk, run, column);
    const Pack<A, W> a = load_input<W>(first, 0, args, offsets, valid);
    const Pack<B, W> b = load_input<W>(second, 1, args, offsets, valid);
    const Pack<C, W> c = load_input<W>(third, 2, args, offsets, valid);
    store_chunk(out + offsets.of[0], I(args.walk.axes[0].strides[0]), valid,
                is_packed<W>(args, 0, offsets.of[0]),
                apply_to_packs<Op, T, Out>(a, b, c, args.immediates));
    left -= valid;
  }
}
