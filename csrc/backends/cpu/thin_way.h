#pragma once

#include <optional>

#include "args/matmul.h"

namespace tinsmith::cpu {

enum class ThinWay : uint8_t { dots, strips };

// How the kernels for a few rows take a product of floats, if they do. They are quicker than a
// BLAS, which would copy `b` first.
[[gnu::always_inline]] inline std::optional<ThinWay> thin_way(const MatmulArgs& args) {
  constexpr int64_t min_side = 64;
  const MatrixStrides& b = args.strides[matrix_b];
  if (args.m < 2 || args.m > max_thin_rows || args.n < min_side) return std::nullopt;
  if (b.row == 1 && args.k >= 2 * min_side) return ThinWay::dots;
  return b.column == 1 && args.k >= min_side ? std::optional(ThinWay::strips) : std::nullopt;
}

}  // namespace tinsmith::cpu
