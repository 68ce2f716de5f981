// For the shaders and the CPU kernels alike.
#pragma once

// A float that rounds to bfloat16 as the integer does, which the nearest one may not. The low bits
// are folded into one, so as to leave from 10 to 24.
template <typename T>
inline float rounded_to_odd(T value) {
  const float size = float(value) < 0.0f ? -float(value) : float(value);
  const int wide = size < 274877906944.0f       ? 14
                   : size < 4503599627370496.0f ? 28
                                                : 42;  // 2^38, 2^52
  const int folded = size < 16777216.0f ? 0 : sizeof(T) < 8 ? 14 : wide;
  const T low = T((T(1) << folded) - 1);
  return float(T((value | ((value & low) + low)) & ~low));
}
