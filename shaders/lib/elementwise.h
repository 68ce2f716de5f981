// The formula of each element-wise op, for the shaders, the CPU kernels and @ts.kernel alike.
//
// A functor takes compute types, on which `Real` and a `T` that is no integer stand for a float in
// MSL, and for a vector of floats on the CPU. So it picks with ?: and not with `if`. It may use
// what lib/values.h and the CPU's vector_math.h both supply; whoever includes this includes one.
// @ts.kernel takes the paragraphs that it needs, so each holds one definition with no blank line.
#pragma once

struct Identity {
  template <typename T>
  static T apply(T x) {
    return x;
  }
};

struct Negative {
  static Real apply(Real x) { return -x; }
  template <typename T>
  static T apply(T x) {
    return T(Wrapping<T>(0) - Wrapping<T>(x));
  }
};

struct Abs {
  static Real apply(Real x) { return fabs(x); }
  template <typename T>
  static T apply(T x) {
    return x < T(0) ? Negative::apply(x) : x;
  }
};

struct Sign {
  static Real apply(Real x) {
    return x > 0.0f ? as_real(1.0f) : x < 0.0f ? as_real(-1.0f) : x * 0.0f + 0.0f;
  }
  template <typename T>
  static T apply(T x) {
    return T(int(x > T(0)) - int(x < T(0)));
  }
};

struct Floor {
  static Real apply(Real x) { return floor(x); }
  template <typename T>
  static T apply(T x) {
    return x;
  }
};

struct Ceil {
  static Real apply(Real x) { return -floor(-x); }
  template <typename T>
  static T apply(T x) {
    return x;
  }
};

struct Trunc {
  static Real apply(Real x) { return copysign(floor(fabs(x)), x); }
  template <typename T>
  static T apply(T x) {
    return x;
  }
};

struct Round {
  static Real apply(Real x) { return rint(x); }
  template <typename T>
  static T apply(T x) {
    return x;
  }
};

struct IsNan {
  static Truth<Real> apply(Real x) { return x != x; }
};

struct IsInf {
  static Truth<Real> apply(Real x) { return fabs(x) > 3.4028235e38f; }
};

struct IsFinite {
  static Truth<Real> apply(Real x) { return fabs(x) <= 3.4028235e38f; }
};

struct SignBit {
  static Truth<Real> apply(Real x) { return copysign(as_real(1.0f), x) < 0.0f; }
};

struct CopySign {
  static Real apply(Real x, Real y) { return copysign(x, y); }
};

struct Reciprocal {
  static Real apply(Real x) { return 1.0f / x; }
};

struct Relu {
  template <typename T>
  static T apply(T x) {
    return x <= T{} ? T{} : x;
  }
};

struct LogicalNot {
  static bool apply(bool x) { return !x; }
};

struct Exp {
  static Real apply(Real x) { return precise::exp(x); }
};

struct Log {
  static Real apply(Real x) { return precise::log(x); }
};

struct Sqrt {
  static Real apply(Real x) { return precise::sqrt(x); }
};

struct Rsqrt {
  static Real apply(Real x) { return precise::rsqrt(x); }
};

struct Sin {
  static Real apply(Real x) { return precise::sin(x); }
};

struct Cos {
  static Real apply(Real x) { return precise::cos(x); }
};

struct Tanh {
  static Real apply(Real x) { return precise::tanh(x); }
};

struct Tan {
  static Real apply(Real x) { return precise::tan(x); }
};

struct Log2 {
  static Real apply(Real x) { return precise::log2(x); }
};

struct Log10 {
  static Real apply(Real x) { return decimal_log(x); }
};

// The second term is what the rounding of 1 + x lost.
struct Log1p {
  static Real apply(Real x) {
    const Real sum = 1.0f + x;
    const Real lost = quick_quotient(x - (sum - 1.0f), sum);
    return sum == 1.0f ? x : precise::log(sum) + (sum > 0.25f && sum < 1e7f ? lost : Real{});
  }
};

// Near zero, by its Taylor series.
struct Expm1 {
  static Real apply(Real x) {
    const Real high = 1.0f / 720 + x * (1.0f / 5040 + x * (1.0f / 40320 + x * (1.0f / 362880)));
    const Real series = 0.5f + x * (1.0f / 6 + x * (1.0f / 24 + x * (1.0f / 120 + x * high)));
    return fabs(x) < 0.7f ? x * (1.0f + x * series) : precise::exp(x) - 1.0f;
  }
};

