// The dot products of one row with weights that run along k. A thread that `writes` ends up with
// the sums of its team's COLUMNS, which lie `args.columns` apart.
#pragma once

#include "lib/product.h"
#include "lib/quantized.h"
#include "lib/team.h"

template <int COLUMNS, typename I>
inline I column_of(I team, constant MatmulArgs& args) {
  return COLUMNS == 1 ? team : team + quotient(team, args.columns) * I(args.columns.value);
}

// With the sums of matvec_dot. Each thread has LOADS packs of a column in flight.
template <typename T, int COLUMNS, int LOADS, typename I>
struct DenseDots {
  enum : int { W = pack_bytes / sizeof(T), scratch_floats = COLUMNS };

  I team;
  bool writes;
  I k;
  I step;
  I end;
  device const T* weights[COLUMNS];
  Fetched<T, W> packs[COLUMNS][LOADS];

  template <int THREADS>
  static DenseDots of(device const T* b, I origin, constant MatmulArgs& args, I group,
                      uint member) {
    const uint lane_bits = 31 - clz(args.lanes);
    const uint own = member & (args.lanes - 1);
    const I team = group * I(THREADS >> lane_bits) + I(member >> lane_bits);
    const bool live = team < I(args.n) / COLUMNS;
    DenseDots dots = {live ? team : I(0), live && own == 0, I(own) * W, I(args.lanes) * W,
                      live ? I(args.k) : I(0)};
#pragma unroll
    for (int i = 0; i < COLUMNS; ++i) {
      const I column = column_of<COLUMNS>(dots.team, args) + i * I(args.columns.value);
      dots.weights[i] = b + (origin + column * I(args.strides[matrix_b].column));
    }
    return dots;
  }

  void warm_cache() const thread {
#pragma unroll
    for (int i = 0; i < COLUMNS; ++i) prefetch_along<LOADS>(weights[i], k, step, end);
  }

  void request() thread {
#pragma unroll
    for (int i = 0; i < COLUMNS; ++i) fetch_along(packs[i], weights[i], I(0), k, step, end);
  }

  template <typename From>
  Several<float, COLUMNS> sums(From row, I origin, constant MatmulArgs& args,
                               threadgroup float* scratch, uint member) thread {
    Several<float, COLUMNS> found = {};
    while (k < end) {
      Fetched<T, W> factors[LOADS];
      fetch_along(factors, row, origin, k, step, end);
#pragma unroll
      for (int i = 0; i < COLUMNS; ++i) found.at[i] = add_dots(found.at[i], factors, packs[i]);
      k += LOADS * step;
      if (k >= end) break;
      request();
    }
    return merge_team<Each<Plus>>(
        found, args.lanes, reinterpret_cast<threadgroup Several<float, COLUMNS>*>(scratch), member);
  }
};

// `args.lanes` threads, at least a SIMD-group, share PANELS panels, and each takes four rows of
// some blocks. Two columns are neighbours in one panel, or else have one place in two.
template <typename T, int COLUMNS, int PANELS, int PACKING, typename I>
struct QuantizedDots {
  enum : int {
    W = pack_bytes / sizeof(T),
    scratch_floats = PANELS * panel_rows,
    teams = PANELS * panel_rows / COLUMNS
  };
  using Own = Piece<PACKING>;

  I team;
  bool writes;
  uint own;
  uint lanes;
  I blocks;
  device const uint8_t* panels[PANELS];

  template <int THREADS>
  static QuantizedDots of(device const T* b, I origin, constant MatmulArgs& args, I group,
                          uint member) {
    const uint lane_bits = 31 - clz(args.lanes);
    const uint own = member & (args.lanes - 1);
    const I first = (group * I(THREADS >> lane_bits) + I(member >> lane_bits)) * teams;
    const bool live = first < I(args.n) / COLUMNS;
    const bool writes = own < teams && first + I(own) < I(args.n) / COLUMNS;
    QuantizedDots dots = {writes ? first + I(own) : I(0), writes, own, args.lanes,
                          live ? I(args.k) / block_weights : I(0)};
#pragma unroll
    for (int i = 0; i < PANELS; ++i) {
      const I column = column_of<COLUMNS>(live ? first : I(0), args) + i * I(args.columns.value);
      dots.panels[i] = reinterpret_cast<device const uint8_t*>(b) +
                       (origin + column / panel_rows * I(args.panel_bytes));
    }
    return dots;
  }

  void warm_cache() const thread {
    constexpr int line = 128;
    const I bytes = blocks / (chunk_span(PACKING) / block_weights) * chunk_bytes(PACKING);
#pragma unroll
    for (int i = 0; i < PANELS; ++i)
      prefetch_along<2>(panels[i], I(own) * line, I(lanes) * line, bytes);
  }

  void request() thread {}

  // For the PIECES from `first` on, which have one scale.
  template <int PIECES>
  static void add_group(thread float (&totals)[4], thread const Own (&pieces)[4],
                        thread const float (&x)[block_weights], int first) {
    float dots[4] = {};
    float sum = 0.0f;
#pragma unroll
    for (int i = 8 * first; i < 8 * (first + PIECES); ++i) {
      sum += x[i];
#pragma unroll
      for (int row = 0; row < 4; ++row)
        dots[row] = fma(pieces[i / 8].level(row, i % 8), x[i], dots[row]);
    }
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      totals[row] = fma(pieces[first].scale(row), dots[row], totals[row]);
      if (has_biases(PACKING)) totals[row] = fma(pieces[first].bias(row), sum, totals[row]);
    }
  }

  template <typename From>
  Several<float, COLUMNS> sums(From row, I origin, constant MatmulArgs&, threadgroup float* scratch,
                               uint member) thread {
    constexpr int in_group = Own::step == 16 ? 2 : 4;
    float totals[PANELS][4] = {};
#pragma unroll 1
    for (I block = I(own / 4); block < blocks; block += I(lanes / 4)) {
      Own pieces[PANELS][4];
#pragma unroll
      for (int i = 0; i < PANELS * 4; ++i)
        pieces[i / 4][i % 4] = Own::of(panels[i / 4], own % 4, block, uint(i % 4));
      float x[block_weights];
#pragma unroll
      for (int first = 0; first < block_weights; first += W) {
        const Fetched<T, W> chunk = fetch<W>(row + (origin + block * block_weights + first));
#pragma unroll
        for (int i = 0; i < W; ++i) x[first + i] = float(chunk.at(i));
      }
#pragma unroll
      for (int i = 0; i < PANELS * 4; i += in_group)
        add_group<in_group>(totals[i / 4], pieces[i / 4], x, i % 4);
    }

    const uint simd = member / simd_width;
#pragma unroll
    for (int i = 0; i < PANELS * 4; ++i) {
      float total = totals[i / 4][i % 4];
#pragma unroll
      for (ushort mask = 4; mask < simd_width; mask *= 2) total += exchange(total, mask);
      if (member % simd_width < 4)
        scratch[simd * scratch_floats + i / 4 * panel_rows + own % 4 * 4 + i % 4] = total;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    Several<float, COLUMNS> found = {};
    for (uint other = simd; writes && other < simd + lanes / simd_width; ++other) {
#pragma unroll
      for (int i = 0; i < COLUMNS; ++i)
        found.at[i] += scratch[other * scratch_floats +
                               (PANELS == COLUMNS ? i * panel_rows + own : 2 * own + i)];
    }
    return found;
  }
};
