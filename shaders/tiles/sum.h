// Tiles in registers.
#pragma once

#include "tiles/engines.h"

namespace tinsmith {
namespace tiles {

// A SIMD-group's ROWS by COLUMNS of the team's result, in float. Each lane holds `rows` by `columns`
// of them, and `row` and `column` say where in the team's tile those lie.
template <typename Team, int ROWS, int COLUMNS>
struct Sum {
  static_assert(ROWS % Team::side == 0 && COLUMNS % Team::side == 0,
                "a Sum's sides are multiples of 16");
  static_assert((Team::down == 1 || (ROWS & (ROWS - 1)) == 0) &&
                    (Team::across == 1 || (COLUMNS & (COLUMNS - 1)) == 0),
                "a Sum's side is a power of two if SIMD-groups lie along it");
  using Layout = typename Team::Layout;
  enum : int { rows = ROWS / 8, columns = COLUMNS / 4 };

  float values[ROWS / 8][COLUMNS / 4];
  int top;
  int left;
  int product;  // the one that is still running, or zero

  static Sum zeros(thread const Team& team) {
    return {{},
            int(team.simd % Team::down * ROWS + Layout::row(team.lane)),
            int(team.simd / Team::down % Team::across * COLUMNS + Layout::column(team.lane)),
            0};
  }

  int row(int r) const thread { return top + 8 * r; }
  int column(int c) const thread { return left + (c / 2 * 8 + c % 2); }

  thread float& at(int r, int c) thread {
    target::Background::check_finished(product);
    return values[r][c];
  }

  float at(int r, int c) const thread {
    target::Background::check_finished(product);
    return values[r][c];
  }

  // These two merge a value across the lanes that share a row.
  static float max_along_row(float value) {
    value = metal::fmax(value, metal::simd_shuffle_xor(value, Layout::row_mate(0)));
    return metal::fmax(value, metal::simd_shuffle_xor(value, Layout::row_mate(1)));
  }

  static float sum_along_row(float value) {
    value += metal::simd_shuffle_xor(value, Layout::row_mate(0));
    return value + metal::simd_shuffle_xor(value, Layout::row_mate(1));
  }

  // It passes over NaN.
  float row_max(int r) const thread {
    float larger[2] = {at(r, 0), at(r, 1)};
#pragma unroll
    for (int c = 2; c < columns; ++c) larger[c % 2] = metal::fmax(larger[c % 2], at(r, c));
    return max_along_row(metal::fmax(larger[0], larger[1]));
  }

  // Of the elements that this lane holds.
  float own_sum(int r) const thread {
    float sums[2] = {at(r, 0), at(r, 1)};
#pragma unroll
    for (int c = 2; c < columns; ++c) sums[c % 2] += at(r, c);
    return sums[0] + sums[1];
  }

  float row_sum(int r) const thread { return sum_along_row(own_sum(r)); }

  void scale_row(int r, float factor) thread {
#pragma unroll
    for (int c = 0; c < columns; ++c) at(r, c) *= factor;
  }

  // Writes the row's elements in the first `count` columns of the team's tile.
  template <typename Out, typename I>
  void store_row(int r, device Out* to, I count, I stride) const thread {
#pragma unroll
    for (int c = 0; c < columns; ++c) {
      if (column(c) < count) to[column(c) * stride] = Out(at(r, c));
    }
  }

  // The same, where `count` is even and `to` is aligned for two elements.
  template <typename Out, typename I>
  void store_row_in_pairs(int r, device Out* to, I count) const thread {
    device Out* own = to + left;
#pragma unroll
    for (int c = 0; c < columns; c += 2) {
      const Run<Out, 2> pair = {{Out(at(r, c)), Out(at(r, c + 1))}};
      if (4 * c < count - left) *reinterpret_cast<device Run<Out, 2>*>(own + 4 * c) = pair;
    }
  }

  // These two add `factor` times a row that lies as above.
  template <typename In, typename I>
  void add_row(int r, device const In* from, I count, I stride, float factor) thread {
#pragma unroll
    for (int c = 0; c < columns; ++c) {
      In value = {};
      if (column(c) < count) value = from[column(c) * stride];
      at(r, c) += factor * float(value);
    }
  }

  template <typename In, typename I>
  void add_row_in_pairs(int r, device const In* from, I count, float factor) thread {
    device const In* own = from + left;
#pragma unroll
    for (int c = 0; c < columns; c += 2) {
      Run<In, 2> pair = {};
      if (4 * c < count - left) pair = *reinterpret_cast<device const Run<In, 2>*>(own + 4 * c);
      at(r, c) += factor * float(pair.at[0]);
      at(r, c + 1) += factor * float(pair.at[1]);
    }
  }
};

// A Sum, rounded to the team's element type, as the left factor of another product.
template <typename Team, int ROWS, int DEPTH>
using Left = HeldSide<typename Team::Layout::Pair, ROWS, DEPTH>;

template <typename Team, int ROWS, int COLUMNS>
inline Left<Team, ROWS, COLUMNS> rounded(thread const Sum<Team, ROWS, COLUMNS>& sum) {
  Left<Team, ROWS, COLUMNS> left = {};
#pragma unroll
  for (int i = 0; i < ROWS / 8 * (COLUMNS / 8); ++i) {
    const int r = i % (ROWS / 8), c = i / (ROWS / 8);
    left.pairs[r][c] = Team::Layout::pair(sum.at(r, 2 * c), sum.at(r, 2 * c + 1));
  }
  return left;
}

}  // namespace tiles
}  // namespace tinsmith
