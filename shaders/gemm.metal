// The tiled matrix product, for floats of any strides, with float32 sums.
// A threadgroup of DOWN by ACROSS SIMD-groups computes one tile of the output. An operand's tile
// keeps the orientation that it has in memory: A_TURNED says that `a` runs fastest along m, and
// B_TURNED that `b` runs fastest along k.

#include "args/matmul.h"
#include "lib/product.h"
#include "lib/tile.h"

// The tile of one operand, OUTER wide along m or n and DEPTH deep along k.
template <typename T, int OUTER, int DEPTH, bool K_FASTEST, int THREADS>
struct OperandTile {
  enum : int {
    rows = K_FASTEST ? OUTER : DEPTH,
    columns = K_FASTEST ? DEPTH : OUTER,
    pitch = columns + pack_bytes / sizeof(T),
    packs = rows * pitch * sizeof(T) / pack_bytes
  };

  TileShare<T, rows, columns, THREADS> share;

  template <typename I>
  void fetch(device const T* corner, I outer_stride, I k_stride, I outer_left, I k_left,
             bool packed, uint member) thread {
    share.fetch(corner, K_FASTEST ? outer_stride : k_stride, K_FASTEST ? k_stride : outer_stride,
                K_FASTEST ? outer_left : k_left, K_FASTEST ? k_left : outer_left, packed, member);
  }

  static uint place(uint outer, uint k) {
    return K_FASTEST ? outer * pitch + k : k * pitch + outer;
  }
};

template <typename Out, typename T, bool A_TURNED, bool B_TURNED, int DOWN, int ACROSS, typename I>
[[kernel, max_total_threads_per_threadgroup(DOWN * ACROSS * simd_width)]] void gemm(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], constant MatmulArgs& args [[buffer(4)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  constexpr int threads = DOWN * ACROSS * simd_width;
  constexpr int height = DOWN * gemm_simd_tile;
  constexpr int breadth = ACROSS * gemm_simd_tile;
  constexpr int depth = 64 / sizeof(T);
  constexpr int blocks = gemm_simd_tile / 8;
  using TileA = OperandTile<T, height, depth, !A_TURNED, threads>;
  using TileB = OperandTile<T, breadth, depth, B_TURNED, threads>;
  using Unit = Pack<T, pack_bytes / sizeof(T)>;
  threadgroup Unit a_memory[TileA::packs];
  threadgroup Unit b_memory[TileB::packs];
  threadgroup float strips[DOWN * ACROSS][8][gemm_simd_tile];
  threadgroup T* a_tile = reinterpret_cast<threadgroup T*>(a_memory);
  threadgroup T* b_tile = reinterpret_cast<threadgroup T*>(b_memory);

  I batch = flat_group<I>(group, groups);
  const I left = peel(batch, ceil_div(I(args.n), I(breadth))) * breadth;
  const I top = peel(batch, ceil_div(I(args.m), I(height))) * height;
  if (batch >= I(args.batch.count)) return;
  const Offsets<I, matrix_operands> starts = locate(args.batch, batch);
  const uint member = simd * simd_width + lane;
  const uint simd_top = simd / ACROSS * gemm_simd_tile;
  const uint simd_left = simd % ACROSS * gemm_simd_tile;

  simdgroup_matrix<float, 8, 8> sums[blocks][blocks];
#pragma unroll
  for (int i = 0; i < blocks * blocks; ++i) {
    sums[i / blocks][i % blocks] = make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
  }

  // Each turn fetches the next tiles into registers while it multiplies the last ones.
  TileA next_a;
  TileB next_b;
  for (I k = 0; k < I(args.k) + depth; k += depth) {
    const I k_left = I(args.k) - k;
    if (k_left > 0) {
      next_a.fetch(a + matrix_offset(args, starts, matrix_a, top, k), I(args.strides[matrix_a].row),
                   I(args.strides[matrix_a].column), I(args.m) - top, k_left, args.a_packed != 0,
                   member);
      next_b.fetch(b + matrix_offset(args, starts, matrix_b, k, left),
                   I(args.strides[matrix_b].column), I(args.strides[matrix_b].row),
                   I(args.n) - left, k_left, args.b_packed != 0, member);
    }
    if (k > 0) {
#pragma unroll
      for (int step = 0; step < depth; step += 8) {
        simdgroup_matrix<T, 8, 8> a_blocks[blocks];
        simdgroup_matrix<T, 8, 8> b_blocks[blocks];
#pragma unroll
        for (int i = 0; i < blocks; ++i) {
          simdgroup_load(a_blocks[i], a_tile + TileA::place(simd_top + 8 * i, step), TileA::pitch,
                         ulong2(0, 0), A_TURNED);
          simdgroup_load(b_blocks[i], b_tile + TileB::place(simd_left + 8 * i, step), TileB::pitch,
                         ulong2(0, 0), B_TURNED);
        }
#pragma unroll
        for (int i = 0; i < blocks; ++i) {
#pragma unroll
          for (int j = 0; j < blocks; ++j) {
            simdgroup_multiply_accumulate(sums[i][j], a_blocks[i], b_blocks[j], sums[i][j]);
          }
        }
      }
    }
    if (k_left <= 0) break;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    next_a.share.stash(a_tile, TileA::pitch, member);
    next_b.share.stash(b_tile, TileB::pitch, member);
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  // Which lane holds which element is not specified, so results leave through threadgroup memory.
  const I column = left + I(simd_left + lane);
#pragma unroll
  for (int i = 0; i < blocks; ++i) {
    simdgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (int j = 0; j < blocks; ++j) {
      simdgroup_store(sums[i][j], &strips[simd][0][8 * j], gemm_simd_tile);
    }
    simdgroup_barrier(mem_flags::mem_threadgroup);
    for (int r = 0; r < 8; ++r) {
      const I row = top + I(simd_top) + 8 * i + r;
      if (row < I(args.m) && column < I(args.n)) {
        write_product(out, load_addend(c, args, starts, row, column), args, starts, row, column,
                      strips[simd][r][lane]);
      }
    }
  }
}
