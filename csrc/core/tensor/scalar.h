#pragma once

#include <cstdint>

#include "core/tensor/dtype.h"

namespace tinsmith {

// A number with a kind but no dtype: it takes the dtype of the operands that it meets.
struct Scalar {
  __extension__ using Integer = __int128;

  Kind kind = Kind::integer;
  Integer integer = 0;  // for a boolean or an integer
  double real = 0;      // for every kind
  int excess = 0;       // the sign of what an integer has over `real`, which is only the nearest

  static Scalar of_bool(bool value) { return {Kind::boolean, value ? 1 : 0, value ? 1.0 : 0.0}; }
  static Scalar of_integer(Integer value);
  static Scalar of_real(double value) { return {Kind::floating, 0, value}; }
  // Reads an element of a tensor.
  static Scalar from_bits(DType dtype, uint64_t bits);

  // What it becomes when nothing else decides.
  [[nodiscard]] DType own_dtype() const {
    return integer > INT64_MAX ? DType::uint64 : default_dtype(kind);
  }
  // Whether an integer lies in the dtype's range. Casts of other kinds always have a value.
  [[nodiscard]] bool fits(DType dtype) const;
  // The value cast to `dtype`, as it is stored.
  [[nodiscard]] uint64_t bits(DType dtype) const;
};

void append(std::string& message, const Scalar& scalar);

}  // namespace tinsmith
