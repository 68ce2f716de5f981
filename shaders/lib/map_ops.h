// The element-wise functions, on compute types.
#pragma once

#include "args/normal_tail.h"
#include "lib/types.h"

struct Identity {
  template <typename T>
  static T apply(T x) {
    return x;
  }
};

struct Negative {
  static float apply(float x) { return -x; }
  template <typename T>
  static T apply(T x) {
    return T(Wrapping<T>(0) - Wrapping<T>(x));
  }
};

struct Abs {
  static float apply(float x) { return fabs(x); }
  template <typename T>
  static T apply(T x) {
    return x < T(0) ? Negative::apply(x) : x;
  }
};

struct Relu {
  template <typename T>
  static T apply(T x) {
    return x < T(0) ? T(0) : x;
  }
};

struct LogicalNot {
  static bool apply(bool x) { return !x; }
};

struct Exp {
  static float apply(float x) { return precise::exp(x); }
};

struct Log {
  static float apply(float x) { return precise::log(x); }
};

struct Sqrt {
  static float apply(float x) { return precise::sqrt(x); }
};

struct Rsqrt {
  static float apply(float x) { return precise::rsqrt(x); }
};

struct Sin {
  static float apply(float x) { return precise::sin(x); }
};

struct Cos {
  static float apply(float x) { return precise::cos(x); }
};

struct Tanh {
  static float apply(float x) { return precise::tanh(x); }
};

struct Sigmoid {
  static float apply(float x) { return 1.0f / (1.0f + precise::exp(-x)); }
};

struct Silu {
  static float apply(float x) { return x / (1.0f + precise::exp(-x)); }
};

// MSL has no erf. The lower tail is computed directly, so it keeps its relative accuracy.
struct Gelu {
  static float apply(float x) {
    const float tail = precise::exp(-0.5f * x * x) * scaled_normal_tail(fabs(x));
    return x * (x < 0.0f ? tail : 1.0f - tail);
  }
};

struct GeluTanh {
  static float apply(float x) { return x / (1.0f + precise::exp(-gelu_logit(x))); }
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
  static float apply(float x, float y) { return x / y; }
};

struct Swiglu {
  static float apply(float gate, float up) { return Silu::apply(gate) * up; }
};

struct Maximum {
  template <typename T>
  static T apply(T x, T y) {
    return x > y || is_nan(x) ? x : y;
  }
};

struct Minimum {
  template <typename T>
  static T apply(T x, T y) {
    return x < y || is_nan(x) ? x : y;
  }
};

struct Equal {
  template <typename T>
  static bool apply(T x, T y) {
    return x == y;
  }
};

struct NotEqual {
  template <typename T>
  static bool apply(T x, T y) {
    return x != y;
  }
};

struct Less {
  template <typename T>
  static bool apply(T x, T y) {
    return x < y;
  }
};

struct LessEqual {
  template <typename T>
  static bool apply(T x, T y) {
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
