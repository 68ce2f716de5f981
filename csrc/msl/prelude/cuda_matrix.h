// simdgroup_matrix on CUDA. 16-bit operands use the tensor cores; float ones use plain
// multiply-adds, since the tensor cores would narrow them.
#pragma once

#include "cuda_threads.h"

namespace msl_detail {

template <typename T>
constexpr bool has_tensor_cores = (metal::is_same_v<T, half> && __CUDA_ARCH__ >= 750) ||
                                  (metal::is_same_v<T, bfloat> && __CUDA_ARCH__ >= 800);

// As `mma` has it, lane 4 * row + pair holds columns 2 * pair and 2 * pair + 1 of its row.
inline uint mma_row() { return lane_index() / 4; }
inline uint mma_column() { return lane_index() % 4 * 2; }

template <typename T>
inline uint paired(T low, T high) {
  return uint(as_type<ushort>(low)) | uint(as_type<ushort>(high)) << 16;
}

inline uint mma_transposed(uint pair) {
  uint turned;
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(turned) : "r"(pair));
  return turned;
}

// The smallest tensor-core shape has 16 rows; the lower eight are left zero. Tensor cores round
// their sums towards zero, which would drift over a long product, so the running sum stays out.
#define MSL_MMA(name)                                                                   \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." name "." name                    \
               ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%7, %7, %7, %7};"               \
               : "=f"(product[0]), "=f"(product[1]), "=f"(product[2]), "=f"(product[3]) \
               : "r"(of_row), "r"(0u), "r"(of_column), "f"(0.0f))
template <typename T>
inline float2 mma_product(uint of_row, uint of_column) {
  float product[4];
  if constexpr (metal::is_same_v<T, half>) {
    MSL_MMA("f16");
  } else {
    MSL_MMA("bf16");
  }
  return {product[0], product[1]};
}

// A shader may assume Apple's layout. It is kept throughout, and changed only within a
// product, since a shader may use its elements where lanes have diverged and can't shuffle.
inline uint2 first_held_place(Site) {
  return {matrix_column(lane_index()), matrix_row(lane_index())};
}

template <typename T>
struct MatrixShare {
  metal::vec<T, 2> held;
};

template <typename A, typename B>
inline float2 add_product(float2 sums, const MatrixShare<A>& a, const MatrixShare<B>& b,
                          Site site) {
  const uint2 place = first_held_place(site);
  if constexpr (metal::is_same_v<A, B> && has_tensor_cores<A>) {
    const uint holder = matrix_lane(mma_row(), mma_column());
    const uint left = value_in_lane(all_lanes, paired(a.held[0], a.held[1]), holder);
    const uint right = value_in_lane(all_lanes, paired(b.held[0], b.held[1]), holder);
    const float2 product = mma_product<A>(left, mma_transposed(right));
    return sums + value_in_lane(all_lanes, product, 4 * place.y + place.x / 2);
  } else {
#pragma unroll
    for (uint k = 0; k < 8; k += 2) {
      const float2 left = value_in_lane(all_lanes, float2(a.held), matrix_lane(place.y, k));
      sums += left.x * value_in_lane(all_lanes, float2(b.held), matrix_lane(k, place.x));
      sums += left.y * value_in_lane(all_lanes, float2(b.held), matrix_lane(k + 1, place.x));
    }
    return sums;
  }
}

// A shader may count on its lanes being in step round a load or store.
inline void keep_lanes_in_step() { __syncwarp(); }

template <typename T>
inline void load_matrix(MatrixShare<T>& share, MatrixInMemory<const T> memory, Site site) {
  const uint2 place = first_held_place(site);
  keep_lanes_in_step();
  share.held[0] = memory.at(place.y, place.x);
  share.held[1] = memory.at(place.y, place.x + 1);
  keep_lanes_in_step();
}

template <typename T>
inline void store_matrix(const MatrixShare<T>& share, MatrixInMemory<T> memory, Site site) {
  const uint2 place = first_held_place(site);
  keep_lanes_in_step();
#pragma unroll
  for (int i = 0; i < 2; ++i) memory.at(place.y, place.x + i) = share.held[i];
  keep_lanes_in_step();
}

}  // namespace msl_detail
