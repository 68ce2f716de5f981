#pragma once

#include "args/window.h"

namespace tinsmith {

// Up to this many rows, a product is bound by reading `b`.
enum : int64_t { max_thin_rows = 64 };

enum : int32_t { gemm_band_tiles = 8 };

// How an operand lies in memory. A turned one runs fastest down its columns. A packed one is
// contiguous that way, in whole aligned packs. A convolution's left one is patches.
// From `order_packing` up is the packing of quantised weights.
enum : int32_t { order_turned = 1, order_packed = 2, order_patches = 4, order_packing = 8 };

enum : int32_t { matrix_out, matrix_a, matrix_b, matrix_c, matrix_operands };

// What a team of `row_product` does with its columns. With two, they are `columns` apart.
enum : int32_t { one_column, gated_columns, turned_columns };

struct MatrixStrides {
  int64_t row;
  int64_t column;
};

struct Factor {
  int64_t integer;
  float real;
  uint32_t is_zero;

  static constexpr Factor one() { return {1, 1.0F, 0}; }
  static constexpr Factor zero() { return {0, 0.0F, 1}; }
};

// out[m, n] = beta * c[m, n] + alpha * a[m, k] @ b[k, n]
struct MatmulArgs {
  Walk<matrix_operands> batch;
  MatrixStrides strides[matrix_operands];
  int64_t m;
  int64_t n;
  int64_t k;
  Factor alpha;
  Factor beta;
  // k may be cut into parts, which a second launch adds.
  int64_t parts;
  int64_t part_length;
  Divisor columns;    // n
  uint32_t lanes;     // threads that share a part
  uint32_t a_packed;  // vector loads along the operand's fastest axis are aligned
  uint32_t b_packed;
  uint32_t c_packed;  // its rows are contiguous, in whole aligned packs
  uint32_t out_packed;
  Patches patches;
  // Where `b` is quantised (args/quantized.h), it has no strides, and its offsets are bytes.
  int64_t panel_bytes;
  int32_t packing;
  // Each batch then names its own matrix of `b`, by an int32.
  uint32_t has_picks;
  int64_t pick_stride;
};

}  // namespace tinsmith
