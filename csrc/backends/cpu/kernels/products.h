// The inner loops that matrix products and attention share.
#pragma once

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {

inline constexpr int64_t panel_width = 2 * lanes;

// Two vectors of sums to a row, in all but a few of the registers.
#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int register_rows = 12;
#else
inline constexpr int register_rows = 6;
#endif

// Floats in memory, with any strides.
struct FloatMatrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

// sums[rows][panel_width] += left[rows][depth] @ panel[depth][panel_width]
void multiply_panel(float* sums, int64_t sums_pitch, FloatMatrix left, const float* panel,
                    int64_t panel_pitch, int64_t rows, int64_t depth);

// These two take contiguous lines of a float dtype.
// sums[i] += rows[i] . vector
void add_dots(float* sums, const Rows& rows, const float* vector);
// sums += factors[i] * rows[i], for each i
void add_scaled_rows(float* sums, const Rows& rows, const float* factors);

}  // namespace tinsmith::cpu::TINSMITH_ISA
