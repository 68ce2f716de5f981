// Moves a tile of a strided matrix through registers into threadgroup memory.
#pragma once

#include "lib/pack.h"

// One thread's share of a tile of ROWS by COLUMNS. Threads go along the rows.
template <typename T, int ROWS, int COLUMNS, int THREADS>
struct TileShare {
  enum : int {
    width = pack_bytes / sizeof(T),
    chunks_per_row = COLUMNS / width,
    chunks = ROWS * chunks_per_row,
    turns = (chunks + THREADS - 1) / THREADS
  };

  Pack<T, width> packs[turns];

  // What lies past `rows` or `columns` is not read, and comes out as zero.
  template <typename I>
  void fetch(device const T* corner, I row_stride, I column_stride, I rows, I columns, bool packed,
             uint member) thread {
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const uint chunk = member + turn * THREADS;
      const I row = I(chunk / chunks_per_row);
      const I column = I(chunk % chunks_per_row * width);
      const bool inside = row < ROWS && row < rows && column < columns;
      const I offset = inside ? row * row_stride + column * column_stride : I(0);
      packs[turn] = load_chunk<width>(corner + offset, column_stride,
                                      inside ? columns - column : I(0), packed);
    }
  }

  // The tile and its pitch must be aligned for a whole pack.
  void stash(threadgroup T* tile, int pitch, uint member) const thread {
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const uint chunk = member + turn * THREADS;
      if (chunks % THREADS != 0 && chunk >= chunks) break;
      threadgroup T* place = tile + chunk / chunks_per_row * pitch + chunk % chunks_per_row * width;
      *reinterpret_cast<threadgroup Pack<T, width>*>(place) = packs[turn];
    }
  }
};