struct LogAddExp {
  static Real apply(Real x, Real y) {
    return higher_real(x, y) + Log1p::apply(exp_decaying(x == y ? Real{} : -fabs(x - y)));
  }
};

// (e^x + sign * e^-x) / 2 for x >= 0. It still fits where e^x has just overflowed.
inline Real half_exponentials(Real x, float sign) {
  const Real power = precise::exp(x > 80.0f ? x - 2.0f : x);
  return x > 80.0f ? power * 3.69452805f : 0.5f * (power + quick_quotient(as_real(sign), power));
}

struct Sinh {
  static Real apply(Real x) {
    const Real s = x * x;
    const Real series = 1.0f / 6 + s * (1.0f / 120 + s * (1.0f / 5040 + s * (1.0f / 362880)));
    return s < 1.0f ? x * (1.0f + s * series) : copysign(half_exponentials(fabs(x), -1.0f), x);
  }
};

struct Cosh {
  static Real apply(Real x) { return half_exponentials(fabs(x), 1.0f); }
};

// log(1 + near); or, where the square in `near` would overflow, log(2 * size).
inline Real log_of_twice(Real size, Real near) {
  return Log1p::apply(size > 1e9f ? size : near) + (size > 1e9f ? as_real(0.693147181f) : Real{});
}

struct Asinh {
  static Real apply(Real x) {
    const Real rest = quick_quotient(x * x, 1.0f + quick_root(1.0f + x * x));
    return copysign(log_of_twice(fabs(x), fabs(x) + rest), x);
  }
};

struct Acosh {
  static Real apply(Real x) {
    return log_of_twice(x, (x - 1.0f) + precise::sqrt(x - 1.0f) * precise::sqrt(x + 1.0f));
  }
};

struct Atanh {
  static Real apply(Real x) {
    const Real ratio = quick_quotient(2.0f * fabs(x), 1.0f - fabs(x));
    const Real beyond = as_real(INFINITY) * (fabs(x) == 1.0f ? as_real(1.0f) : Real{});
    return copysign(0.5f * Log1p::apply(fabs(x) < 1.0f ? ratio : beyond), x);
  }
};

// By a minimax fit of the first eighth of a turn, with a relative error of 1.7e-8.
struct Atan2 {
  static Real apply(Real y, Real x) {
    const Truth<Real> is_steep = fabs(y) > fabs(x);
    const Real low = is_steep ? fabs(x) : fabs(y);
    const Real high = is_steep ? fabs(y) : fabs(x);
    const Real t = low == high ? (low == 0.0f ? low : as_real(1.0f)) : low / high;
    const Real s = t * t;
    Real sum = 0.00292068603f * s - 0.0163679048f;
    sum = sum * s + 0.0432118252f;
    sum = sum * s - 0.0755221173f;
    sum = sum * s + 0.106660038f;
    sum = sum * s - 0.142110556f;
    sum = sum * s + 0.199937731f;
    sum = sum * s - 0.333331525f;
    const Real eighth = t + t * (s * sum);
    const Real quarter = is_steep ? 1.57079633f - eighth : eighth;
    return copysign(SignBit::apply(x) ? 3.14159265f - quarter : quarter, y);
  }
};

struct Atan {
  static Real apply(Real x) { return Atan2::apply(x, as_real(1.0f)); }
};

// The arcsine of x up to 1/2 in size, and past that of sqrt((1 - |x|) / 2). By a minimax fit, with
// a relative error of 5e-9.
inline Real small_arcsine(Real x) {
  const Real s = fabs(x) > 0.5f ? 0.5f - 0.5f * fabs(x) : x * x;
  const Real t = fabs(x) > 0.5f ? quick_root(s) : x;
  const Real high = 0.0454771024f + s * (0.0241475849f + s * 0.0422185941f);
  return t + t * (s * (0.166667539f + s * (0.0749524174f + s * high)));
}

struct Asin {
  static Real apply(Real x) {
    const Real angle = small_arcsine(x);
    return copysign(fabs(x) > 0.5f ? 1.57079633f - 2.0f * angle : angle, x);
  }
};

struct Acos {
  static Real apply(Real x) {
    const Real angle = small_arcsine(x);
    return x > 0.5f ? 2.0f * angle : x < -0.5f ? 3.14159265f - 2.0f * angle : 1.57079633f - angle;
  }
};

