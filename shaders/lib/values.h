// What elementwise.h and row_formulas.h are written in, as MSL has it. Its paragraphs follow
// the former's rule.
#pragma once

#include <metal_stdlib>

using namespace metal;

using Real = float;

template <typename T>
using Truth = bool;

// The type in which sums and products wrap round, where a signed overflow would be undefined.
template <typename T>
using Wrapping = conditional_t<is_same<T, float>::value, float,
                               conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;

// Lets `if` skip what few values need. On the CPU it looks at a whole vector.
inline bool any_lane(bool holds) { return holds; }

inline float as_real(float x) { return x; }

inline float at_least(float x, float low) { return x < low ? low : x; }

inline float at_most(float x, float high) { return x > high ? high : x; }

// As IEEE 754's maximum: NaN passes, and +0 is above -0.
inline float higher_real(float x, float y) {
  const uint sign = as_type<uint>(x) & as_type<uint>(y);
  return as_type<float>(as_type<uint>(x > y || isnan(x) ? x : y) & (sign | 0x7fffffffu));
}

inline float lower_real(float x, float y) {
  const uint sign = as_type<uint>(x) | as_type<uint>(y);
  return as_type<float>(as_type<uint>(x < y || isnan(x) ? x : y) | (sign & 0x80000000u));
}

// One over the largest power of two in a normal value below 2^127.
inline float inverse_power(float x) {
  return as_type<float>(0x7f000000u - (as_type<uint>(x) & 0x7f800000u));
}

// e^x for x <= 0, to full relative precision. The CPU has a quicker way to it.
inline float exp_decaying(float x) { return precise::exp(x); }

// Exact at the powers of ten, which `log10` need not be. The exponent's part is in two terms.
inline float decimal_log(float x) {
  const bool is_normal = x >= FLT_MIN && x <= FLT_MAX;
  const int whole = is_normal ? int(as_type<uint>(x) - 0x3f3504f3u) >> 23 : 0;
  const float rest = precise::log(as_type<float>(as_type<uint>(x) - (uint(whole) << 23)));
  return fma(float(whole), 0.30078125f, fma(rest, 0.434294482f, float(whole) * 2.48745664e-4f));
}

// For a divisor from 1 to 2^126, where a division's checks and branch would be half of its cost.
inline float quick_quotient(float x, float divisor) {
  const float rough = fast::divide(1.0f, divisor);
  return x * fma(fma(-divisor, rough, 1.0f), rough, rough);
}

// For zero, or a value from 1e-30 to 1e38, likewise. A negative one gives NaN.
inline float quick_root(float x) {
  const float inverse = precise::rsqrt(x + 1e-37f);
  const float rough = x * inverse;
  return fma(fma(-rough, rough, x), 0.5f * inverse, rough);
}
