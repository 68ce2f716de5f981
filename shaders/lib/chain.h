// What a generated Chain is written in (csrc/fusion/shader_writer.cpp), and the objects through
// which kernels reach one. Its operands share a flat index, and a chunk starts at a multiple of W.
//
//   Inputs<W>, load_early, load_late   Chunks that its stages need, and that only its stores do.
//   Known, start, store_row            Its values for one row, and the results of its stages.
//   Stage0, Stage1, ...                Each reduction, norm or product that it surrounds.
//   Outputs<W>, evaluate, store        Its results for each element.
#pragma once

#include "lib/operands.h"

#include "args/chain.h"
#include "lib/elementwise.h"
#include "lib/splice.h"

// A value as memory would hold it, and as the next op would load it.
template <typename T>
struct Element {
  T stored;
  Compute<T> wide;
};

template <typename T>
inline Element<T> element_of(T stored) {
  return {stored, widen(stored)};
}

template <typename T>
inline Element<T> scalar_of(uint64_t bits) {
  using Bits = conditional_t<
      sizeof(T) == 1, uint8_t,
      conditional_t<sizeof(T) == 2, uint16_t, conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;
  return element_of(as_type<T>(Bits(bits)));
}
template <>
inline Element<Flag> scalar_of<Flag>(uint64_t bits) {
  return element_of(Flag{uint8_t(bits)});
}
template <>
inline Element<Float64> scalar_of<Float64>(uint64_t bits) {
  return element_of(Float64{bits});
}

// An op's result. A zero that the compiler can't see through keeps it from joining this op's last
// multiplication with the next one's addition, which would round once where the two ops round
// twice.
template <typename T, bool IS_REAL = is_same<Compute<T>, float>::value>
struct Sealed {
  static Element<T> of(T result, uint64_t) { return element_of(result); }
};

template <typename T>
struct Sealed<T, true> {
  static Element<T> of(T result, uint64_t zero) {
    using Bits = conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
#ifdef TINSMITH_TRANSLATED
    // There, nothing sees through the rounding to 16 bits.
    if (sizeof(T) == 2) return element_of(result);
#endif
    return element_of(as_type<T>(Bits(as_type<Bits>(result) + Bits(zero))));
  }
};

template <typename T, typename From>
inline Element<T> result_of(From value, uint64_t zero, bool may_join) {
  return may_join ? Sealed<T>::of(convert<T>(value), zero) : element_of(convert<T>(value));
}

template <typename Op, typename Out, typename Operand, typename... Inputs>
inline Element<Out> apply_to(uint64_t zero, Inputs... inputs) {
  constexpr bool ends_in_no_product =
      is_same<Op, Add>::value || is_same<Op, Subtract>::value || is_same<Op, Identity>::value;
  return result_of<Out>(Op::apply(as_operand<Operand>(inputs.wide)...), zero, !ends_in_no_product);
}

#ifdef TINSMITH_TRANSLATED
inline Element<bfloat> as_bfloat(float wide) {
  return {as_type<bfloat>(ushort(as_type<uint>(wide) >> 16)), wide};
}

template <>
inline Element<bfloat> result_of<bfloat, float>(float value, uint64_t, bool) {
  return {bfloat(value), msl_detail::through_bfloat(value)};
}

