// Arithmetic on 16-bit floats that lie two to a word, and products of operands that the lanes hold.
// Tensor cores have instructions for both. Elsewhere they are right but slow, and no plan picks
// them.
#pragma once

#include "lib/pack.h"

using Eight = Pack<uint, 4>;

template <typename T>
inline float half_of(uint pair, int which) {
  return float(as_type<T>(ushort(pair >> 16 * which)));
}

// One half in both places, which costs nothing as an operand of `fma_pairs`.
inline uint doubled(uint pair, int which) {
#ifdef TINSMITH_TRANSLATED
  if (msl_detail::has_quads) return msl_detail::doubled(pair, which);
#endif
  return (pair >> 16 * which & 0xffffu) * 0x10001u;
}

template <typename T>
inline uint pair_of(float first, float second) {
#ifdef TINSMITH_TRANSLATED
  if (msl_detail::has_quads) return msl_detail::pair_of<T>(first, second);
#endif
  return uint(as_type<ushort>(T(first))) | uint(as_type<ushort>(T(second))) << 16;
}

template <typename T>
inline uint fma_pairs(uint a, uint b, uint c) {
#ifdef TINSMITH_TRANSLATED
  if (msl_detail::has_quads) return msl_detail::fma_pairs<T>(a, b, c);
#endif
  return pair_of<T>(fma(half_of<T>(a, 0), half_of<T>(b, 0), half_of<T>(c, 0)),
                    fma(half_of<T>(a, 1), half_of<T>(b, 1), half_of<T>(c, 1)));
}

// A quad is four neighbouring lanes. Between them they hold 32 values of two rows, `a`, and of one
// column, `b`. Lane i of a quad gets its rows' dot products with the columns of quads 2i and 2i
// + 1.
template <typename T>
inline void add_quad_products(thread float (&sums)[2][2], thread const Eight (&a)[2], Eight b,
                              uint lane) {
#ifdef TINSMITH_TRANSLATED
  if (msl_detail::has_quads) return msl_detail::add_quad_products<T>(sums, a, b);
#endif
  for (uint quad = 0; quad < 8; ++quad) {
    float dots[2] = {};
    for (int i = 0; i < 4; ++i) {
      const uint column = simd_shuffle(b.at[i], ushort(4 * quad + lane % 4));
      for (int j = 0; j < 4; ++j)
        dots[j / 2] += half_of<T>(a[j / 2].at[i], j % 2) * half_of<T>(column, j % 2);
    }
    for (int row = 0; row < 2; ++row) {
      dots[row] += simd_shuffle_xor(dots[row], 1);
      dots[row] += simd_shuffle_xor(dots[row], 2);
      if (quad / 2 == lane % 4) sums[row][quad % 2] += dots[row];
    }
  }
}
