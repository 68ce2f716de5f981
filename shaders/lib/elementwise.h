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
