// What the library needs of the host's compiler for single values.
#pragma once

#include "rounding.h"

#define MSL_LIBM(name) __builtin_##name

namespace msl_detail {

template <typename To, typename From>
constexpr To copy_bits(From value) {
  return __builtin_bit_cast(To, value);
}

constexpr float float_infinity() { return __builtin_inff(); }
constexpr float float_nan() { return __builtin_nanf(""); }
constexpr uint bits_of_float(float value) { return __builtin_bit_cast(uint, value); }
constexpr float float_of_bits(uint bits) { return __builtin_bit_cast(float, bits); }

constexpr ushort float_to_half(float value) { return round_to_half(value); }
constexpr float half_to_float(ushort bits) { return widen_half(bits); }
constexpr ushort float_to_bfloat(float value) { return round_to_bfloat(value); }
inline float through_bfloat(float value) {
  return float_of_bits(uint(round_to_bfloat(value)) << 16);
}
inline float bfloat_fma(float a, float b, float c) { return through_bfloat(a * b + c); }
inline float bfloat_product(float a, float b) { return through_bfloat(a * b); }
inline float near_quotient(float a, float b) { return a / b; }

constexpr bool has_maximum = false;
float maximum(float a, float b);
constexpr bool has_byte_permute = false;
uint permute_bytes(uint low, uint high, uint picks);
constexpr bool has_quads = false;
uint doubled(uint pair, int which);
template <typename T>
uint pair_of(float first, float second);
template <typename T>
uint fma_pairs(uint a, uint b, uint c);
template <typename T, typename Eight>
void add_quad_products(float (&sums)[2][2], const Eight (&a)[2], Eight b);

inline float power_of_two(float x) { return __builtin_exp2f(x); }
inline float quick_exp(float x) { return __builtin_expf(x); }
inline float quick_divide(float x, float y) { return x / y; }
inline float reciprocal_root(float x) { return 1.0f / __builtin_sqrtf(x); }

inline float plain_sum(float a, float b) { return a + b; }
inline float plain_product(float a, float b) { return __builtin_fmaf(a, b, -0.0f); }

inline int leading_zeros(uint x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int leading_zeros(ulong x) { return x == 0 ? 64 : __builtin_clzl(x); }
inline int count_ones(ulong x) { return __builtin_popcountl(x); }
inline uint high_product(uint a, uint b) { return uint(ulong(a) * b >> 32); }
inline ulong high_product(ulong a, ulong b) { return ulong(__uint128_t(a) * b >> 64); }

inline uint reversed_bits(uint x) {
  uint reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}

}  // namespace msl_detail
