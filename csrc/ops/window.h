// What the ops on images share. They see each as [batch][row][column][channel], with one row if it
// has a single axis of space.
#pragma once

#include "args/window.h"
#include "dispatch/compose.h"

namespace tinsmith {

// How an op's own tensors have their axes. The batch axis is optional.
class ImageLayout {
 public:
  ImageLayout(Op op, const Tensor& input, int spatial, bool channels_last);

  [[nodiscard]] Tensor as_images(Tensor tensor) const;
  // The same for a weight, which always has its first axis.
  [[nodiscard]] Tensor as_filters(Tensor weight) const;
  // The shape of the op's own tensor for these images.
  [[nodiscard]] Dims shape_of(const Dims& images) const;
  // An option that has one value or one an axis, as (down, across). An absent axis has `unit`.
  [[nodiscard]] std::array<int64_t, 2> pair(const char* name, const Dims& given, int64_t least,
                                            int64_t unit) const;

  Op op;
  int spatial;
  bool channels_last;
  bool has_batch;
};

struct SlideOptions {
  int64_t taps, step, dilation, before, after;
};

// Its stride is set once the images are known.
Slide slide_along(Op op, int64_t size, SlideOptions options, bool keeps_partial = false);
Patches patches_of(const Tensor& images, Slide down, Slide across);

// Pooling, or a convolution of each channel on its own, from images to images.
void run_windows(const Tensor& out, const Tensor& images, const Tensor* weight, const Tensor* bias,
                 WindowArgs args);

}  // namespace tinsmith
