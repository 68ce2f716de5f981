// Tiles in registers.
#pragma once

#include "tiles/engines.h"

namespace tinsmith {
namespace tiles {

// A SIMD-group's ROWS by COLUMNS of the team's result, in float. Each lane holds `rows` by
// `columns` of them, and `row` and `column` say where in the team's tile those lie.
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
  int column(int c) const thread { return left + step(c); }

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

  // Writes those of a row's elements that are in the team's first `count` columns. Every lane must
  // make the call. `is_packed` promises that they are contiguous, in whole aligned 16 bytes.
  template <typename Out, typename I>
  void store_row(int r, device Out* to, I count, I stride, bool is_packed) const thread {
    if (is_packed) return store_packed(r, to + corner(), count - corner());
    to += left * stride;
#pragma unroll
    for (int c = 0; c < columns; ++c) {
      if (step(c) < count - left) to[step(c) * stride] = Out(at(r, c));
    }
  }

  // Adds `factor` times a row that lies like that.
  template <typename In, typename I>
  void add_row(int r, device const In* from, I count, I stride, bool is_packed, float factor)
      thread {
    if (is_packed) return add_packed(r, from + corner(), count - corner(), factor);
    from += left * stride;
#pragma unroll
    for (int c = 0; c < columns; ++c) {
      In value = {};
      if (step(c) < count - left) value = from[step(c) * stride];
      at(r, c) = metal::fma(factor, float(value), at(r, c));
    }
  }

  // The rest is not for kernels.
  static int step(int c) { return c / 2 * 8 + c % 2; }
  int corner() const thread { return left / 8 * 8; }
  int place() const thread { return left % 8 / 2; }

  // A lane's 16-bit pairs in four blocks become the four pairs of one block, or the reverse. Memory
  // takes whole packs several times as fast as pairs.
  metal::uint4 exchanged(metal::uint4 pairs) const thread {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int bit = i / 2, low = bit == 0 ? 2 * i : i - 2, high = low + 1 + bit;
      const bool is_high = (place() >> bit & 1) != 0;
      const uint given = is_high ? uint(pairs[low]) : uint(pairs[high]);
      const uint taken = metal::simd_shuffle_xor(given, Layout::row_mate(bit));
      pairs[low] = is_high ? taken : uint(pairs[low]);
      pairs[high] = is_high ? uint(pairs[high]) : taken;
    }
    return pairs;
  }

  template <typename I>
  void store_packed(int r, device float* to, I count) const thread {
#pragma unroll
    for (int c = 0; c < columns; c += 2) {
      const Run<float, 2> pair = {{at(r, c), at(r, c + 1)}};
      if (4 * c < count - 2 * place())
        *reinterpret_cast<device Run<float, 2>*>(to + 2 * place() + 4 * c) = pair;
    }
  }

  template <typename Out, typename I>
  void store_packed(int r, device Out* to, I count) const thread {
    count = (count < COLUMNS ? count : I(COLUMNS)) - 8 * place();
#pragma unroll
    for (int c = 0; c < columns; c += 8) {
      metal::uint4 pack = 0u;
#pragma unroll
      for (int i = 0; i < 8; i += 2) {
        if (c + i < columns)
          pack[i / 2] = as_type<uint>(metal::vec<Out, 2>(Out(at(r, c + i)), Out(at(r, c + i + 1))));
      }
      pack = exchanged(pack);
      if (4 * c < count) *reinterpret_cast<device metal::uint4*>(to + 8 * place() + 4 * c) = pack;
    }
  }

  template <typename I>
  void add_packed(int r, device const float* from, I count, float factor) thread {
    Run<float, 2> pairs[columns / 2] = {};
#pragma unroll
    for (int c = 0; c < columns; c += 2) {
      if (4 * c < count - 2 * place())
        pairs[c / 2] = *reinterpret_cast<device const Run<float, 2>*>(from + 2 * place() + 4 * c);
    }
#pragma unroll
    for (int c = 0; c < columns; ++c)
      at(r, c) = metal::fma(factor, pairs[c / 2].at[c % 2], at(r, c));
  }

  template <typename In, typename I>
  void add_packed(int r, device const In* from, I count, float factor) thread {
    count = (count < COLUMNS ? count : I(COLUMNS)) - 8 * place();
    metal::uint4 packs[(columns + 7) / 8] = {};
#pragma unroll
    for (int c = 0; c < columns; c += 8) {
      if (4 * c < count)
        packs[c / 8] = *reinterpret_cast<device const metal::uint4*>(from + 8 * place() + 4 * c);
    }
#pragma unroll
    for (int c = 0; c < columns; ++c) {
      if (c % 8 == 0) packs[c / 8] = exchanged(packs[c / 8]);
      const uint pair = packs[c / 8][c % 8 / 2];
      at(r, c) = metal::fma(factor, float(as_type<In>(ushort(pair >> (c % 2 * 16)))), at(r, c));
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
