#pragma once

#include "args/walk.h"

namespace tinsmith {

// How a dtype's bits become unsigned keys in the wanted order, so that kernels are keyed by width.
struct SortOrder {
  uint64_t sign;      // its bit, if the dtype has one
  uint64_t infinity;  // its bits; or zero for no float
  uint64_t flip;      // all ones, to go down
  uint64_t nan_key;
  uint64_t most;  // 1 for a bool, which any other byte equals
};

template <typename U>
constexpr U key_of(U bits, SortOrder order) {
  const U sign = U(order.sign);
  const U size = U(bits & ~sign);
  const U of_real = U((bits & sign) != 0 ? sign - size : sign + size);
  const U of_integer = U((bits < U(order.most) ? bits : U(order.most)) ^ sign);
  if (order.infinity == 0) return U(of_integer ^ U(order.flip));
  return size > U(order.infinity) ? U(order.nan_key) : U(of_real ^ U(order.flip));
}

enum : int32_t { sorted_per_thread = 8, sort_digits = 256 };

// The elements that a thread of a radix pass holds.
constexpr int32_t radix_items(int64_t itemsize) { return itemsize == 8 ? 8 : 16; }

// Rows are contiguous, on both sides.
struct SortArgs {
  SortOrder order;
  int64_t rows;
  int64_t length;
  int64_t kept;    // of each row's first results
  int64_t tiles;   // of one row
  uint32_t lanes;  // threads that share a row, or a group of its elements
  uint32_t shift;  // of a radix pass's digit
  uint32_t gives_indices;
  uint32_t is_last;  // of the radix passes, whose indices are int64
};

struct SearchArgs {
  SortOrder order;
  int64_t count;
  int64_t length;
  uint32_t is_after_equals;
};

}  // namespace tinsmith
