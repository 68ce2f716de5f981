// The left factor of a convolution, which is read from its images and never stored.
#pragma once

#include "args/window.h"
#include "lib/locate.h"
#include "tiles/tiles.h"

// A tile's loader. Channels are contiguous, in whole aligned packs.
template <typename T, typename I>
struct PatchWindow {
  device const T* images;
  constant Patches& patches;
  I top;
  I left;
  I rows;  // of the whole matrix
  I columns;

  PatchWindow from(I row, I column) const thread {
    return {images, patches, top + row, left + column, rows, columns};
  }

  void load(threadgroup T* to, int row, int column) const thread {
    constant Slide& down = patches.down;
    constant Slide& across = patches.across;
    I batch = top + row;
    I x = peel(batch, across.places) * I(across.step) - I(across.before);
    I y = peel(batch, down.places) * I(down.step) - I(down.before);
    I tap = left + column;
    const I channel = peel(tap, patches.channels);
    x += peel(tap, across.taps) * I(across.dilation);
    y += tap * I(down.dilation);
    const bool is_inside = top + row < rows && left + column < columns && x >= 0 &&
                           x < I(across.size) && y >= 0 && y < I(down.size);
    const I offset = is_inside ? batch * I(patches.batch_stride) + y * I(down.stride) +
                                     x * I(across.stride) + channel
                               : I(0);
    tiles::fetch_pack(to, images + offset, is_inside);
  }
};
