// Elementary functions on vectors, within a few units in the last place.
// The polynomials are minimax fits over the ranges that the reductions leave.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "backends/cpu/kernels/simd.h"

namespace tinsmith::cpu::TINSMITH_ISA {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
// Adding this rounds to an integer, which then stands in the low bits.
inline constexpr float rounder = 0x1.8p23F;
// ln 2 in two parts, the first short enough for its multiples to be exact.
inline constexpr float ln2_high = 0.693359375F;
inline constexpr float ln2_low = -2.12194440e-4F;

template <typename... Rest>
[[gnu::always_inline]] inline Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = splat(highest);
  ((sum = sum * x + rest), ...);
  return sum;
}

inline Floats fabs(Floats x) { return as<Floats>(as<Words>(x) & 0x7fffffff); }
inline Floats flip_sign(Floats x, Words by) { return as<Floats>(as<Words>(x) ^ (by & 0x80000000)); }
inline Floats power_of_two(Ints exponent) { return as<Floats>((as<Words>(exponent) + 127) << 23); }

// e^x is the result times 2^n. `shifted` is n + `bias`, which is `rounder` or a little more.
[[gnu::always_inline]] inline Floats exp_fraction(Floats x, float bias, Words& shifted) {
  const Floats sum = x * std::numbers::log2e_v<float> + bias;
  shifted = as<Words>(sum);
  const Floats whole = sum - bias;
  const Floats r = x - whole * ln2_high - whole * ln2_low;
  return polynomial(r, 0.00138154521F, 0.00836874172F, 0.0416683778F, 0.166665211F, 0.49999994F,
                    1.0F, 1.0F);
}

[[gnu::always_inline]] inline Floats exp(Floats x) {
  Words shifted;
  const Floats fraction = exp_fraction(at_most(at_least(x, -104.0F), 89.0F), rounder, shifted);
  const auto exponent = as<Ints>(shifted - as<uint32_t>(rounder));
  // In two steps, which reach the denormals and the largest floats.
  return fraction * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

// For x <= 0. Below 2^-126.5 the scale's bits are zero, which spares making most denormals.
[[gnu::always_inline]] inline Floats exp_nonpositive(Floats x) {
  Words shifted;
  const Floats fraction = exp_fraction(at_least(x, -88.0F), rounder + 127, shifted);
  return fraction * as<Floats>(shifted << 23);
}

[[gnu::always_inline]] inline Floats log(Floats x) {
  const Ints denormal = x < 0x1p-126F;
  const auto bits = as<Words>(denormal ? x * 0x1p24F : x);
  // x = 2^exponent * m, with m between sqrt(1/2) and sqrt(2), and log m = 2 atanh s.
  const Ints exponent = as<Ints>(bits - 0x3f3504f3) >> 23;
  const auto m = as<Floats>(bits - (as<Words>(exponent) << 23));
  const Floats whole = __builtin_convertvector(exponent - (denormal & 24), Floats);
  const Floats s = (m - 1.0F) / (m + 1.0F);
  const Floats rest = s * s * s * polynomial(s * s, 0.149360359F, 0.199887767F, 0.33333388F);
  Floats result = whole * ln2_high + (2.0F * (s + rest) + whole * ln2_low);
  result = x < infinity ? result : x;
  result = x < 0.0F ? splat(NAN) : result;
  return x == 0.0F ? splat(-infinity) : result;
}

inline Floats sqrt(Floats x) {
#ifdef __AVX512F__
  // Markstein's iteration rounds as the instruction does, in a third of its time, as long as
  // nothing underflows.
  const auto bits = as<__m512i>(as<Words>(x) - as<uint32_t>(0x1p-100F));
  if (_mm512_cmpge_epu32_mask(bits, _mm512_set1_epi32(200 << 23)) == 0) {
    const Floats estimate = _mm512_maskz_rsqrt14_ps(0xffff, x);
    const Floats error = _mm512_fnmadd_ps(x * estimate, 0.5F * estimate, splat(0.5F));
    const Floats root = _mm512_fmadd_ps(x * estimate, error, x * estimate);
    const Floats half_inverse = _mm512_fmadd_ps(0.5F * estimate, error, 0.5F * estimate);
    return _mm512_fmadd_ps(_mm512_fnmadd_ps(root, root, x), half_inverse, root);
  }
#endif
  for (int lane = 0; lane < lanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

[[gnu::always_inline]] inline Floats tanh(Floats x) {
  const Floats size = fabs(x);
  const Floats near =
      size +
      size * x * x * polynomial(x * x, 0.0172676835F, -0.0530584343F, 0.133260742F, -0.333331525F);
  const Floats fall = exp_nonpositive(-2.0F * size);
  return flip_sign(size < 0.5F ? near : (1.0F - fall) / (1.0F + fall), as<Words>(x));
}

template <bool IS_COSINE>
Floats sine_or_cosine(Floats x) {
  using Doubles = double __attribute__((vector_size(8 * lanes)));
  constexpr float limit = 1e5F;
  // Pi in two parts, the first short enough for its multiples to be exact.
  constexpr double pi_high = 0x1.921fb54p+1;
  constexpr double pi_low = 0x1.10b4611a62633p-29;
  constexpr float phase = IS_COSINE ? 0.5F : 0.0F;
  const Floats size = fabs(x);
  const Floats shifted = (size * std::numbers::inv_pi_v<float> + phase) + rounder;
  const Doubles turns = __builtin_convertvector(shifted - rounder - phase, Doubles);
  const Floats r = __builtin_convertvector(
      __builtin_convertvector(size, Doubles) - turns * pi_high - turns * pi_low, Floats);
  Floats result = r + r * r * r *
                          polynomial(r * r, -2.38874662e-08F, 2.75254342e-06F, -0.000198408728F,
                                     0.00833333097F, -0.166666672F);
  result = flip_sign(result, as<Words>(shifted) << 31 ^ (IS_COSINE ? Words{} : as<Words>(x)));
  if (!any_lane(size > limit)) return result;
  for (int lane = 0; lane < lanes; ++lane) {
    if (size[lane] > limit)
      result[lane] = IS_COSINE ? __builtin_cosf(x[lane]) : __builtin_sinf(x[lane]);
  }
  return result;
}

// The rest of what elementwise.h and row_formulas.h, in shaders/lib, are written in.
using Real = Floats;
template <typename T>
using Truth = decltype(T{} < T{});

inline constexpr auto higher_real = maximum;
inline constexpr auto lower_real = minimum;
inline Floats inverse_power(Floats x) {
  return as<Floats>(0x7f000000 - (as<Words>(x) & 0x7f800000));
}
inline Floats fmin(Floats x, float high) { return x < high ? x : splat(high); }

[[gnu::always_inline]] inline Floats exp_decaying(Floats x) { return exp_nonpositive(x); }
inline Floats quick_quotient(Floats x, Floats divisor) { return x / divisor; }

namespace precise {
using TINSMITH_ISA::exp, TINSMITH_ISA::log, TINSMITH_ISA::sqrt, TINSMITH_ISA::tanh;
inline Floats rsqrt(Floats x) { return 1.0F / sqrt(x); }
inline Floats sin(Floats x) { return sine_or_cosine<false>(x); }
inline Floats cos(Floats x) { return sine_or_cosine<true>(x); }
}  // namespace precise

}  // namespace tinsmith::cpu::TINSMITH_ISA
