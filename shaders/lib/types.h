// Storage types, and the types that arithmetic on them uses.
#pragma once

#include "lib/values.h"

#include "args/walk.h"

using namespace tinsmith;

// A stored bool. Any byte but zero is true, as in NumPy.
struct Flag {
  uint8_t byte;
};

// Apple GPUs have no double.
struct Float64 {
  uint64_t bits;
};

template <typename T>
struct ComputeOf {
  using type = T;
};
template <>
struct ComputeOf<Flag> {
  using type = bool;
};
template <>
struct ComputeOf<half> {
  using type = float;
};
#if __METAL_VERSION__ >= 310
template <>
struct ComputeOf<bfloat> {
  using type = float;
};
#endif

template <typename T>
using Compute = typename ComputeOf<T>::type;

template <typename T>
inline Compute<T> widen(T value) {
  return Compute<T>(value);
}
inline bool widen(Flag value) { return value.byte != 0; }

template <typename T>
inline T lesser(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
inline T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

// e^x for x <= 0, where the rounding of the product can't be seen in a sum with 1.
inline float exp_nonpositive(float x) { return exp2(x * M_LOG2E_F); }

// Picks between overloads, of which only one need compile.
template <bool IS_TRUE>
struct Whether {};
