// GELU's formulas, for the shaders' floats and the CPU kernels' vectors alike.
#pragma once

namespace tinsmith {

// P(Z > x) * exp(x^2 / 2) for a standard normal Z. A minimax fit over 0 <= x <= 14.5, past which
// the tail is zero in float32; its relative error is 6.3e-8 before rounding.
template <typename Real>
inline Real scaled_normal_tail(Real x) {
  const Real t = 1.0f / (1.0f + 0.25f * x);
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

// The tanh form of GELU is x * sigmoid(gelu_logit(x)), which has no cancellation below zero.
template <typename Real>
inline Real gelu_logit(Real x) {
  return 1.59576912f * (x + 0.044715f * x * x * x);
}

}  // namespace tinsmith
