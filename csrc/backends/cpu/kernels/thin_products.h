// The inner loops for a product of a few rows, which reads its right factor once and in place.
#pragma once

#include "backends/cpu/kernels/products.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// Rows of floats, each followed by zeros up to a whole vector.
struct ThinRows {
  const float* data;
  int64_t pitch;
  int64_t count;
};

// The right factor is contiguous lines of a float dtype. The rows of `sums` lie `pitch` apart, and
// have room for whole panels.
// sums[i][j] += left[i] . columns[j]
void add_thin_dots(float* sums, int64_t pitch, ThinRows left, const Rows& columns);
// sums[i] += left[i][k] * rows[k], for up to `strip_depth` rows, which is left's pitch too
void add_thin_strips(float* sums, int64_t pitch, ThinRows left, const Rows& rows);

inline constexpr int64_t strip_depth = 32;

}  // namespace tinsmith::cpu::TINSMITH_ISA
