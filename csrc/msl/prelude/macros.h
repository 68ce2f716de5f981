// The macros of <metal_stdlib>. They come after the prelude, which uses none of them.
#pragma once

#include "limit_macros.h"

#define __METAL_PRECISE_MATH__ 0
#define __METAL_FAST_MATH__ 1
#define __METAL_MAYBE_FAST_MATH__ __METAL_PRECISE_MATH__
#define METAL_FUNC inline
// CUDA's own would end the context.
#undef assert
#ifdef MSL_CHECKED
#define assert(...) ((__VA_ARGS__) ? void() : msl_detail::fail_assertion())
#else
#define assert(...) ((void)0)
#endif
#define __builtin_assume(...) ((void)0)

#define INFINITY (msl_detail::float_infinity())
#define NAN (msl_detail::float_nan())
#define HUGE_VALF INFINITY
#define HUGE_VALH (half(INFINITY))
#define HUGE_VALBF (bfloat(INFINITY))
#define MAXFLOAT FLT_MAX
#define MAXHALF HALF_MAX
#define MAXBFLOAT BFLT_MAX
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MIN

#define M_E_F 2.718281828f
#define M_LOG2E_F 1.442695041f
#define M_LOG10E_F 0.4342944819f
#define M_LN2_F 0.6931471806f
#define M_LN10_F 2.302585093f
#define M_PI_F 3.141592654f
#define M_PI_2_F 1.570796327f
#define M_PI_4_F 0.7853981634f
#define M_1_PI_F 0.3183098862f
#define M_2_PI_F 0.6366197724f
#define M_2_SQRTPI_F 1.128379167f
#define M_SQRT2_F 1.414213562f
#define M_SQRT1_2_F 0.7071067812f

#define M_E_H (half(M_E_F))
#define M_LOG2E_H (half(M_LOG2E_F))
#define M_LOG10E_H (half(M_LOG10E_F))
#define M_LN2_H (half(M_LN2_F))
#define M_LN10_H (half(M_LN10_F))
#define M_PI_H (half(M_PI_F))
#define M_PI_2_H (half(M_PI_2_F))
#define M_PI_4_H (half(M_PI_4_F))
#define M_1_PI_H (half(M_1_PI_F))
#define M_2_PI_H (half(M_2_PI_F))
#define M_2_SQRTPI_H (half(M_2_SQRTPI_F))
#define M_SQRT2_H (half(M_SQRT2_F))
#define M_SQRT1_2_H (half(M_SQRT1_2_F))

#define M_E_BF (bfloat(M_E_F))
#define M_LOG2E_BF (bfloat(M_LOG2E_F))
#define M_LOG10E_BF (bfloat(M_LOG10E_F))
#define M_LN2_BF (bfloat(M_LN2_F))
#define M_LN10_BF (bfloat(M_LN10_F))
#define M_PI_BF (bfloat(M_PI_F))
#define M_PI_2_BF (bfloat(M_PI_2_F))
#define M_PI_4_BF (bfloat(M_PI_4_F))
#define M_1_PI_BF (bfloat(M_1_PI_F))
#define M_2_PI_BF (bfloat(M_2_PI_F))
#define M_2_SQRTPI_BF (bfloat(M_2_SQRTPI_F))
#define M_SQRT2_BF (bfloat(M_SQRT2_F))
#define M_SQRT1_2_BF (bfloat(M_SQRT1_2_F))
