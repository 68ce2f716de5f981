// Quantised weights as the right factor of a tiled product. They are rounded to T on their way to a
// stage of BREADTH rows, while the next step's codes are on their way to the registers.
#pragma once

#include "args/matmul.h"
#include "lib/quantized.h"

template <typename T, int PACKING, bool IN_PAIRS, int BREADTH, int DEPTH, int THREADS, typename I>
struct QuantizedOperand {
  enum : int {
    along = DEPTH / 8,
    pieces = BREADTH / 4 * along,
    held = (pieces + THREADS - 1) / THREADS,
    W = pack_bytes / sizeof(T)
  };

  device const uint8_t* panels;
  I panel_bytes;
  I rows;
  I k;  // of the pieces that are held
  I end;
  Piece<PACKING> next[held];

  static QuantizedOperand of(device const T* base, I origin, constant MatmulArgs& args, int,
                             I first, I rows, I first_k, I depth) {
    const I bytes = I(args.panel_bytes);
    return {reinterpret_cast<device const uint8_t*>(base) + (origin + first / panel_rows * bytes),
            bytes,
            rows,
            first_k,
            first_k + depth,
            {}};
  }

  // Past an edge, it takes the last piece again. Only zeros of the left factor meet that.
  void request(uint member) thread {
    const uint place = uint(lesser(k + I(member % along * 8), end - 8) % block_weights) / 8;
    const I block = lesser(k + I(member % along * 8), end - 8) / block_weights;
#pragma unroll
    for (int i = 0; i < held; ++i) {
      const uint quad = uint(lesser(I((member + i * THREADS) / along), (rows - 1) / 4));
      next[i] = Piece<PACKING>::of(panels + I(quad / 4) * panel_bytes, quad % 4, place, block);
    }
  }

  template <typename Team, typename Stage>
  void fetch(thread Team& team, Stage stage, I step) thread {
    if (step == 0) request(team.simd * simd_width + team.lane);
    team.fill(stage, *this);
  }

  static void store(Whether<true>, threadgroup T* to, Piece<PACKING> piece, int row, int) {
    *reinterpret_cast<threadgroup Eight*>(to) = piece.template rounded<T>(row);
  }

  static void store(Whether<false>, threadgroup T* to, Piece<PACKING> piece, int row, int first) {
    Pack<T, W> values;
#pragma unroll
    for (int i = 0; i < W; ++i) values.at[i] = T(piece.weight(row, first + i));
    *reinterpret_cast<threadgroup Pack<T, W>*>(to) = values;
  }

  template <typename Stage>
  void fill(Stage stage, uint member) thread {
    static_assert(THREADS % along == 0, "a thread's pieces lie at one depth");
#pragma unroll
    for (int i = 0; i < held; ++i) {
      if (pieces % THREADS != 0 && member + i * THREADS >= pieces) break;
#pragma unroll
      for (int first = 0; first < 4 * 8; first += W) {
        const int row = first / 8;
        const uint offset =
            Stage::offset((member + i * THREADS) / along * 4 + row, member % along * 8 + first % 8);
        store(Whether<IN_PAIRS>{}, stage.at(offset, 0, 0), next[i], row, first % 8);
      }
    }
    k += DEPTH;
    if (k < end) request(member);
  }
};
