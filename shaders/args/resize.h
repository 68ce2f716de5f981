#pragma once

#include "args/walk.h"

namespace tinsmith {

struct ResizeAxis {
  Divisor places;  // in the result
  int64_t size;    // of the input
  int64_t stride;
  float ratio;   // of the input's size to the result's
  float centre;  // of a pixel, from its start
};

// The result is contiguous: [batch][row][column][channel], or else with channels first.
struct ResizeArgs {
  ResizeAxis down;
  ResizeAxis across;
  Divisor channels;
  int64_t count;
  int64_t origin;
  int64_t batch_stride;
  int64_t channel_stride;
  uint32_t is_linear;
  uint32_t channels_last;
};

// The offsets of the two pixels round a place, and the second one's share.
template <typename I>
struct Neighbours {
  I first;
  I second;
  float share;
};

// In float32, as PyTorch has it. The comparison keeps the product from joining the subtraction.
template <typename I>
constexpr Neighbours<I> neighbours_of(I index, ResizeAxis axis) {
  const float scaled = (float(index) + axis.centre) * axis.ratio;
  const float place = (scaled > axis.centre ? scaled : axis.centre) - axis.centre;
  const I last = I(axis.size) - 1;
  const I lower = place < float(last) ? I(place) : last;
  return {lower * I(axis.stride), (lower < last ? lower + 1 : last) * I(axis.stride),
          lower < last ? place - float(lower) : 0.0f};
}

// A pixel with no share does not matter, even if it is infinite.
constexpr float blended(float first, float second, float share) {
  return share == 0.0f ? first : first * (1.0f - share) + second * share;
}

}  // namespace tinsmith
