// The last step of every matrix product: scale, add c, round once.
#pragma once

#include "args/matmul.h"
#include "lib/locate.h"

template <typename T>
using Summed = Wrapping<Compute<T>>;

inline float times(constant Factor& factor, float value) { return factor.real * value; }

template <typename Integer>
inline Integer times(constant Factor& factor, Integer value) {
  return Integer(factor.integer) * value;
}

template <typename I>
inline I matrix_offset(constant MatmulArgs& args, Offsets<I, matrix_operands> batch, int operand,
                       I row, I column) {
  return batch.of[operand] + row * I(args.strides[operand].row) +
         column * I(args.strides[operand].column);
}

// With a beta of zero, `c` is not read.
template <typename T, typename I>
inline T load_addend(device const T* c, constant MatmulArgs& args,
                     Offsets<I, matrix_operands> batch, I row, I column) {
  T addend = {};
  if (args.beta.is_zero == 0) addend = c[matrix_offset(args, batch, matrix_c, row, column)];
  return addend;
}

// `out` may be `c`, if both have one layout.
template <typename Out, typename T, typename I>
inline void write_product(device Out* out, T addend, constant MatmulArgs& args,
                          Offsets<I, matrix_operands> batch, I row, I column, Summed<T> product) {
  Summed<T> result = times(args.alpha, product);
  if (args.beta.is_zero == 0) result += times(args.beta, Summed<T>(addend));
  out[matrix_offset(args, batch, matrix_out, row, column)] = Out(result);
}
