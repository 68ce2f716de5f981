// The tiled matrix product, for floats of any strides, with float32 sums.
// A threadgroup of DOWN by ACROSS SIMD-groups, each with ROWS by COLUMNS, computes one tile of the
// output over one part of k. With several parts, `out` has a whole result for each.

#include "args/matmul.h"
#include "lib/patches.h"
#include "lib/product.h"
#include "lib/quantized_operand.h"
#include "lib/tile_product.h"

// An operand as its stages have it, from the tile's first row or column on.
template <typename T, int ORDER, bool K_IS_COLUMNS, int DEPTH, typename I>
struct Operand {
  using Window = tiles::Window<T, (ORDER & order_packed) != 0, I>;

  Window window;

  // From `first` of the `outer` rows or columns, and `first_k` of `depth`.
  static Operand of(device const T* base, I origin, constant MatmulArgs& args, int operand, I first,
                    I outer, I first_k, I depth) {
    const I row_stride = I(args.strides[operand].row);
    const I column_stride = I(args.strides[operand].column);
    const I outer_stride = operand == matrix_a ? row_stride : column_stride;
    const I k_stride = operand == matrix_a ? column_stride : row_stride;
    device const T* corner = base + (origin + first * outer_stride + first_k * k_stride);
    if (K_IS_COLUMNS) return {{corner, outer, depth, outer_stride, k_stride}};
    return {{corner, depth, outer, k_stride, outer_stride}};
  }

  template <typename Team, typename Stage>
  void fetch(thread Team& team, Stage stage, I step) const thread {
    team.fetch(stage,
               K_IS_COLUMNS ? window.from(I(0), step * DEPTH) : window.from(step * DEPTH, I(0)));
  }
};

template <typename T, int DEPTH, typename I>
struct Operand<T, order_patches, true, DEPTH, I> {
  using Window = PatchWindow<T, I>;

  Window window;

  static Operand of(device const T* images, I origin, constant MatmulArgs& args, int, I first,
                    I outer, I first_k, I depth) {
    return {{images + origin, args.patches, first, first_k, first + outer, first_k + depth}};
  }

  template <typename Team, typename Stage>
  void fetch(thread Team& team, Stage stage, I step) const thread {
    team.fetch(stage, window.from(I(0), step * DEPTH));
  }
};

template <typename Sum, typename Out, typename I>
inline void store_tile_row(thread const Sum& sum, int r, device Out* to, I count, I stride,
                           bool is_packed) {
  sum.store_row(r, to, count, stride, is_packed);
}

// All of `c` is read before any of `out` is written, so that the reads are in flight together.
template <typename To, typename T, typename Sum, typename I>
inline void write_tile(To out, device const T* c, constant MatmulArgs& args, thread Sum& sum,
                       I rows, I columns) {
  constant MatrixStrides& of_c = args.strides[matrix_c];
  constant MatrixStrides& of_out = args.strides[matrix_out];
#pragma unroll
  for (int r = 0; r < Sum::rows; ++r) {
    sum.scale_row(r, args.alpha.real);
    if (args.beta.is_zero != 0) continue;
    sum.add_row(r, c + sum.row(r) * I(of_c.row), sum.row(r) < rows ? columns : I(0), I(of_c.column),
                args.c_packed != 0, args.beta.real);
  }
#pragma unroll
  for (int r = 0; r < Sum::rows; ++r) {
    store_tile_row(sum, r, out + sum.row(r) * I(of_out.row), sum.row(r) < rows ? columns : I(0),
                   I(of_out.column), args.out_packed != 0);
  }
}

template <typename Out, typename T, int A_ORDER, int B_ORDER, typename I, int UNIT, int DOWN,
          int ACROSS, int ROWS, int COLUMNS, int DEPTH, int SLOTS, int RESIDENT>
TINSMITH_GROUPS_PER_CORE(RESIDENT)
[[kernel, max_total_threads_per_threadgroup(DOWN * ACROSS * simd_width)]] void gemm(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], constant MatmulArgs& args [[buffer(4)]],
    device const int* picks [[buffer(5)]],
    TINSMITH_SPLICED threadgroup tiles::Page* memory [[threadgroup(0)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  constexpr int height = DOWN * ROWS;
  constexpr int breadth = ACROSS * COLUMNS;
  constexpr bool a_turned = (A_ORDER & order_turned) != 0;
  constexpr bool b_turned = (B_ORDER & order_turned) != 0;
  using Team = tiles::Team<T, DOWN, ACROSS, UNIT>;
  using A = Operand<T, A_ORDER, !a_turned, DEPTH, I>;
  using B = conditional_t<(B_ORDER < order_packing), Operand<T, B_ORDER, b_turned, DEPTH, I>,
                          QuantizedOperand<T, B_ORDER / order_packing, (UNIT >= tiles::mma),
                                           breadth, DEPTH, Team::threads, I>>;

  // Tiles go down a band of rows and then across, so that those in flight share their operands.
  const I tiles_down = ceil_div(I(args.m), I(height));
  const I tiles_across = ceil_div(I(args.n), I(breadth));
  I batch = flat_group<I>(group, groups);
  I band = peel(batch, tiles_down * tiles_across);
  I across = peel(band, tiles_across * gemm_band_tiles);
  const I down = peel(across, lesser(tiles_down - band * gemm_band_tiles, I(gemm_band_tiles)));
  const I top = (band * gemm_band_tiles + down) * height;
  const I left = across * breadth;
  const I part = peel(batch, I(args.parts));
  if (batch >= I(args.batch.count)) return;
  const Offsets<I, matrix_operands> starts = locate_matrices(args, picks, batch);
  const I rows = I(args.m) - top;
  const I columns = I(args.n) - left;
  const I first_k = part * I(args.part_length);
  const I depth = lesser(I(args.k) - first_k, I(args.part_length));

  const A of_a = A::of(a, starts.of[matrix_a], args, matrix_a, top, rows, first_k, depth);
  const B of_b = B::of(b, starts.of[matrix_b], args, matrix_b, left, columns, first_k, depth);
  Team team = Team::of(simd, lane);
  auto sum = tiles::Sum<Team, ROWS, COLUMNS>::zeros(team);
  add_tile_products<FactorTile<T, height, DEPTH, a_turned>, FactorTile<T, DEPTH, breadth, b_turned>,
                    SLOTS, UNIT == tiles::wgmma ? 1 : 0>(team, sum, memory, of_a, of_b,
                                                         ceil_div(depth, I(DEPTH)));

  const I result = part * I(args.batch.count) * I(args.m) * I(args.n);
  write_tile(TINSMITH_RESULT(out) + (result + matrix_offset(args, starts, matrix_out, top, left)),
             c + matrix_offset(args, starts, matrix_c, top, left), args, sum, rows, columns);
}
