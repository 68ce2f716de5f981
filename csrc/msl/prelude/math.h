// The math and common functions. Fast math is always off, so `metal::` is `precise::`, apart from
// keeping half.
#pragma once

#include "componentwise.h"

// clang-format off
// Each name with its number of arguments.
#define MSL_LIBM_FUNCTIONS(apply)                                                                 \
  apply(acos, 1) apply(acosh, 1) apply(asin, 1) apply(asinh, 1) apply(atan, 1) apply(atan2, 2)    \
  apply(atanh, 1) apply(ceil, 1) apply(copysign, 2) apply(cos, 1) apply(cosh, 1) apply(fabs, 1)   \
  apply(fdim, 2) apply(floor, 1) apply(fma, 3) apply(fmax, 2) apply(fmin, 2) apply(fmod, 2)       \
  apply(log, 1) apply(log10, 1) apply(log2, 1) apply(pow, 2) apply(rint, 1) apply(round, 1)       \
  apply(sin, 1) apply(sinh, 1) apply(sqrt, 1) apply(tan, 1) apply(tanh, 1) apply(trunc, 1)
#define MSL_PLAIN_FUNCTIONS(apply)                                                                \
  MSL_LIBM_FUNCTIONS(apply) apply(abs, 1) apply(clamp, 3) apply(cospi, 1)                         \
  apply(exp10, 1) apply(exp2, 1) apply(fmax3, 3) apply(fmedian3, 3) apply(fmin3, 3) apply(max, 2) \
  apply(max3, 3) apply(median3, 3) apply(min, 2) apply(min3, 3) apply(powr, 2) apply(rsqrt, 1)    \
  apply(saturate, 1) apply(sinpi, 1) apply(tanpi, 1)
#define MSL_QUICK_FUNCTIONS(apply) apply(divide, 2) apply(exp, 1)
#define MSL_MATH_FUNCTIONS(apply) MSL_PLAIN_FUNCTIONS(apply) MSL_QUICK_FUNCTIONS(apply) apply(fract, 1)
// clang-format on

namespace msl_detail {

constexpr float pi = 3.141592654f;

// From -1 to 1, exactly.
inline float modulo_two(float x) { return x - 2.0f * MSL_LIBM(rintf)(0.5f * x); }

// A fraction stays below 1 in the type that it is rounded to.
template <typename T>
inline float fraction_of(T x) {
  const float largest = sizeof(T) == 2 ? 0x1.ffcp-1f : 0x1.fffffep-1f;
  const float fraction = x - MSL_LIBM(floorf)(x);
  return fraction > largest ? largest : fraction;
}

template <typename T>
inline T next_after(T from, T to) {
  if (from != from || to != to) return from + to;
  if (from == to) return to;
  using Bits = Unsigned<T>;
  if (from == 0) return to > 0 ? as_type<T>(Bits(1)) : -as_type<T>(Bits(1));
  return as_type<T>(Bits(as_type<Bits>(from) + ((from < to) == (from > 0) ? 1 : -1)));
}

}  // namespace msl_detail

// The functions with an integer argument or a second result.
#define MSL_IRREGULAR_FUNCTIONS(Rule)                                                        \
  template <typename T, typename Exponent, typename Result = msl_detail::Rule<T>>            \
  inline Result ldexp(T x, Exponent exponent) {                                              \
    return msl_detail::componentwise<Result>(                                                \
        [](float value, int power) { return MSL_LIBM(ldexpf)(value, power); }, x, exponent); \
  }                                                                                          \
  template <typename T, typename Result = msl_detail::Rule<T>>                               \
  inline Result frexp(T x, msl_detail::WithComponent<T, int>& exponent) {                    \
    int power = 0;                                                                           \
    exponent = msl_detail::componentwise<msl_detail::WithComponent<T, int>>(                 \
        [&](float value) { return MSL_LIBM(frexpf)(value, &power), power; }, x);             \
    return msl_detail::componentwise<Result>(                                                \
        [&](float value) { return MSL_LIBM(frexpf)(value, &power); }, x);                    \
  }                                                                                          \
  template <typename T, typename = msl_detail::Rule<T>>                                      \
  inline msl_detail::WithComponent<T, int> ilogb(T x) {                                      \
    return msl_detail::componentwise<msl_detail::WithComponent<T, int>>(                     \
        [](float value) {                                                                    \
          return value != value || value == 0 ? -0x7fffffff - 1 : MSL_LIBM(ilogbf)(value);   \
        },                                                                                   \
        x);                                                                                  \
  }                                                                                          \
  template <typename T, typename = msl_detail::Rule<T>>                                      \
  inline T modf(msl_detail::Given<T> x, T& whole) {                                          \
    whole = T(trunc(x));                                                                     \
    float unused = 0;                                                                        \
    return msl_detail::componentwise<T>(                                                     \
        [&](float value) { return MSL_LIBM(modff)(value, &unused); }, x);                    \
  }                                                                                          \
  template <typename T, typename = msl_detail::Rule<T>>                                      \
  inline T sincos(msl_detail::Given<T> x, T& cosine) {                                       \
    cosine = T(cos(x));                                                                      \
    return T(sin(x));                                                                        \
  }

