#pragma once

#include "args/walk.h"

namespace tinsmith {

enum : int32_t {
  setting_temperature,
  setting_top_k,
  setting_top_p,
  setting_min_p,
  sample_settings
};

// A number for all the rows, or else float32 for each.
struct Setting {
  int64_t origin;
  int64_t stride;
  float value;
  uint32_t is_tensor;
};

// The logits and the result are contiguous.
struct SampleArgs {
  int64_t rows;
  int64_t length;
  Setting settings[sample_settings];
};

// The filters find their lowest logit a digit of its key at a time, from the top.
enum : int32_t { sample_digit_bits = 11, sample_digits = 1 << sample_digit_bits };

// A token's mass is its chance over the likeliest one's, times this, as an integer. So sums are
// exact, and need no order.
constexpr float full_mass() { return 2147483648.0f; }

// Keys are in the order of the floats, with both zeros equal.
constexpr uint32_t logit_key(uint32_t bits) {
  return bits >> 31 != 0 ? 0u - bits : bits | 0x80000000u;
}

// The power of two for each unit of a logit.
constexpr float mass_rate(float temperature) {
  const float rate = 1.44269504f / temperature;
  return rate < 1e-37f ? 1e-37f : rate > 1e37f ? 1e37f : rate;
}

// How much the kept tokens must have at least, of a count or a mass.
constexpr uint64_t least_kept(float wanted, uint64_t total) {
  return wanted < 1.0f ? 1 : wanted < float(total) ? uint64_t(wanted) : total;
}

}  // namespace tinsmith
