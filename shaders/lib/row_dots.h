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

// `args.lanes` threads, at least a SIMD-group, share PANELS panels. Sixteen lanes take the pieces
// of a block. Two columns are neighbours in one panel, or else have one place in two.
template <typename T, int COLUMNS, int PANELS, int PACKING, bool BY_QUADS, typename I>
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

  void warm_cache_at(I first) const thread {
#pragma unroll
    for (int i = 0; i < PANELS; ++i)
      Own::template warm_cache<run_blocks>(panels[i], own % 16, first, blocks);
  }
  void warm_cache() const thread { warm_cache_at(I(own / 16 * run_blocks)); }

  void request() thread {}

  // By quads, a lane has its rows' sums with two quads' values of the row. Otherwise it has its own
  // share of each, in the first place.
  using Totals = float[1][2][2][2];

  void add(Whether<true>, thread Totals& totals, Own piece,
           thread const Fetched<T, W> (&x)[8 / W]) const thread {
    const Eight columns[1] = {x[0].words};
    piece.template multiply<T>(totals, columns, own % simd_width);
  }

  void add(Whether<false>, thread Totals& totals, Own piece,
           thread const Fetched<T, W> (&x)[8 / W]) const thread {
    float dots[4] = {};
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float value = float(x[i / W].at(i % W));
      sum += value;
#pragma unroll
      for (int row = 0; row < 4; ++row) dots[row] = fma(piece.level(row, i), value, dots[row]);
    }
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      thread float& total = totals[0][row / 2][row % 2][0];
      total = fma(piece.scale(row), dots[row], total);
      if (has_biases(PACKING)) total = fma(piece.bias(row), sum, total);
    }
  }

  // The COUNT blocks from `first` on, or if it is not `live`, zeros.
  template <int COUNT, typename From>
  void add_blocks(thread Totals (&totals)[PANELS], From row, I origin, I first, bool live) const
      thread {
    Own pieces[COUNT][PANELS];
    Fetched<T, W> x[COUNT][8 / W] = {};
#pragma unroll
    for (int i = 0; i < COUNT * PANELS; ++i)
      pieces[i / PANELS][i % PANELS] =
          Own::of(panels[i % PANELS], own / 4 % 4, own % 4, first, uint(i / PANELS));
    const auto own_row = row + (origin + first * block_weights + I(own % 4 * 8));
#pragma unroll
    for (int i = 0; i < COUNT * 8; i += W) {
      if (live) x[i / 8][i % 8 / W] = fetch<W>(own_row + (i / 8 * block_weights + i % 8));
    }
#pragma unroll
    for (int i = 0; i < COUNT * PANELS; ++i) {
      add(Whether<BY_QUADS>{}, totals[i % PANELS], pieces[i / PANELS][i % PANELS], x[i / PANELS]);
    }
  }

  template <typename From>
  Several<float, COLUMNS> sums(From row, I origin, constant MatmulArgs&, threadgroup float* scratch,
                               uint member) thread {
    Totals totals[PANELS] = {};
    const I whole = blocks / (2 * run_blocks) * (2 * run_blocks);
    const I stride = I(lanes / 16 * run_blocks);
#pragma unroll 1
    for (I first = I(own / 16 * run_blocks); first < whole; first += stride) {
      warm_cache_at(first + stride);
      add_blocks<run_blocks>(totals, row, origin, first, true);
    }
    // The last SIMD-groups had the least to do.
#pragma unroll 1
    for (I pair = whole + I((lanes - 1 - own) / 32 * 2);
         chunk_span(PACKING) < 2 * run_blocks * block_weights && pair < blocks;
         pair += I(lanes / 16)) {
      const I block = pair + I(own / 16 % 2);
      add_blocks<1>(totals, row, origin, lesser(block, blocks - 1), block < blocks);
    }

    const uint simd = member / simd_width;
#pragma unroll
    for (int i = 0; i < PANELS * 4; ++i) {
      float total = totals[i / 4][0][i % 4 / 2][i % 2][0];
      // Quad 0 has the lower half's values of the row, and quad 4 the upper's.
      if (!BY_QUADS) total += exchange(total, 1);
      if (!BY_QUADS) total += exchange(total, 2);
      total += exchange(total, 18);
      if ((own & 19) == 0)
        scratch[simd * scratch_floats + i / 4 * panel_rows + own % 16 + i % 4] = total;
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
