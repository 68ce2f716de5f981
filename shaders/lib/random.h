// Random bits and what is made of them, for the shaders and the CPU kernels alike, and so written
// as elementwise.h is. Whoever includes this supplies `high_word` and `high_half` of a product.
#pragma once

struct RandomBlock {
  uint32_t words[4];
};

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Its counter is the block's number, and then
// the draw's.
inline RandomBlock philox(uint64_t key, uint64_t draw, uint64_t number) {
  uint32_t a = uint32_t(number), b = uint32_t(number >> 32), c = uint32_t(draw),
           d = uint32_t(draw >> 32);
  uint32_t low_key = uint32_t(key), high_key = uint32_t(key >> 32);
  TINSMITH_UNROLLED
  for (int round = 0; round < 10; ++round) {
    const uint32_t from_a = high_word(a, 0xD2511F53u) ^ d ^ high_key;
    d = a * 0xD2511F53u;
    a = high_word(c, 0xCD9E8D57u) ^ b ^ low_key;
    b = c * 0xCD9E8D57u;
    c = from_a;
    low_key += 0x9E3779B9u;
    high_key += 0xBB67AE85u;
  }
  return {{a, b, c, d}};
}

// From 0 to `most`, by scaling a fraction that has at least 32 bits more than it: `high`, and then
// `low`. That leaves no bias to speak of, and no draw is repeated.
inline uint64_t integer_up_to(uint64_t most, uint64_t high, uint64_t low) {
  const uint64_t count = most + 1;
  if (count == 0) return high;
  const uint64_t rest = high * count;
  return high_half(high, count) + uint64_t(rest + high_half(low, count) < rest);
}

inline Real uniform_of(Real fraction, float offset, float scale, float lowest, float highest) {
  return fmin(fmax(offset + scale * fraction, lowest), highest);
}

struct NormalPair {
  Real first;
  Real second;
};

// By Box and Muller. `size` is in (0, 1], and `turn` in [-1/2, 1/2).
inline NormalPair normal_pair(Real size, Real turn) {
  const Real radius = quick_root(-2.0f * precise::log(size));
  // The sine and cosine of half the angle, by their Taylor series.
  const Real x = 3.14159265f * turn;
  const Real s = x * x;
  const Real far_sine = -1.0f / 5040 + s * (1.0f / 362880 - s * (1.0f / 39916800.0f));
  const Real sine = x * (1.0f + s * (-1.0f / 6 + s * (1.0f / 120 + s * far_sine)));
  const Real far_cosine =
      -1.0f / 720 + s * (1.0f / 40320 + s * (-1.0f / 3628800 + s * (1.0f / 479001600.0f)));
  const Real cosine = 1.0f + s * (-0.5f + s * (1.0f / 24 + s * far_cosine));
  return {radius * (cosine * cosine - sine * sine), 2.0f * radius * (sine * cosine)};
}
