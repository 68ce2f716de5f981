// Hopper's products, which four SIMD-groups make together and in the background.
#pragma once

#include "cuda_threads.h"

namespace msl_detail {
namespace tiles_target {

inline uint shared_address(const void* pointer) { return uint(__cvta_generic_to_shared(pointer)); }

// The compiler takes a product's sums for ready at once. This keeps it from moving their uses.
template <int ROWS, int COLUMNS>
inline void pin(float (&sums)[ROWS][COLUMNS]) {
#pragma unroll
  for (int i = 0; i < ROWS * COLUMNS; ++i)
    asm volatile("" : "+f"(sums[i / COLUMNS][i % COLUMNS])::"memory");
}

template <int MOST = 3>
inline void wait_for_wgmma(int later) {
  if constexpr (MOST > 0) {
    if (later < MOST) return wait_for_wgmma<MOST - 1>(later);
  }
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(MOST) : "memory");
}

// The PTX manual's matrix descriptor, for the share that starts at `first`. It counts in 16 bytes:
// the address, the step from panel to panel, and the step from eight rows to the next eight.
template <typename Side>
inline ulong descriptor(Side side, uint first, int outer, int k) {
  constexpr uint shuffle_mode = Side::width == 128 ? 1 : Side::width == 64 ? 2 : 3;
  side.first = first;
  const uint corner = (shared_address(side.stage.memory) + side.start(0, 0)) / 16 % 0x4000;
  side.first = 0;
  const uint low = corner + (side.start(outer, k) / 16 + (Side::panel_bytes / 16 << 16));
  return ulong(shuffle_mode << 30 | 8 * Side::width / 16) << 32 | low;
}

// A lane has N / 2 of the sums, and the instruction names each.
#define MSL_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define MSL_NAMES_32 \
  MSL_NAMES_16       \
  ", %8, %9, %10, %11, %12, %13, %14, %15"
#define MSL_NAMES_64 \
  MSL_NAMES_32       \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define MSL_NAMES_128                                                                       \
  MSL_NAMES_64                                                                              \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, " \
  "%49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define MSL_NAMES_192                                                                       \
  MSL_NAMES_128                                                                             \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, " \
  "%81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define MSL_NAMES_256                                                                        \
  MSL_NAMES_192                                                                              \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, " \
  "%111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, "     \
  "%125, %126, %127"
#define MSL_SUMS_8(c) "+f"(upper[c]), "+f"(upper[c + 1]), "+f"(lower[c]), "+f"(lower[c + 1])
#define MSL_SUMS_16(c) MSL_SUMS_8(c), MSL_SUMS_8(c + 2)
#define MSL_SUMS_32(c) MSL_SUMS_16(c), MSL_SUMS_16(c + 4)
#define MSL_SUMS_64(c) MSL_SUMS_32(c), MSL_SUMS_32(c + 8)
#define MSL_SUMS_128(c) MSL_SUMS_64(c), MSL_SUMS_64(c + 16)
#define MSL_SUMS_192(c) MSL_SUMS_128(c), MSL_SUMS_64(c + 32)
#define MSL_SUMS_256(c) MSL_SUMS_128(c), MSL_SUMS_128(c + 32)

#define MSL_WGMMA_OF(n, type, rest, ...)                                                          \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {" MSL_NAMES_##n \
               "}, " rest ";"                                                                     \
               : MSL_SUMS_##n(0)                                                                  \
               : __VA_ARGS__)
#define MSL_WGMMA_OF_T(n, rest, ...)            \
  if constexpr (metal::is_same_v<T, half>) {    \
    MSL_WGMMA_OF(n, "f16", rest, __VA_ARGS__);  \
  } else {                                      \
    MSL_WGMMA_OF(n, "bf16", rest, __VA_ARGS__); \
  }
#define MSL_WGMMA(n, staged, held)                                                                 \
  if constexpr (N == n && A::is_staged) {                                                          \
    MSL_WGMMA_OF_T(n, staged, "l"(descriptor(a, a.first / 64 * 64, 0, k)), "l"(right),             \
                   "n"(int(ADDS)), "n"(int(!A::depth_is_columns)), "n"(int(!B::depth_is_columns))) \
  } else if constexpr (N == n) {                                                                   \
    MSL_WGMMA_OF_T(n, held, "r"(a.pairs[0][k / 8]), "r"(a.pairs[1][k / 8]),                        \
                   "r"(a.pairs[0][k / 8 + 1]), "r"(a.pairs[1][k / 8 + 1]), "l"(right),             \
                   "n"(int(ADDS)), "n"(int(!B::depth_is_columns)))                                 \
  }

// One step of 16 along the depth, for the columns from FIRST on: in pieces, the widest first.
template <typename T, bool ADDS, int FIRST, int COLUMNS, typename A, typename B>
inline void step_by_wgmma(float (&sums)[2][COLUMNS], const A& a, B b, int k) {
  constexpr int rest = 4 * COLUMNS - FIRST;
  constexpr int N = rest >= 256 ? 256 : rest >= 64 ? rest / 64 * 64 : rest >= 32 ? 32 : 16;
  float* const upper = sums[0] + FIRST / 4;
  float* const lower = sums[1] + FIRST / 4;
  const ulong right = descriptor(b, b.first, FIRST, k);
  MSL_WGMMA(16, "%8, %9, %10, 1, 1, %11, %12", "{%8, %9, %10, %11}, %12, %13, 1, 1, %14")
  MSL_WGMMA(32, "%16, %17, %18, 1, 1, %19, %20", "{%16, %17, %18, %19}, %20, %21, 1, 1, %22")
  MSL_WGMMA(64, "%32, %33, %34, 1, 1, %35, %36", "{%32, %33, %34, %35}, %36, %37, 1, 1, %38")
  MSL_WGMMA(128, "%64, %65, %66, 1, 1, %67, %68", "{%64, %65, %66, %67}, %68, %69, 1, 1, %70")
  MSL_WGMMA(192, "%96, %97, %98, 1, 1, %99, %100", "{%96, %97, %98, %99}, %100, %101, 1, 1, %102")
  MSL_WGMMA(256, "%128, %129, %130, 1, 1, %131, %132",
            "{%128, %129, %130, %131}, %132, %133, 1, 1, %134")
  if constexpr (rest > N) step_by_wgmma<T, ADDS, FIRST + N>(sums, a, b, k);
}

template <typename T, bool ADDS, int COLUMNS, typename A, typename B>
inline void multiply_by_wgmma(float (&sums)[2][COLUMNS], const A& a, B b) {
  if constexpr (ADDS) pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  step_by_wgmma<T, ADDS, 0>(sums, a, b, 0);
#pragma unroll
  for (int k = 16; k < B::depth; k += 16) step_by_wgmma<T, true, 0>(sums, a, b, k);
}

}  // namespace tiles_target
}  // namespace msl_detail
