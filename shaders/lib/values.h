// What the functors of elementwise.h are written in, as MSL has it. Its paragraphs follow that
// file's rule.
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

template <typename T>
inline bool is_nan(T) {
  return false;
}
inline bool is_nan(float value) { return isnan(value); }

// e^x for x <= 0, to full relative precision. The CPU has a quicker way to it.
inline float exp_decaying(float x) { return precise::exp(x); }
