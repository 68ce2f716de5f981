// Tiles in threadgroup memory, and what fills them.
#pragma once

#include "tiles/target.h"

namespace tinsmith {
namespace tiles {

struct alignas(target::page_alignment) Page {
  metal::uint4 packs[page_bytes / 16];
};

// Neighbouring elements that move as one.
template <typename T, int N = 16 / sizeof(T)>
struct alignas(sizeof(T) * N) Run {
  T at[N];
};

// The layout is the one that wgmma reads: panels of whole rows, in which each row has its 16-byte
// packs in another order, so that neither a row nor a column falls in one bank.
template <typename T, int ROWS, int COLUMNS>
struct Stage {
  static_assert(ROWS % 8 == 0 && COLUMNS % 8 == 0, "a Stage's sides are multiples of 8");
  using Element = T;
  enum : int {
    rows = ROWS,
    columns = COLUMNS,
    pages = stage_pages(ROWS, COLUMNS * sizeof(T)),
    width = panel_width(COLUMNS * sizeof(T))
  };

  threadgroup Page* memory;

  static uint offset(uint row, uint column) {
    const uint byte = column * uint(sizeof(T));
    const uint shuffle = row / (128 / width) % (width / 16) * 16;
    return (byte / width * ROWS + row) * width + (byte % width ^ shuffle);
  }

  // `start` is the offset of a lane's first element, and the rest is known to the compiler. The
  // two must share no bit, in the last three of a row or within a panel.
  threadgroup T* at(uint start, uint row, uint column) const thread {
    const uint step = offset(row, column);
    return reinterpret_cast<threadgroup T*>(reinterpret_cast<threadgroup uchar*>(memory) +
                                            (start ^ step % width) + step / width * width);
  }
};

template <typename Tile>
struct Transposed {
  Tile stage;
};

template <typename T, int ROWS, int COLUMNS>
inline Transposed<Stage<T, ROWS, COLUMNS>> transposed(Stage<T, ROWS, COLUMNS> stage) {
  return {stage};
}

// A SIMD-group's share of a factor: the left one's rows, or the right one's columns, from `first`.
template <typename Tile, bool DEPTH_IS_COLUMNS>
struct Side {
  using T = typename Tile::Element;
  enum : int {
    is_staged = 1,
    depth_is_columns = DEPTH_IS_COLUMNS,
    depth = DEPTH_IS_COLUMNS ? int(Tile::columns) : int(Tile::rows),
    breadth = DEPTH_IS_COLUMNS ? int(Tile::rows) : int(Tile::columns),
    width = Tile::width,
    panel_bytes = Tile::rows * Tile::width
  };

  Tile stage;
  uint first;

  uint start(uint outer, uint k) const thread {
    return DEPTH_IS_COLUMNS ? Tile::offset(first + outer, k) : Tile::offset(k, first + outer);
  }

  threadgroup T* at(uint start, uint outer, uint k) const thread {
    return DEPTH_IS_COLUMNS ? stage.at(start, outer, k) : stage.at(start, k, outer);
  }

  template <int N, bool ALONG_DEPTH>
  Run<T, N> read(uint start, uint outer, uint k) const thread {
    if (ALONG_DEPTH == DEPTH_IS_COLUMNS)
      return *reinterpret_cast<threadgroup const Run<T, N>*>(at(start, outer, k));
    Run<T, N> run = {};
#pragma unroll
    for (int i = 0; i < N; ++i)
      run.at[i] = ALONG_DEPTH ? *at(start, outer, k + i) : *at(start, outer + i, k);
    return run;
  }
};

// Copies 16 aligned bytes, maybe in the background. Zeros stand for what is not inside.
template <typename T>
inline void fetch_pack(threadgroup T* to, device const T* from, bool is_inside) {
  target::fetch_pack(to, from, is_inside);
}

// The same for `count` elements at any stride, at once.
template <typename T, typename I>
inline void gather_pack(threadgroup T* to, device const T* from, I stride, I count) {
  Run<T> pack = {};
#pragma unroll
  for (int i = 0; i < int(16 / sizeof(T)); ++i) {
    if (i < count) pack.at[i] = from[i * stride];
  }
  *reinterpret_cast<threadgroup Run<T>*>(to) = pack;
}

// The loader for a matrix in device memory, with zeros all round. PACKED promises that its rows
// are contiguous, and start and end on multiples of 16 bytes.
template <typename T, bool PACKED = false, typename I = int>
struct Window {
  device const T* corner;
  I rows;
  I columns;
  I row_stride;
  I column_stride;

  Window from(I row, I column) const thread {
    return {corner + (row * row_stride + column * (PACKED ? I(1) : column_stride)), rows - row,
            columns - column, row_stride, column_stride};
  }

  void load(threadgroup T* to, int row, int column) const thread {
    device const T* first = corner + row * row_stride + column * (PACKED ? I(1) : column_stride);
    if (PACKED) return fetch_pack(to, first, row < rows && column < columns);
    gather_pack(to, first, column_stride, row < rows ? columns - column : I(0));
  }
};

// A loader as one thread sees it, from its own first pack.
template <typename Loader>
struct Anchored {
  Loader loader;
  int top;
  int left;

  template <typename T>
  void load(threadgroup T* to, int row, int column) const thread {
    loader.load(to, top + row, left + column);
  }
};

template <typename Loader>
inline Anchored<Loader> anchored(Loader loader, int row, int column) {
  return {loader, row, column};
}

// The rest of each address is then a constant, or nearly.
template <typename T, bool PACKED, typename I>
inline Window<T, PACKED, I> anchored(Window<T, PACKED, I> window, int row, int column) {
  return window.from(I(row), I(column));
}

}  // namespace tiles
}  // namespace tinsmith
