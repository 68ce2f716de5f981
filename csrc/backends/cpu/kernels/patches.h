// The left factor of a convolution, a block at a time.
#pragma once

#include "args/window.h"
#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {

struct Stretch {
  int64_t first;
  int64_t count;
};

// Some rows and columns of the patches' matrix, as floats. Channels are contiguous.
inline void read_patches(float* values, int64_t pitch, const Line& images, const Patches& patches,
                         Stretch rows, Stretch columns) {
  const auto& [down, across, channels, batch_stride, channel_stride] = patches;
  const int64_t depth = channels.value;
  const int64_t width = across.taps.value;
  // A row of taps is then one run, but for its padding.
  const bool taps_adjoin = across.dilation * across.stride == depth;
  for (int64_t row = 0; row < rows.count; ++row) {
    const int64_t line = (rows.first + row) / across.places.value;
    const int64_t left = (rows.first + row) % across.places.value * across.step - across.before;
    const int64_t top = line % down.places.value * down.step - down.before;
    const Line image = images.moved(line / down.places.value * batch_stride);
    const bool is_one_run =
        taps_adjoin && left >= 0 && left + (width - 1) * across.dilation < across.size;
    int64_t channel = columns.first % depth;
    int64_t tap = columns.first / depth % width;
    int64_t y = top + columns.first / depth / width * down.dilation;
    for (int64_t done = 0; done < columns.count; channel = 0) {
      const int64_t x = left + tap * across.dilation;
      const int64_t taps = is_one_run ? width - tap : 1;
      const int64_t count = std::min(taps * depth - channel, columns.count - done);
      float* target = values + row * pitch + done;
      if (y >= 0 && y < down.size && x >= 0 && x < across.size) {
        read_into(target, image.moved(y * down.stride + x * across.stride + channel), count);
      } else {
        std::fill_n(target, count, 0.0F);
      }
      done += count;
      tap = tap + taps < width ? tap + taps : 0;
      y += tap == 0 ? down.dilation : 0;
    }
  }
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
