#pragma once

#include "args/walk.h"

namespace tinsmith {

// How a window goes along one axis of an image. At place p, tap t is at p * step + t * dilation -
// before.
struct Slide {
  Divisor places;
  Divisor taps;
  int64_t step;
  int64_t dilation;
  int64_t before;
  int64_t after;
  int64_t size;    // of the image
  int64_t stride;  // in its memory
};

// The windows of images [batch][row][column][channel], of any strides. As a matrix, they have a row
// for each place, and a column for each tap and channel.
struct Patches {
  Slide down;
  Slide across;
  Divisor channels;  // zero where there are no patches
  int64_t batch_stride;
  int64_t channel_stride;
};

enum : int32_t { window_max, window_mean, window_weighted };

// For the ops that take each channel on its own.
struct WindowArgs {
  Patches patches;
  int64_t batches;
  int64_t in_origin;
  int64_t divisor;  // of a mean; zero to count the taps
  Divisor chunks;   // of a pixel's channels, or of a row
  Divisor strips;   // of the result's rows
  int32_t kind;
  uint32_t counts_padding;
  uint32_t has_bias;
  uint32_t channels_last;  // in the result, which is contiguous
  uint32_t zero;           // which the compiler can't know
};

// For the CPU's convolution along rows of pixels. Its weights are float32 and contiguous:
// [out channel][in channel of its group][row][column]. `patches` has a group's channels.
struct ConvolutionArgs {
  Patches patches;
  int64_t batches;
  int64_t groups;
  int64_t outputs;  // channels of a group
  int64_t in_origin;
  int64_t out_origin;
  int64_t out_strides[4];
  uint32_t has_bias;
};

// How many rows of the result a thread takes, where the window's height is known to its kernel.
constexpr int32_t rows_in_strip(int64_t height, int64_t step, int64_t width) {
  return height == 0 ? 1 : width == 1 ? 8 : step == 1 ? 4 : 2;
}

// Of the window that starts here, how many taps a mean counts along one axis.
template <typename I>
constexpr I counted_taps(Slide slide, I start, bool counts_padding) {
  const I limit = I(slide.size + (counts_padding ? slide.after : 0));
  const I end = start + I(slide.taps.value);
  return (end < limit ? end : limit) - (start > 0 || counts_padding ? start : I(0));
}

template <typename I>
constexpr I divisor_of(I given, bool counts_padding, Slide down, Slide across, I top, I left) {
  return given != 0
             ? given
             : counted_taps(down, top, counts_padding) * counted_taps(across, left, counts_padding);
}

}  // namespace tinsmith
