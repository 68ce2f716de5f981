// What the library needs of CUDA for single values.
#pragma once

#include "rounding.h"

#define MSL_LIBM(name) ::name

namespace msl_detail {

template <typename To, typename From>
inline To copy_bits(From value) {
  To result;
  ::memcpy(&result, &value, sizeof(To));
  return result;
}

constexpr float float_infinity() { return __INFINITY__; }
constexpr float float_nan() { return __NAN__; }

// NVRTC 12.0 can't cast bits in a constant expression, so these two work them out.
constexpr uint bits_of_float(float value) {
  if (!__builtin_is_constant_evaluated()) return __float_as_uint(value);
  if (value != value) return 0x7fc00000;
  const bool negative = (value == 0.0f ? 1.0f / value : value) < 0.0f;
  float magnitude = negative ? -value : value;
  if (magnitude == float_infinity()) return uint(negative) << 31 | 0x7f800000;
  uint exponent = 126;
  for (; magnitude >= 2.0f; ++exponent) magnitude *= 0.5f;
  for (; magnitude < 1.0f && exponent > 0; --exponent) magnitude *= 2.0f;
  return uint(negative) << 31 | ((exponent << 23) + uint(magnitude * 0x1p23f));
}

constexpr float float_of_bits(uint bits) {
  if (!__builtin_is_constant_evaluated()) return __uint_as_float(bits);
  const uint exponent = bits >> 23 & 0xff;
  const uint fraction = bits & 0x7fffff;
  if (exponent == 0xff && fraction != 0) return float_nan();
  if (exponent == 0xff) return bits >> 31 != 0 ? -float_infinity() : float_infinity();
  float magnitude = float(exponent == 0 ? 2 * fraction : fraction | 0x800000) * 0x1p-23f;
  for (uint at = 127; at < exponent; ++at) magnitude *= 2.0f;
  for (uint at = 127; at > exponent; --at) magnitude *= 0.5f;
  return bits >> 31 != 0 ? -magnitude : magnitude;
}

inline ushort convert_to_half(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

inline float convert_from_half(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

inline ushort convert_to_bfloat(float value) {
#if __CUDA_ARCH__ >= 800
  ushort bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  return round_to_bfloat(value);
#endif
}

// The nearest bfloat, as a float. It is one instruction, where narrowing and widening are two.
inline float through_bfloat(float value) {
#if __CUDA_ARCH__ >= 800
  uint bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(bits) : "f"(value));
  return __uint_as_float(bits);
#else
  return __uint_as_float(uint(round_to_bfloat(value)) << 16);
#endif
}

// a * b + c for floats that are bfloats, rounded once to another.
inline float bfloat_fma(float a, float b, float c) {
#if __CUDA_ARCH__ >= 800
  uint bits;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;"
      : "=r"(bits)
      : "r"(__float_as_uint(a)), "r"(__float_as_uint(b)), "r"(__float_as_uint(c)));
  return __uint_as_float(bits);
#else
  return through_bfloat(__fmaf_rn(a, b, c));
#endif
}

// With -0 in both halves of the addend, it needs no register.
inline float bfloat_product(float a, float b) {
  return bfloat_fma(a, b, __uint_as_float(__CUDA_ARCH__ >= 800 ? 0x80008000 : 0x80000000));
}

// Within two steps. What follows from `b` alone is shared by all that it divides.
inline float near_quotient(float a, float b) {
  float quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(a), "f"(b));
  return quotient;
}

// IEEE 754's maximum, in one instruction: NaN passes, and +0 is above -0.
constexpr bool has_maximum = __CUDA_ARCH__ >= 800;
inline float maximum(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
#endif
  return a;
}

constexpr ushort float_to_half(float value) {
  return __builtin_is_constant_evaluated() ? round_to_half(value) : convert_to_half(value);
}
constexpr float half_to_float(ushort bits) {
  return __builtin_is_constant_evaluated() ? widen_half(bits) : convert_from_half(bits);
}
constexpr ushort float_to_bfloat(float value) {
  return __builtin_is_constant_evaluated() ? round_to_bfloat(value) : convert_to_bfloat(value);
}

// MSL lets a denormal result be flushed to zero, which makes this one instruction and not four.
inline float power_of_two(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}
inline float quick_exp(float x) { return power_of_two(x * 1.442695041f); }
inline float quick_divide(float x, float y) {
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(y));
  return x * reciprocal;
}
inline float reciprocal_root(float x) { return ::rsqrtf(x); }

// Never fused with a product before it, which would give two lanes different sums of the same pair.
inline float plain_sum(float a, float b) { return __fadd_rn(a, b); }
// Never fused with a sum after it.
inline float plain_product(float a, float b) { return __fmul_rn(a, b); }

constexpr bool has_byte_permute = true;
inline uint permute_bytes(uint low, uint high, uint picks) { return __byte_perm(low, high, picks); }

inline int leading_zeros(uint x) { return __clz(x); }
inline int leading_zeros(ulong x) { return __clzll(x); }
inline int count_ones(uint x) { return __popc(x); }
inline int count_ones(ulong x) { return __popcll(x); }
inline uint reversed_bits(uint x) { return __brev(x); }
inline uint high_product(uint a, uint b) { return __umulhi(a, b); }
inline ulong high_product(ulong a, ulong b) { return __umul64hi(a, b); }

}  // namespace msl_detail

// Clang's, which Apple's compiler has and NVRTC lacks. Shaders call them in constant expressions.
constexpr int __builtin_ctz(uint x) { return x % 2 != 0 || x == 0 ? 0 : 1 + __builtin_ctz(x / 2); }
constexpr int __builtin_clz(uint x) { return x == 0 ? 32 : __builtin_clz(x / 2) - 1; }
constexpr int __builtin_popcount(uint x) {
  return x == 0 ? 0 : 1 + __builtin_popcount(x & (x - 1));
}
