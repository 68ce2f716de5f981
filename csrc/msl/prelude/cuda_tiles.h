// What shaders/tiles needs of CUDA: copies in the background, and the engine for the tensor cores.
#pragma once

#include "cuda_wgmma.h"

namespace msl_detail {

// These are as shaders/lib/quads.h has them.
constexpr bool has_quads = __CUDA_ARCH__ >= 800;

inline uint doubled(uint pair, int which) {
  ushort halves[2];
  uint both;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(pair));
  asm("mov.b32 %0, {%1, %1};" : "=r"(both) : "h"(halves[which]));
  return both;
}

template <typename T>
inline uint pair_of(float first, float second) {
  uint both;
  if constexpr (metal::is_same_v<T, half>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
  }
  return both;
}

template <typename T>
inline uint fma_pairs(uint a, uint b, uint c) {
  uint both;
  if constexpr (metal::is_same_v<T, half>) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(both) : "r"(a), "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(both) : "r"(a), "r"(b), "r"(c));
  }
  return both;
}

namespace tiles_target {

// wgmma undoes a stage's shuffle by the bits of the address.
constexpr int page_alignment = 1024;

// Lets the compiler keep it, and what follows from it, in registers that the lanes share.
inline uint same_in_all_lanes(uint value) { return __shfl_sync(all_lanes, value, 0); }

inline void fetch_pack(void* to, const void* from, bool is_inside) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred outside; setp.eq.u32 outside, %2, 0;"
      " cp.async.cg.shared.global.L2::128B [%0], [%1], 16, outside; }" ::"r"(shared_address(to)),
      "l"(from), "r"(uint(is_inside)));
#else
  struct alignas(16) Pack {
    ulong low, high;
  };
  *static_cast<Pack*>(to) = is_inside ? *static_cast<const Pack*>(from) : Pack{};
#endif
}

// The instruction takes only a constant. Waiting for more than was asked is safe.
template <int MOST = 15>
inline void wait_for_copies(int later) {
  if constexpr (MOST > 0) {
    if (later < MOST) return wait_for_copies<MOST - 1>(later);
  }
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(MOST) : "memory");
#endif
}

struct Background {
  void start_fetch(const void*, int) {}
  void end_fetch() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
  }
  void wait_for_fetches(int later) { wait_for_copies(later); }
  void start_reading(const void*, int) {}
  int end_product() { return 0; }
  int finish_products(int, int) { return 0; }
  static void check_finished(int) {}
};

// Loads 16 by 16 of a factor as four blocks, which go along its depth first if it is the right one.
template <bool IS_RIGHT, typename Side>
inline void load_blocks(uint (&blocks)[4], Side side, int outer, int k, uint lane) {
  const uint near = lane / 8 % 2 * 8, far = lane / 16 * 8, line = lane % 8;
  const uint start = side.start((IS_RIGHT ? far : near) + (Side::depth_is_columns ? line : 0),
                                (IS_RIGHT ? near : far) + (Side::depth_is_columns ? 0 : line));
#define MSL_LOAD_BLOCKS(how)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])      \
               : "r"(shared_address(side.at(start, outer, k))))
  if constexpr (Side::depth_is_columns) {
    MSL_LOAD_BLOCKS("");
  } else {
    MSL_LOAD_BLOCKS(".trans");
  }
}

// `upper` and `lower` each have two sums, in rows eight apart.
template <typename T>
inline void add_by_mma(float* upper, float* lower, const uint* a, const uint* b) {
#define MSL_ADD_BY_MMA(type)                                                 \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (metal::is_same_v<T, half>) {
    MSL_ADD_BY_MMA("f16");
  } else {
    MSL_ADD_BY_MMA("bf16");
  }
}

template <typename T, bool ADDS, int ROWS, int COLUMNS, typename A, typename B>
inline void multiply_by_mma(float (&sums)[ROWS][COLUMNS], const A& a, B b, uint lane) {
#pragma unroll
  for (int i = 0; i < (ADDS ? 0 : ROWS * COLUMNS); ++i) sums[i / COLUMNS][i % COLUMNS] = 0.0f;
#pragma unroll
  for (int k = 0; k < B::depth; k += 16) {
    uint left[ROWS / 2][4];
#pragma unroll
    for (int r = 0; r < ROWS; r += 2) {
      if constexpr (A::is_staged) {
        load_blocks<false>(left[r / 2], a, 8 * r, k, lane);
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) left[r / 2][i] = a.pairs[r + i % 2][k / 8 + i / 2];
      }
    }
#pragma unroll
    for (int c = 0; c < COLUMNS; c += 4) {
      uint right[4];
      load_blocks<true>(right, b, 4 * c, k, lane);
#pragma unroll
      for (int i = 0; i < ROWS; ++i) {
        const int r = i / 2 * 2, half = i % 2 * 2;
        add_by_mma<T>(sums[r] + c + half, sums[r + 1] + c + half, left[r / 2], right + half);
      }
    }
  }
}

template <typename T, bool HAS_WGMMA>
struct TensorEngine {
  using Layout = TensorEngine;
  using Pair = uint;

  static uint row(uint lane) { return lane / 4; }
  static uint column(uint lane) { return lane % 4 * 2; }
  static ushort row_mate(int which) { return which == 0 ? 1 : 2; }

  static Pair pair(float first, float second) { return pair_of<T>(first, second); }

  static void publish_fetches() {
    if constexpr (HAS_WGMMA) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  template <int ROWS, int COLUMNS>
  static void finish(float (&sums)[ROWS][COLUMNS], int later) {
    if constexpr (HAS_WGMMA) {
      wait_for_wgmma(later);
      pin(sums);
    }
  }

  // wgmma takes 16 rows from each of four SIMD-groups.
  template <bool ADDS, int DOWN, int ROWS, int COLUMNS, typename A, typename B>
  static void multiply(float (&sums)[ROWS][COLUMNS], const A& a, B b, uint lane) {
    if constexpr (HAS_WGMMA && ROWS == 2 && DOWN % 4 == 0) {
      multiply_by_wgmma<T, ADDS>(sums, a, b);
    } else {
      multiply_by_mma<T, ADDS>(sums, a, b, lane);
    }
    if constexpr (HAS_WGMMA) asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }
};

template <typename T, bool WANTS_WGMMA, typename Arithmetic, typename Matrices>
using Fastest =
    metal::conditional_t<sizeof(T) == 2 && __CUDA_ARCH__ >= 800,
                         TensorEngine<T, WANTS_WGMMA && __CUDA_ARCH__ == 900>, Arithmetic>;

}  // namespace tiles_target

template <typename T, typename Eight>
inline void add_quad_products(float (&sums)[2][2], const Eight (&a)[2], Eight b) {
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    const uint left[4] = {a[0].at[i], a[1].at[i], a[0].at[i + 1], a[1].at[i + 1]};
    tiles_target::add_by_mma<T>(sums[0], sums[1], left, b.at + i);
  }
}

}  // namespace msl_detail