namespace metal {

namespace precise {

#define MSL_FROM_LIBM(name, COUNT)                   \
  inline float name(MSL_PARAMETERS_##COUNT(float)) { \
    return MSL_LIBM(name##f)(MSL_ARGUMENTS_##COUNT); \
  }
MSL_LIBM_FUNCTIONS(MSL_FROM_LIBM)
MSL_FROM_LIBM(exp, 1)

inline float exp2(float x) { return msl_detail::power_of_two(x); }
inline float exp10(float x) { return pow(10.0f, x); }
inline float powr(float x, float y) { return x < 0.0f ? msl_detail::float_nan() : pow(fabs(x), y); }
inline float rsqrt(float x) { return msl_detail::reciprocal_root(x); }
inline float divide(float x, float y) { return x / y; }
inline float fract(float x) { return msl_detail::fraction_of(x); }

inline float sinpi(float x) {
  const float turn = msl_detail::modulo_two(x);
  return sin(msl_detail::pi * (fabs(turn) > 0.5f ? copysign(1.0f, turn) - turn : turn));
}
inline float cospi(float x) {
  return sin(msl_detail::pi * (0.5f - fabs(msl_detail::modulo_two(x))));
}
inline float tanpi(float x) { return sinpi(x) / cospi(x); }

inline float fmax3(float x, float y, float z) { return fmax(x, fmax(y, z)); }
inline float fmin3(float x, float y, float z) { return fmin(x, fmin(y, z)); }
inline float fmedian3(float x, float y, float z) { return fmax(fmin(x, y), fmin(fmax(x, y), z)); }
inline float abs(float x) { return fabs(x); }
inline float max(float x, float y) { return fmax(x, y); }
inline float min(float x, float y) { return fmin(x, y); }
inline float max3(float x, float y, float z) { return fmax3(x, y, z); }
inline float min3(float x, float y, float z) { return fmin3(x, y, z); }
inline float median3(float x, float y, float z) { return fmedian3(x, y, z); }
inline float clamp(float x, float low, float high) { return fmin(fmax(x, low), high); }
inline float saturate(float x) { return clamp(x, 0.0f, 1.0f); }

#define MSL_ON_FLOATS(name, COUNT) MSL_COMPONENTWISE(name, COUNT, FloatResult, precise::name(x...))
MSL_MATH_FUNCTIONS(MSL_ON_FLOATS)
MSL_IRREGULAR_FUNCTIONS(FloatResult)

}  // namespace precise

namespace fast {

inline float divide(float x, float y) { return msl_detail::quick_divide(x, y); }
inline float exp(float x) { return msl_detail::quick_exp(x); }
MSL_COMPONENTWISE(divide, 2, FloatResult, fast::divide(x...))
MSL_COMPONENTWISE(exp, 1, FloatResult, fast::exp(x...))

#define MSL_AS_PRECISE(name, COUNT) using precise::name;
MSL_PLAIN_FUNCTIONS(MSL_AS_PRECISE)
using precise::fract;
using precise::frexp;
using precise::ilogb;
using precise::ldexp;
using precise::modf;
using precise::sincos;

}  // namespace fast

#define MSL_ON_REALS(name, COUNT)                    \
  inline float name(MSL_PARAMETERS_##COUNT(float)) { \
    return precise::name(MSL_ARGUMENTS_##COUNT);     \
  }                                                  \
  MSL_COMPONENTWISE(name, COUNT, RealResult, precise::name(float(x)...))
MSL_PLAIN_FUNCTIONS(MSL_ON_REALS)
MSL_QUICK_FUNCTIONS(MSL_ON_REALS)
MSL_IRREGULAR_FUNCTIONS(RealResult)

inline float fract(float x) { return precise::fract(x); }
MSL_COMPONENTWISE(fract, 1, RealResult, msl_detail::fraction_of(x...))

inline float nextafter(float x, float y) { return msl_detail::next_after(x, y); }
MSL_COMPONENTWISE(nextafter, 2, RealResult, msl_detail::next_after(x...))

inline float sign(float x) { return x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x == 0.0f ? x : 0.0f; }
inline float step(float edge, float x) { return x < edge ? 0.0f : 1.0f; }
inline float mix(float x, float y, float share) { return x + (y - x) * share; }
inline float smoothstep(float low, float high, float x) {
  const float t = saturate((x - low) / (high - low));
  return t * t * (3.0f - 2.0f * t);
}
MSL_COMPONENTWISE(sign, 1, RealResult, metal::sign(float(x)...))
MSL_COMPONENTWISE(step, 2, RealResult, metal::step(float(x)...))
MSL_COMPONENTWISE(mix, 3, RealResult, metal::mix(float(x)...))
MSL_COMPONENTWISE(smoothstep, 3, RealResult, metal::smoothstep(float(x)...))

}  // namespace metal

// Private to Apple's compiler, but MLX builds its bfloat math on them. The last is a math mode.
#define MSL_COMPILER_FUNCTION(name, COUNT)                              \
  inline float __metal_##name(MSL_PARAMETERS_##COUNT(float), int = 0) { \
    return metal::name(MSL_ARGUMENTS_##COUNT);                          \
  }
MSL_MATH_FUNCTIONS(MSL_COMPILER_FUNCTION)
MSL_COMPILER_FUNCTION(nextafter, 2)
inline float __metal_ldexp(float x, int exponent, int = 0) { return metal::ldexp(x, exponent); }
inline float __metal_frexp(float x, int* exponent) { return metal::frexp(x, *exponent); }
