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

inline Floats copysign(Floats x, Floats sign) { return flip_sign(fabs(x), as<Words>(sign)); }

// From 2^23 on, every float is whole.
inline Floats rint(Floats x) {
  return fabs(x) < 0x1p23F ? copysign(fabs(x) + 0x1p23F - 0x1p23F, x) : x;
}
inline Floats floor(Floats x) { return rint(x) > x ? rint(x) - 1.0F : rint(x); }

// x = 2^whole * m, with m between sqrt(1/2) and sqrt(2).
[[gnu::always_inline]] inline Floats split_power(Floats x, Floats& whole) {
  const Ints denormal = x < 0x1p-126F;
  const auto bits = as<Words>(denormal ? x * 0x1p24F : x);
  const Ints exponent = as<Ints>(bits - 0x3f3504f3) >> 23;
  whole = __builtin_convertvector(exponent - (denormal & 24), Floats);
  return as<Floats>(bits - (as<Words>(exponent) << 23));
}

// `join` makes it of the power of two, and of the natural logarithm of the rest: 2 atanh s.
template <typename Join>
[[gnu::always_inline]] inline Floats logarithm(Floats x, const Join& join) {
  Floats whole;
  const Floats m = split_power(x, whole);
  const Floats s = (m - 1.0F) / (m + 1.0F);
  const Floats rest = s * s * s * polynomial(s * s, 0.149360359F, 0.199887767F, 0.33333388F);
  Floats result = join(whole, 2.0F * (s + rest));
  result = x < infinity ? result : x;
  result = x < 0.0F ? splat(NAN) : result;
  return x == 0.0F ? splat(-infinity) : result;
}

[[gnu::always_inline]] inline Floats log(Floats x) {
  return logarithm(
      x, [](Floats whole, Floats rest) { return whole * ln2_high + (rest + whole * ln2_low); });
}

inline Floats log2(Floats x) {
  return logarithm(
      x, [](Floats whole, Floats rest) { return whole + rest * std::numbers::log2e_v<float>; });
}

inline Floats decimal_log(Floats x) {
  return logarithm(x, [](Floats whole, Floats rest) {
    return whole * 0.30078125F + (rest * std::numbers::log10e_v<float> + whole * 2.48745664e-4F);
  });
}

using Doubles = double __attribute__((vector_size(8 * lanes)));

inline Doubles widened(Floats x) { return __builtin_convertvector(x, Doubles); }
inline Floats narrowed(Doubles x) { return __builtin_convertvector(x, Floats); }

// Leaves the rare lanes to the C library.
[[gnu::noinline]] inline Floats with_rare_lanes(Floats usual, Ints is_usual, Floats x, Floats y,
                                                float (*function)(float, float)) {
  // It would take a signalling NaN for another value than a quiet one.
  x = is_nan(x) ? splat(NAN) : x;
  y = is_nan(y) ? splat(NAN) : y;
  for (int lane = 0; lane < lanes; ++lane) {
    if (is_usual[lane] == 0) usual[lane] = function(x[lane], y[lane]);
  }
  return usual;
}

// The exponent of the result needs more bits than a float has.
[[gnu::noinline]] inline Floats pow(Floats x, Floats y) {
  Floats whole;
  const Doubles m = widened(split_power(fabs(x), whole));
  const Doubles s = (m - 1.0) / (m + 1.0);
  const Doubles t = s * s;
  const Doubles series =
      1.0 + t * (1.0 / 3 + t * (1.0 / 5 + t * (1.0 / 7 + t * (1.0 / 9 + t * (1.0 / 11)))));
  const Doubles exponent = widened(y) * (widened(whole) + 2 * std::numbers::log2e * s * series);
  const Floats nearest = rint(narrowed(exponent));
  const Floats rest = narrowed((exponent - widened(nearest)) * std::numbers::ln2);
  const Ints is_usual =
      fabs(nearest) < 126.0F && fabs(x) < infinity && x != 0.0F && (x > 0.0F || rint(y) == y);
  const Floats size =
      exp(rest) * power_of_two(__builtin_convertvector(is_usual ? nearest : Floats{}, Ints));
  const Floats result = x < 0.0F && rint(0.5F * y) != 0.5F * y ? -size : size;
  return any_lane(~is_usual) ? with_rare_lanes(result, is_usual, x, y, ::powf) : result;
}

// A quotient of under 24 bits times the divisor is exact in double.
[[gnu::noinline]] inline Floats fmod(Floats x, Floats y) {
  const Floats quotient = floor(fabs(x / y));
  const Floats rest = narrowed(widened(fabs(x)) - widened(quotient) * widened(fabs(y)));
  const Ints is_usual = quotient < 0x1p23F && fabs(y) < infinity && rest >= 0.0F;
  const Floats result = copysign(rest, x);
  return any_lane(~is_usual) ? with_rare_lanes(result, is_usual, x, y, ::fmodf) : result;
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
  constexpr float limit = 1e5F;
  // Pi in two parts, the first short enough for its multiples to be exact.
  constexpr double pi_high = 0x1.921fb54p+1;
  constexpr double pi_low = 0x1.10b4611a62633p-29;
  constexpr float phase = IS_COSINE ? 0.5F : 0.0F;
  const Floats size = fabs(x);
  const Floats shifted = (size * std::numbers::inv_pi_v<float> + phase) + rounder;
  const Doubles turns = widened(shifted - rounder - phase);
  const Floats r = narrowed(widened(size) - turns * pi_high - turns * pi_low);
  Floats result = r + r * r * r *
                          polynomial(r * r, -2.38874662e-08F, 2.75254342e-06F, -0.000198408728F,
                                     0.00833333097F, -0.166666672F);
  result = flip_sign(result, as<Words>(shifted) << 31 ^ (IS_COSINE ? Words{} : as<Words>(x)));
  // So that the cosine of 0 is exactly 1.
  if (IS_COSINE)
    result = size < 0.25F ? polynomial(x * x, -1.0F / 720, 1.0F / 24, -0.5F, 1.0F) : result;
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

inline Floats as_real(float x) { return splat(x); }
inline constexpr auto higher_real = maximum;
inline constexpr auto lower_real = minimum;
inline Floats inverse_power(Floats x) {
  return as<Floats>(0x7f000000 - (as<Words>(x) & 0x7f800000));
}
inline Floats fmin(Floats x, float high) { return x < high ? x : splat(high); }
inline Floats fmax(Floats x, float low) { return x > low ? x : splat(low); }

[[gnu::always_inline]] inline Floats exp_decaying(Floats x) { return exp_nonpositive(x); }
inline Floats quick_root(Floats x) { return sqrt(x); }
inline Floats quick_quotient(Floats x, Floats divisor) { return x / divisor; }

namespace precise {
using TINSMITH_ISA::exp, TINSMITH_ISA::log, TINSMITH_ISA::sqrt, TINSMITH_ISA::tanh;
using TINSMITH_ISA::fmod, TINSMITH_ISA::log2, TINSMITH_ISA::pow;
inline Floats rsqrt(Floats x) { return 1.0F / sqrt(x); }
inline Floats sin(Floats x) { return sine_or_cosine<false>(x); }
inline Floats cos(Floats x) { return sine_or_cosine<true>(x); }
[[gnu::noinline]] inline Floats tan(Floats x) { return sin(x) / cos(x); }
}  // namespace precise

}  // namespace tinsmith::cpu::TINSMITH_ISA