// In a unit in which the squares neither overflow nor vanish.
struct Hypot {
  static Real apply(Real x, Real y) {
    const Real unit = inverse_power(at_most(at_least(at_least(fabs(x), fabs(y)), 1.2e-38f), 1e38f));
    const Real root = precise::sqrt((x * unit) * (x * unit) + (y * unit) * (y * unit));
    return IsInf::apply(x) ? fabs(x) : IsInf::apply(y) ? fabs(y) : root * inverse_power(unit);
  }
};

struct Sigmoid {
  static Real apply(Real x) { return 1.0f / (1.0f + precise::exp(-x)); }
};

// x * sigmoid(logit) * factor. Far below zero the sigmoid underflows before the product does, so it
// is taken in two parts: e^(logit + 82) and e^-82. An infinite factor outweighs any of them.
inline Real gated_product(Real x, Real logit, Real factor) {
  const Real usual = quick_quotient(x, 1.0f + precise::exp(-logit)) * factor;
  if (!any_lane(logit < -87.0f)) return usual;
  const Real far = at_least(x, -1e30f) * precise::exp(logit + 82.0f) * (2.44260074e-36f * factor);
  const Real held = fabs(factor) > 3.4028235e38f && x >= -3.4028235e38f ? x * factor : far;
  return logit < -87.0f ? held : usual;
}

struct Silu {
  static Real apply(Real x) { return gated_product(x, x, Real{} + 1.0f); }
};

// P(Z > x) * exp(x^2 / 2) for a standard normal Z. A minimax fit over 0 <= x <= 14.5, past which
// the tail is zero in float32; its relative error is 6.3e-8 before rounding.
inline Real scaled_normal_tail(Real x) {
  const Real t = quick_quotient(Real{} + 1.0f, 1.0f + 0.25f * fmin(x, 1e30f));
  Real sum = 0.0251748841f * t - 0.150111079f;
  sum = sum * t + 0.290470898f;
  sum = sum * t - 0.199215785f;
  sum = sum * t + 0.197136104f;
  sum = sum * t + 0.0349407494f;
  sum = sum * t + 0.103218123f;
  sum = sum * t + 0.098593235f;
  sum = sum * t + 0.0997928306f;
  return sum * t;
}

// The lower tail is computed directly, so it keeps its relative accuracy.
struct Gelu {
  static Real apply(Real x) {
    const Real tail = exp_decaying(-0.5f * x * x) * scaled_normal_tail(fabs(x));
    return (x < 0.0f ? -Real{} : x) - fmin(fabs(x), 1e30f) * tail;
  }
};

// Near zero, where 1 - erfc would cancel, by its Taylor series.
struct Erf {
  static Real apply(Real x) {
    const Real s = x * x;
    const Real high = 1.0f / 216 + s * (-1.0f / 1320 + s * (1.0f / 9360 - s * (1.0f / 75600)));
    const Real series = 1.0f + s * (-1.0f / 3 + s * (0.1f + s * (-1.0f / 42 + s * high)));
    const Real far = 1.0f - 2.0f * exp_decaying(-s) * scaled_normal_tail(1.41421356f * fabs(x));
    return s < 0.5625f ? 1.12837917f * series * x : (x < 0.0f ? -far : far);
  }
};

// As x * sigmoid(logit), which has no cancellation below zero.
struct GeluTanh {
  static Real apply(Real x) {
    return gated_product(x, 1.59576912f * (x + 0.044715f * x * x * x), Real{} + 1.0f);
  }
};

struct Add {
  template <typename T>
  static T apply(T x, T y) {
    return T(Wrapping<T>(x) + Wrapping<T>(y));
  }
};

struct Subtract {
  template <typename T>
  static T apply(T x, T y) {
    return T(Wrapping<T>(x) - Wrapping<T>(y));
  }
};

struct Multiply {
  template <typename T>
  static T apply(T x, T y) {
    return T(Wrapping<T>(x) * Wrapping<T>(y));
  }
};

struct Divide {
  static Real apply(Real x, Real y) { return x / y; }
};

struct Squared {
  template <typename T>
  static T apply(T x) {
    return Multiply::apply(x, x);
  }
};

// An integer's negative power is the whole part of the fraction.
struct Pow {
  static Real apply(Real x, Real y) { return precise::pow(x, y); }
  template <typename T>
  static T apply(T x, T y) {
    if (y < T(0) && x != T(1) && x != T(-1)) return T(0);
    Wrapping<T> power = 1;
    Wrapping<T> factor = Wrapping<T>(+x);
    for (Wrapping<T> left = y < T(0) ? y & 1 : y; left != 0; left /= 2, factor *= factor)
      power *= left % 2 != 0 ? factor : 1;
    return T(power);
  }
};