// Fewer instructions, for the same bits.
template <>
inline Element<bfloat> apply_to<Add, bfloat, bfloat>(uint64_t, Element<bfloat> x,
                                                     Element<bfloat> y) {
  return as_bfloat(msl_detail::bfloat_fma(x.wide, 1.0f, y.wide));
}
template <>
inline Element<bfloat> apply_to<Subtract, bfloat, bfloat>(uint64_t, Element<bfloat> x,
                                                          Element<bfloat> y) {
  return as_bfloat(msl_detail::bfloat_fma(y.wide, -1.0f, x.wide));
}
template <>
inline Element<bfloat> apply_to<Multiply, bfloat, bfloat>(uint64_t, Element<bfloat> x,
                                                          Element<bfloat> y) {
  return as_bfloat(msl_detail::bfloat_product(x.wide, y.wide));
}
// No quotient of bfloats lies near enough a tie for two steps of float to matter.
template <>
inline Element<bfloat> apply_to<Divide, bfloat, bfloat>(uint64_t, Element<bfloat> x,
                                                        Element<bfloat> y) {
  return result_of<bfloat>(msl_detail::near_quotient(x.wide, y.wide), 0, false);
}
template <>
inline Element<float> apply_to<Multiply, float, float>(uint64_t, Element<float> x,
                                                       Element<float> y) {
  return element_of(msl_detail::plain_product(x.wide, y.wide));
}
#endif

template <typename T>
inline Element<T> either(bool holds, Element<T> x, Element<T> y) {
  return {holds ? x.stored : y.stored, holds ? x.wide : y.wide};
}

// A Layout has `at`, from the flat index to an offset. Chunks of up to `packs` are contiguous and
// aligned there, and those of up to `repeats` are one element.
template <int W, typename Layout, typename T, typename Index>
inline Fetched<T, W> load_operand(device const T* base, Index index) {
  if (W <= int(Layout::packs)) return fetch<W>(base + Layout::at(index));
  if (W <= int(Layout::repeats)) return filled<W>(base[Layout::at(index)]);
  Pack<T, W> values;
#pragma unroll
  for (int i = 0; i < W; ++i) values.at[i] = base[Layout::at(index + Index(i))];
  Fetched<T, W> fetched;
  fetched.set(values);
  return fetched;
}

template <int W, typename Layout, typename T, typename Index>
inline void store_operand(device T* base, Index index, Pack<T, W> values) {
  if (W <= int(Layout::packs)) return store_pack(base + Layout::at(index), values);
#pragma unroll
  for (int i = 0; i < W; ++i) base[Layout::at(index + Index(i))] = values.at[i];
}

template <typename Chain, int W>
using InputsOf = typename Chain::template Inputs<W>;

template <int W, typename Chain>
inline void store_elements(Chain chain, typename Chain::Index index, InputsOf<Chain, W> inputs,
                           typename Chain::Known known) {
  typename Chain::template Outputs<W> outputs = {};
#pragma unroll
  for (int i = 0; i < W; ++i) chain.template evaluate<W>(outputs, inputs, i, known);
  chain.template store<W>(outputs, index);
}

template <int W, typename Stage, typename Chain>
inline Fetched<typename Stage::In, W> input_of(Chain chain, InputsOf<Chain, W> inputs,
                                               typename Chain::Known known) {
  Pack<typename Stage::In, W> values;
#pragma unroll
  for (int i = 0; i < W; ++i)
    values.at[i] = Stage::template input<W>(chain.args, inputs, i, known).stored;
  Fetched<typename Stage::In, W> chunk;
  chunk.set(values);
  return chunk;
}

enum : int { as_input, as_result };

// Stands for a pointer into the input or the result of the chain's only stage.
template <typename Chain, int ROLE>
struct Spliced {
  Chain chain;
  typename Chain::Index index;

  template <typename I>
  Spliced operator+(I offset) const thread {
    return {chain, index + typename Chain::Index(offset)};
  }
};

template <typename Chain>
using TakenBy = typename Chain::Stage0::In;
template <typename Chain>
using GivenBy = typename Chain::Stage0::Out;

template <int W, typename Chain>
inline InputsOf<Chain, W> request(Spliced<Chain, as_input> source) {
  InputsOf<Chain, W> inputs = {};
  source.chain.template load_early<W>(inputs, source.index);
  if (Chain::reduces) source.chain.template load_late<W>(inputs, source.index);
  return inputs;
}

