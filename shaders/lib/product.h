// The last step of every matrix product: scale, add c, round once.
#pragma once

#include "args/matmul.h"
#include "lib/head_start.h"
#include "lib/locate.h"
#include "lib/splice.h"

template <typename T>
using Summed = Wrapping<Compute<T>>;

inline float times(constant Factor& factor, float value) { return factor.real * value; }

template <typename Integer>
inline Integer times(constant Factor& factor, Integer value) {
  return Integer(factor.integer) * value;
}

// Spelled out, since a compiler could join the addition with either product, and not always the
// same.
inline float add_times(constant Factor& factor, float value, float sum) {
  return fma(factor.real, value, sum);
}

template <typename Integer>
inline Integer add_times(constant Factor& factor, Integer value, Integer sum) {
  return sum + times(factor, value);
}

template <typename I>
inline I matrix_offset(constant MatmulArgs& args, Offsets<I, matrix_operands> batch, int operand,
                       I row, I column) {
  return batch.of[operand] + row * I(args.strides[operand].row) +
         column * I(args.strides[operand].column);
}

template <typename I>
inline Offsets<I, matrix_operands> locate_matrices(constant MatmulArgs& args,
                                                   device const int* picks, I batch) {
  Offsets<I, matrix_operands> starts = locate(args.batch, batch);
  if (args.has_picks != 0) starts.of[matrix_b] += I(picks[batch]) * I(args.pick_stride);
  return starts;
}

// With a beta of zero, `c` is not read.
template <typename T, typename I>
inline T load_addend(device const T* c, constant MatmulArgs& args,
                     Offsets<I, matrix_operands> batch, I row, I column) {
  T addend = {};
  if (args.beta.is_zero == 0) addend = c[matrix_offset(args, batch, matrix_c, row, column)];
  return addend;
}

template <typename Out, typename T>
inline Out finish_product(T addend, constant MatmulArgs& args, Summed<T> product) {
  Summed<T> result = times(args.alpha, product);
  if (args.beta.is_zero == 0) result = add_times(args.beta, Summed<T>(addend), result);
  return Out(result);
}

// `out` may be `c`, if both have one layout.
template <typename Out, typename To, typename T, typename I>
inline void write_product(To out, T addend, constant MatmulArgs& args,
                          Offsets<I, matrix_operands> batch, I row, I column, Summed<T> product) {
  store_one(out + matrix_offset(args, batch, matrix_out, row, column),
            finish_product<Out>(addend, args, product));
}

// The packs of the row at offset `row`, from `k` on, `step` apart. Those from `end` on are zeros.
template <typename T, int W, int LOADS, typename From, typename I>
inline void fetch_along(thread Fetched<T, W> (&packs)[LOADS], From from, I row, I k, I step,
                        I end) {
#pragma unroll
  for (int i = 0; i < LOADS; ++i) {
    packs[i] = {};
    if (k + i * step < end) packs[i] = fetch<W>(from + (row + k + i * step));
  }
}

template <int LOADS, typename T, typename I>
inline void prefetch_along(device const T* from, I k, I step, I end) {
#pragma unroll
  for (int i = 0; i < LOADS; ++i) {
    if (k + i * step < end) prefetch(from + (k + i * step));
  }
}

// Across the packs first: pack by pack, the compiler puts loads off, and their waits add up.
template <typename T, int W, int LOADS>
inline Summed<T> add_dots(Summed<T> sum, thread const Fetched<T, W> (&factors)[LOADS],
                          thread const Fetched<T, W> (&packs)[LOADS]) {
#pragma unroll
  for (int j = 0; j < W; ++j) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) sum += Summed<T>(factors[i].at(j)) * Summed<T>(packs[i].at(j));
  }
  return sum;
}
