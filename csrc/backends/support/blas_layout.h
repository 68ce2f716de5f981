#pragma once

#include <optional>

#include "args/matmul.h"

namespace tinsmith {

// A matrix as BLAS libraries take it: lines of neighbouring elements, `pitch` apart.
struct BlasLayout {
  bool by_rows;
  int64_t pitch;
};

// Nothing if the strides have no such form, or one that 32 bits can't hold.
inline std::optional<BlasLayout> blas_layout(const MatrixStrides& strides, int64_t rows,
                                             int64_t columns) {
  std::optional<BlasLayout> layout;
  if ((strides.column == 1 || columns == 1) && (strides.row >= columns || rows == 1)) {
    layout = {true, rows == 1 ? columns : strides.row};
  } else if ((strides.row == 1 || rows == 1) && (strides.column >= rows || columns == 1)) {
    layout = {false, columns == 1 ? rows : strides.column};
  }
  const bool fits =
      layout && layout->pitch <= INT32_MAX && rows <= INT32_MAX && columns <= INT32_MAX;
  return fits ? layout : std::nullopt;
}

}  // namespace tinsmith