// A reduction reads each element once, so that is when the chain's other results are stored.
template <int W, typename Chain>
inline Fetched<TakenBy<Chain>, W> receive(Spliced<Chain, as_input> source,
                                          InputsOf<Chain, W> inputs, bool is_requested = true) {
  const typename Chain::Known known = {};
  if (Chain::reduces) store_elements<W>(source.chain, source.index, inputs, known);
  const Fetched<TakenBy<Chain>, W> zeros = {};
  const Fetched<TakenBy<Chain>, W> chunk =
      input_of<W, typename Chain::Stage0>(source.chain, inputs, known);
  return is_requested ? chunk : zeros;
}

template <int W, typename Chain>
inline Fetched<TakenBy<Chain>, W> fetch(Spliced<Chain, as_input> source) {
  return receive<W>(source, request<W>(source));
}

template <typename Chain>
inline TakenBy<Chain> load_one(Spliced<Chain, as_input> source) {
  return fetch<1>(source).at(0);
}

template <int W, typename Chain, typename I>
inline Fetched<TakenBy<Chain>, W> fetch_chunk(Spliced<Chain, as_input> source, I stride, I valid,
                                              bool packed) {
  if (packed && valid >= W) return fetch<W>(source);
  Pack<TakenBy<Chain>, W> values = {};
#pragma unroll
  for (int i = 0; i < W; ++i) {
    if (i < valid) values.at[i] = load_one(source + i * stride);
  }
  Fetched<TakenBy<Chain>, W> chunk;
  chunk.set(values);
  return chunk;
}

template <int W, typename Chain>
inline InputsOf<Chain, W> prepare(Spliced<Chain, as_result> target) {
  InputsOf<Chain, W> inputs = {};
  target.chain.template load_late<W>(inputs, target.index);
  return inputs;
}

template <int W, typename Chain>
inline void store_result(Spliced<Chain, as_result> target, InputsOf<Chain, W> inputs,
                         Fetched<TakenBy<Chain>, W> given, Pack<GivenBy<Chain>, W> result) {
  typename Chain::template Outputs<W> outputs = {};
#pragma unroll
  for (int i = 0; i < W; ++i) {
    typename Chain::Known known = {};
    known.given = element_of(given.at(i));
    Chain::Stage0::take(target.chain.args, known, result.at[i]);
    target.chain.template evaluate<W>(outputs, inputs, i, known);
  }
  target.chain.template store<W>(outputs, target.index);
}

template <typename Chain>
inline void store_one(Spliced<Chain, as_result> target, GivenBy<Chain> result) {
  typename Chain::Known known = target.chain.start(target.index);
  Chain::Stage0::take(target.chain.args, known, result);
  if (Chain::reduces) return target.chain.store_row(known, target.index);
  store_elements<1>(target.chain, target.index, prepare<1>(target), known);
}

// Two columns of a product, for a chain that has an element for each such pair.
template <typename Chain>
inline void store_pair(Spliced<Chain, as_result> target, InputsOf<Chain, 1> inputs,
                       GivenBy<Chain> first, GivenBy<Chain> second) {
  typename Chain::Known known = {};
  Chain::Stage0::take(target.chain.args, known, first);
  Chain::Stage1::take(target.chain.args, known, second);
  store_elements<1>(target.chain, target.index, inputs, known);
}

// As a tiled Sum's `store_row`.
template <typename Sum, typename Chain, typename I>
inline void store_tile_row(thread const Sum& sum, int r, Spliced<Chain, as_result> to, I count,
                           I stride, bool) {
  const Fetched<TakenBy<Chain>, 1> no_input = {};
  InputsOf<Chain, 1> inputs[Sum::columns] = {};
#pragma unroll
  for (int c = 0; c < Sum::columns; ++c) {
    if (sum.column(c) < count) inputs[c] = prepare<1>(to + sum.column(c) * stride);
  }
#pragma unroll
  for (int c = 0; c < Sum::columns; ++c) {
    const Pack<GivenBy<Chain>, 1> result = {{GivenBy<Chain>(sum.at(r, c))}};
    if (sum.column(c) < count)
      store_result<1>(to + sum.column(c) * stride, inputs[c], no_input, result);
  }
}
