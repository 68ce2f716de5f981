#pragma once

#include "args/walk.h"

namespace tinsmith {

// A SIMD-group of the tiled kernel computes a square of this side.
enum : int32_t { gemm_simd_tile = 32 };

enum : int32_t { matrix_out, matrix_a, matrix_b, matrix_c, matrix_operands };

struct MatrixStrides {
  int64_t row;
  int64_t column;
};

struct Factor {
  int64_t integer;
  float real;
  uint32_t is_zero;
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
  // The matrix-vector kernels cut k into parts, which a second launch adds.
  int64_t parts;
  int64_t part_length;
  Divisor columns;    // n
  uint32_t lanes;     // threads that share a part
  uint32_t a_packed;  // vector loads along the operand's fastest axis are aligned
  uint32_t b_packed;
};

}  // namespace tinsmith
