// The terms in which a target moves and merges values between the lanes of a SIMD-group.
#pragma once

#include "componentwise.h"

namespace msl_detail {

constexpr uint all_lanes = 0xffffffffu;

// The aligned run of `width` lanes that has `lane` in it.
constexpr uint run_of(uint lane, uint width) {
  return all_lanes >> (32 - width) << (lane & ~(width - 1));
}

inline uint lowest_lane(uint lanes) { return 31 - leading_zeros(lanes & (0 - lanes)); }

enum class Route { shared, chosen, first, flipped, up, down, rotated_up, rotated_down };

// Each run of `width` lanes shuffles by itself. 32 or more is no lane.
template <Route ROUTE>
inline uint source_lane(uint lane, uint amount, uint width, uint active) {
  const uint place = lane & (width - 1);
  const uint start = lane - place;
  if constexpr (ROUTE == Route::shared || ROUTE == Route::chosen)
    return amount < width ? start + amount : 32;
  if constexpr (ROUTE == Route::first) return lowest_lane(active & run_of(lane, width));
  if constexpr (ROUTE == Route::flipped) return amount < width ? lane ^ amount : 32;
  if constexpr (ROUTE == Route::up) return place >= amount ? lane - amount : lane;
  if constexpr (ROUTE == Route::down) return place + amount < width ? lane + amount : lane;
  if constexpr (ROUTE == Route::rotated_up) return start + ((place - amount) & (width - 1));
  if constexpr (ROUTE == Route::rotated_down) return start + ((place + amount) & (width - 1));
}

// Whether a rotation takes this lane's value round the end, where the filling replaces it.
template <Route ROUTE>
constexpr bool wraps_round(uint lane, uint amount, uint width) {
  const uint place = lane & (width - 1);
  return ROUTE == Route::rotated_up ? place + amount >= width
                                    : ROUTE == Route::rotated_down && place < amount;
}

struct Poll {
  uint votes;
  uint active;
  uint lane;
};

enum class Merge { add, subtract, multiply, least, greatest, both, either, differing, replace };

// Integers wrap round, and `least` and `greatest` pass over NaN.
template <Merge MERGE, typename T>
inline T merged(T a, T b) {
  using Wrapping = metal::conditional_t<is_integer<T>, uint, T>;
  if constexpr (Shape<T>::is_vector) {
    return msl_detail::componentwise<T>([](auto... x) { return msl_detail::merged<MERGE>(x...); },
                                        a, b);
  } else if constexpr (MERGE == Merge::least || MERGE == Merge::greatest) {
    if constexpr (is_real<T>)
      return T(MERGE == Merge::least ? MSL_LIBM(fminf)(a, b) : MSL_LIBM(fmaxf)(a, b));
    return (a < b) == (MERGE == Merge::least) ? a : b;
  } else if constexpr (MERGE == Merge::add && metal::is_same_v<T, float>) {
    return plain_sum(a, b);
  } else if constexpr (MERGE == Merge::differing && metal::is_same_v<T, float>) {
    // Apple's private __metal_simd_xor takes a float, and MLX's headers call it so.
    return as_type<float>(as_type<uint>(a) ^ as_type<uint>(b));
  } else {
    if constexpr (MERGE == Merge::add) return T(Wrapping(a) + Wrapping(b));
    if constexpr (MERGE == Merge::subtract) return T(Wrapping(a) - Wrapping(b));
    if constexpr (MERGE == Merge::multiply) return T(Wrapping(a) * Wrapping(b));
    if constexpr (MERGE == Merge::both) return a & b;
    if constexpr (MERGE == Merge::either) return a | b;
    if constexpr (MERGE == Merge::differing) return a ^ b;
    if constexpr (MERGE == Merge::replace) return b;
  }
}

// Both targets merge neighbours, then pairs, then fours, and so give the same bits.
template <typename T>
struct Fold {
  T total;   // of the active lanes
  T prefix;  // what this lane started with, and the active lanes below it
};

// Where Apple's GPUs keep a simdgroup_matrix, as MLX assumes: each lane has two neighbours in a
// row.
constexpr uint matrix_row(uint lane) { return (lane >> 2 & 4) | (lane >> 1 & 3); }
constexpr uint matrix_column(uint lane) { return (lane >> 1 & 4) | (lane << 1 & 2); }
constexpr uint matrix_lane(uint row, uint column) {
  return (row & 4) << 2 | (column & 4) << 1 | (row & 3) << 1 | (column & 2) >> 1;
}

template <typename T>
struct MatrixInMemory {
  T* corner;
  ulong pitch;
  bool is_transposed;

  T& at(uint row, uint column) const {
    return is_transposed ? corner[column * pitch + row] : corner[row * pitch + column];
  }
};

}  // namespace msl_detail