// Whether a division that truncates left a remainder of the other sign than the divisor.
template <typename T>
inline Truth<T> is_rounded_up(T remainder, T divisor) {
  return remainder != T{} && (remainder < T{}) != (divisor < T{});
}

// An integer over -1 could overflow, and over 0 gives 0.
// The lowest value over it would overflow, and trap.
template <typename T>
inline bool is_minus_one(T y) {
  return y < T(0) && T(y + T(1)) == T(0);
}

struct Remainder {
  static Real apply(Real x, Real y) {
    const Real rest = precise::fmod(x, y);
    return copysign(is_rounded_up(rest, y) ? rest + y : rest, y);
  }
  template <typename T>
  static T apply(T x, T y) {
    const T rest = y == T(0) || is_minus_one(y) ? T(0) : T(x % y);
    return is_rounded_up(rest, y) ? T(rest + y) : rest;
  }
};

// The remainder is exact, where x / y may have been rounded up to a whole number.
struct FloorDivide {
  static Real apply(Real x, Real y) {
    const Real rest = precise::fmod(x, y);
    const Real whole = rint((x - rest) / y) - (is_rounded_up(rest, y) ? as_real(1.0f) : Real{});
    return rest != rest || IsInf::apply(y) ? x / y : copysign(whole, x * y);
  }
  template <typename T>
  static T apply(T x, T y) {
    if (y == T(0)) return T(0);
    if (is_minus_one(y)) return Negative::apply(x);
    return T(x / y - T(is_rounded_up(T(x % y), y)));
  }
};

struct BitwiseAnd {
  template <typename T>
  static T apply(T x, T y) {
    return T(x & y);
  }
};

struct BitwiseOr {
  template <typename T>
  static T apply(T x, T y) {
    return T(x | y);
  }
};

struct BitwiseXor {
  template <typename T>
  static T apply(T x, T y) {
    return T(x ^ y);
  }
};

struct ShiftLeft {
  template <typename T>
  static T apply(T x, T y) {
    return Wrapping<T>(y) < 8 * sizeof(T) ? T(Wrapping<T>(x) << y) : T(0);
  }
};

struct ShiftRight {
  template <typename T>
  static T apply(T x, T y) {
    return Wrapping<T>(y) < 8 * sizeof(T) ? T(x >> y) : x < T(0) ? T(-1) : T(0);
  }
};

// On the bits of floats, as signed integers.
struct NextAfter {
  template <typename T>
  static T apply(T x, T y, T infinity) {
    const T sign = T(Wrapping<T>(1) << (8 * sizeof(T) - 1));
    const T x_size = T(x & ~sign), y_size = T(y & ~sign);
    const T from = x < 0 ? T(-x_size) : x_size, to = y < 0 ? T(-y_size) : y_size;
    const T step = (from < to) == (x < 0) ? T(-1) : T(1);
    const T next = x_size == 0 ? T((y & sign) | 1) : Add::apply(x, step);
    return x_size > infinity ? x : y_size > infinity || from == to ? y : next;
  }
};

struct Swiglu {
  static Real apply(Real gate, Real up) { return gated_product(gate, gate, up); }
};

struct Maximum {
  static Real apply(Real x, Real y) { return higher_real(x, y); }
  template <typename T>
  static T apply(T x, T y) {
    return x > y ? x : y;
  }
};

struct Minimum {
  static Real apply(Real x, Real y) { return lower_real(x, y); }
  template <typename T>
  static T apply(T x, T y) {
    return x < y ? x : y;
  }
};

struct Equal {
  template <typename T>
  static Truth<T> apply(T x, T y) {
    return x == y;
  }
};

struct NotEqual {
  template <typename T>
  static Truth<T> apply(T x, T y) {
    return x != y;
  }
};

struct Less {
  template <typename T>
  static Truth<T> apply(T x, T y) {
    return x < y;
  }
};

struct LessEqual {
  template <typename T>
  static Truth<T> apply(T x, T y) {
    return x <= y;
  }
};

struct Clip {
  template <typename T>
  static T apply(T x, T low, T high) {
    return Minimum::apply(Maximum::apply(x, low), high);
  }
};

struct Where {
  template <typename T>
  static T apply(bool condition, T x, T y) {
    return condition ? x : y;
  }
};
