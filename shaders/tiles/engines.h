// The products in plain MSL, which define what every engine must do. A lane holds two neighbours in
// a row of each 8 by 8 block, and an engine says which.
#pragma once

#include "tiles/stage.h"

namespace tinsmith {
namespace tiles {

template <typename T>
struct PlainEngine {
  using Pair = Run<T, 2>;

  // Where every Apple GPU keeps a simdgroup_matrix. MLX counts on it too.
  static uint row(uint lane) { return (lane >> 2 & 4) | (lane >> 1 & 3); }
  static uint column(uint lane) { return (lane >> 1 & 4) | (lane << 1 & 2); }
  static uint holder(uint lane, uint column) {
    return (lane & 22) | (column & 4) << 1 | column / 2 % 2;
  }
  static ushort row_mate(int which) { return which == 0 ? 1 : 8; }

  static Pair pair(float first, float second) { return {{T(first), T(second)}}; }
  static void publish_fetches() {}
  template <int ROWS, int COLUMNS>
  static void finish(thread float (&)[ROWS][COLUMNS], int) {}
};

// A left factor in registers, as its engine's pairs.
template <typename Pair, int ROWS, int DEPTH>
struct HeldSide {
  enum : int { is_staged = 0, depth = DEPTH };

  Pair pairs[ROWS / 8][DEPTH / 8];
};

template <typename T>
struct MatrixEngine {
  using Layout = PlainEngine<T>;
  using Block = metal::simdgroup_matrix<T, 8, 8>;

  static Block block_of(Run<T, 2> pair) {
    Block block = metal::make_filled_simdgroup_matrix<T, 8, 8>(pair.at[0]);
    block.thread_elements()[1] = pair.at[1];
    return block;
  }

  template <typename Tile, bool DEPTH_IS_COLUMNS>
  static Block left_block(thread const Side<Tile, DEPTH_IS_COLUMNS>& a, int r, int k, uint lane) {
    return block_of(
        a.template read<2, true>(a.start(Layout::row(lane), Layout::column(lane)), 8 * r, k));
  }

  template <int ROWS, int DEPTH>
  static Block left_block(thread const HeldSide<Run<T, 2>, ROWS, DEPTH>& a, int r, int k, uint) {
    return block_of(a.pairs[r][k / 8]);
  }

  template <bool ADDS, int DOWN, int ROWS, int COLUMNS, typename A, typename B>
  static void multiply(thread float (&sums)[ROWS][COLUMNS], thread const A& a, B b, uint lane) {
    const uint start = b.start(Layout::column(lane), Layout::row(lane));
#pragma unroll
    for (int k = 0; k < B::depth; k += 8) {
      Block left[ROWS];
#pragma unroll
      for (int r = 0; r < ROWS; ++r) left[r] = left_block(a, r, k, lane);
#pragma unroll
      for (int c = 0; c < COLUMNS; c += 2) {
        const Block right = block_of(b.template read<2, false>(start, 4 * c, k));
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
          auto sum = metal::make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
          if (ADDS || k > 0) {
            sum.thread_elements()[0] = sums[r][c];
            sum.thread_elements()[1] = sums[r][c + 1];
          }
          metal::simdgroup_multiply_accumulate(sum, left[r], right, sum);
          sums[r][c] = sum.thread_elements()[0];
          sums[r][c + 1] = sum.thread_elements()[1];
        }
      }
    }
  }
};

// For float32 on NVIDIA, whose matrix units would narrow it, and for GPUs that have none.
template <typename T>
struct ArithmeticEngine {
  using Layout = PlainEngine<T>;

  // Four of a row, from the depth `k + step`.
  template <typename Tile, bool DEPTH_IS_COLUMNS>
  static Run<T, 4> left_run(thread const Side<Tile, DEPTH_IS_COLUMNS>& a, int r, int k, int step,
                            uint lane) {
    return a.template read<4, true>(a.start(Layout::row(lane), k), 8 * r, step);
  }

  template <int ROWS, int DEPTH>
  static Run<T, 4> left_run(thread const HeldSide<Run<T, 2>, ROWS, DEPTH>& a, int r, int, int step,
                            uint lane) {
    Run<T, 4> run = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      run.at[i] = T(metal::simd_shuffle(float(a.pairs[r][0].at[i % 2]),
                                        ushort(Layout::holder(lane, step + i))));
    }
    return run;
  }

  // Registers take no index, and a loop unrolled whole would not fit the instruction cache.
  template <int ROWS, int DEPTH>
  static void move_on(thread HeldSide<Run<T, 2>, ROWS, DEPTH>& a) {
#pragma unroll
    for (int i = 0; i < ROWS / 8 * (DEPTH / 8); ++i) {
      const int r = i / (DEPTH / 8), k = i % (DEPTH / 8);
      if (k > 0) a.pairs[r][k - 1] = a.pairs[r][k];
    }
  }

  template <typename Tile, bool DEPTH_IS_COLUMNS>
  static void move_on(thread Side<Tile, DEPTH_IS_COLUMNS>&) {}

  template <int ROWS, int COLUMNS, typename B>
  static void add_products(thread float (&sums)[ROWS][COLUMNS],
                           thread const Run<T, 4> (&left)[ROWS], B b, uint start, int step) {
#pragma unroll
    for (int c = 0; c < COLUMNS; c += 2) {
      float right[2][4] = {};
#pragma unroll
      for (int i = 0; i < (B::depth_is_columns ? 2 : 0); ++i) {
        const Run<T, 4> column = b.template read<4, true>(start, 4 * c + i, step);
#pragma unroll
        for (int k = 0; k < 4; ++k) right[i][k] = float(column.at[k]);
      }
#pragma unroll
      for (int k = 0; k < (B::depth_is_columns ? 0 : 4); ++k) {
        const Run<T, 2> pair = b.template read<2, false>(start, 4 * c, step + k);
        right[0][k] = float(pair.at[0]);
        right[1][k] = float(pair.at[1]);
      }
#pragma unroll
      for (int i = 0; i < 8 * ROWS; ++i) {
        const int k = i / (2 * ROWS), r = i / 2 % ROWS;
        sums[r][c + i % 2] += float(left[r].at[k]) * right[i % 2][k];
      }
    }
  }

  template <bool ADDS, int DOWN, int ROWS, int COLUMNS, typename A, typename B>
  static void multiply(thread float (&sums)[ROWS][COLUMNS], A a, B b, uint lane) {
#pragma unroll
    for (int i = 0; i < (ADDS ? 0 : ROWS * COLUMNS); ++i) sums[i / COLUMNS][i % COLUMNS] = 0.0f;
#pragma unroll 1
    for (int k = 0; k < B::depth; k += 8) {
#pragma unroll
      for (int step = 0; step < 8; step += 4) {
        Run<T, 4> left[ROWS] = {};
#pragma unroll
        for (int r = 0; r < ROWS; ++r) left[r] = left_run(a, r, k, step, lane);
        add_products(sums, left, b, b.start(Layout::column(lane), k), step);
      }
      move_on(a);
    }
  }
};

}  // namespace tiles
}  // namespace tinsmith
