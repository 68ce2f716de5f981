// simdgroup_matrix in the simulator, in Apple's layout.
#pragma once

#include "sim_threads.h"

namespace msl_detail {

constexpr const char* partial_matrix = "a simdgroup_matrix function that only some lanes reach";

template <typename T>
struct MatrixShare {
  metal::vec<T, 2> held;
};

inline uint2 first_held_place(Site site) {
  const uint lane = poll_lanes(false, site).lane;
  return {matrix_column(lane), matrix_row(lane)};
}

struct MatrixAddress {
  const void* corner;
  uint lane;

  MSL_UNCHECKED static const char* combine(void* const* slots, uint active) {
    if (active != all_lanes) return partial_matrix;
    for (uint lane = 0; lane < 32; ++lane) {
      MatrixAddress& slot = *static_cast<MatrixAddress*>(slots[lane]);
      if (slot.corner != static_cast<MatrixAddress*>(slots[0])->corner) {
        return "a simdgroup_matrix address that differs between lanes";
      }
      slot.lane = lane;
    }
    return nullptr;
  }
};

MSL_UNCHECKED inline uint lane_at_matrix(const void* corner, Site site) {
  MatrixAddress slot = {corner, 0};
  runtime->meet_simdgroup(site, slot.combine, &slot);
  return slot.lane;
}

// Each lane moves its own elements, so that the checker sees who does. As on a GPU, none goes on
// before all have.
template <typename T>
inline void load_matrix(MatrixShare<T>& share, MatrixInMemory<const T> memory, Site site) {
  const uint lane = lane_at_matrix(memory.corner, site);
  share.held.x = memory.at(matrix_row(lane), matrix_column(lane));
  share.held.y = memory.at(matrix_row(lane), matrix_column(lane) + 1);
  wait_for_simdgroup(site);
}

template <typename T>
inline void store_matrix(const MatrixShare<T>& share, MatrixInMemory<T> memory, Site site) {
  const uint lane = lane_at_matrix(memory.corner, site);
  memory.at(matrix_row(lane), matrix_column(lane)) = share.held.x;
  memory.at(matrix_row(lane), matrix_column(lane) + 1) = share.held.y;
  wait_for_simdgroup(site);
}

struct MatrixProduct {
  float a[2];
  float b[2];
  float sums[2];

  MSL_UNCHECKED static const char* combine(void* const* slots, uint active) {
    if (active != all_lanes) return partial_matrix;
    runtime->count_products(1);
    float left[8][8];
    float right[8][8];
    float* sums[8][4];
    for (uint lane = 0; lane < 32; ++lane) {
      MatrixProduct& slot = *static_cast<MatrixProduct*>(slots[lane]);
      const uint row = matrix_row(lane);
      const uint column = matrix_column(lane);
      sums[row][column / 2] = slot.sums;
      for (uint i = 0; i < 2; ++i) {
        left[row][column + i] = slot.a[i];
        right[row][column + i] = slot.b[i];
      }
    }
    for (uint row = 0; row < 8; ++row) {
      for (uint column = 0; column < 8; ++column) {
        float& sum = sums[row][column / 2][column % 2];
        for (uint k = 0; k < 8; ++k) sum += left[row][k] * right[k][column];
      }
    }
    return nullptr;
  }
};

MSL_UNCHECKED inline MatrixProduct meet_for_product(MatrixProduct slot, Site site) {
  runtime->meet_simdgroup(site, slot.combine, &slot);
  return slot;
}

template <typename A, typename B>
inline float2 add_product(float2 sums, const MatrixShare<A>& a, const MatrixShare<B>& b,
                          Site site) {
  const MatrixProduct done =
      meet_for_product({{a.held.x, a.held.y}, {b.held.x, b.held.y}, {sums.x, sums.y}}, site);
  return {done.sums[0], done.sums[1]};
}

}  // namespace msl_detail
