// The kernels that only quantised weights have.

#include "lib/indices.h"
#include "lib/occupancy.h"
#include "lib/row_dots.h"

// Products of one row each, which is contiguous and aligned.
template <typename Out, typename T, int PACKING, bool BY_QUADS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void quantized_rows(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], constant MatmulArgs& args [[buffer(4)]],
    device const int* picks [[buffer(5)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Dots = QuantizedDots<T, 1, 1, PACKING, BY_QUADS, I>;
  threadgroup float scratch[THREADS / simd_width * Dots::scratch_floats];

  const uint member = simd * simd_width + lane;
  I batch = flat_group<I>(group, groups);
  const I across = peel(batch, ceil_div(I(args.n), I(THREADS / args.lanes * panel_rows)));
  if (batch >= I(args.batch.count)) return;
  const Offsets<I, matrix_operands> starts = locate_matrices(args, picks, batch);
  Dots dots = Dots::template of<THREADS>(b, starts.of[matrix_b], args, across, member);
  const float sum = dots.sums(a, starts.of[matrix_a], args, scratch, member).at[0];
  if (!dots.writes) return;
  write_product<Out>(TINSMITH_RESULT(out), load_addend(c, args, starts, I(0), dots.team), args,
                     starts, I(0), dots.team, sum);
}

// GROUPS of eight rows against SETS of two panels, a quad for each row of a group and each four of
// a set's columns.
template <typename T, int PACKING, int GROUPS, int SETS, typename I>
struct FewRows {
  device const T* rows[GROUPS];
  device const uint8_t* panels[SETS];
  float sums[SETS][GROUPS][2][2][2];

  template <int COUNT>
  void add_blocks(I first, uint lane) thread {
    Piece<PACKING> pieces[COUNT][SETS];
    Eight x[COUNT][GROUPS];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
#pragma unroll
      for (int set = 0; set < SETS; ++set)
        pieces[i][set] = Piece<PACKING>::of(panels[set], lane / 4 % 4, lane % 4, first, uint(i));
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
#pragma unroll
      for (int group = 0; group < GROUPS; ++group)
        x[i][group] = fetch<8>(rows[group] + first * block_weights + i * block_weights).words;
#pragma unroll
      for (int set = 0; set < SETS; ++set)
        pieces[i][set].template multiply<T>(sums[set], x[i], lane);
    }
  }
};

// Products of a few rows, whose weights go from memory to the tensor cores by way of registers
// alone. The SIMD-groups share out k.
template <typename Out, typename T, int PACKING, int GROUPS, int SETS, int RESIDENT, typename I,
          int THREADS>
TINSMITH_GROUPS_PER_CORE(RESIDENT)
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void quantized_few_rows(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]],
    device const uint8_t* b [[buffer(2)]], device const T* c [[buffer(3)]],
    constant MatmulArgs& args [[buffer(4)]], device const int* picks [[buffer(5)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  constexpr int simds = THREADS / simd_width, breadth = SETS * 2 * panel_rows, run = run_blocks;
  threadgroup Pack<float, 4> scratch[simds][8][breadth / 4 + 1];

  I batch = flat_group<I>(group, groups);
  const I first_row = peel(batch, ceil_div(I(args.m), I(8 * GROUPS))) * (8 * GROUPS);
  const I first_column = peel(batch, ceil_div(I(args.n), I(breadth))) * breadth;
  if (batch >= I(args.batch.count)) return;
  const Offsets<I, matrix_operands> starts = locate_matrices(args, picks, batch);
  // Past an edge, the last row or panel is taken again.
  FewRows<T, PACKING, GROUPS, SETS, I> own = {};
#pragma unroll
  for (int i = 0; i < GROUPS; ++i) {
    const I row = lesser(first_row + I(8 * i + lane / 4), I(args.m) - 1);
    own.rows[i] = a + (matrix_offset(args, starts, matrix_a, row, I(0)) + I(lane % 4 * 8));
  }
#pragma unroll
  for (int i = 0; i < SETS; ++i) {
    const I column = lesser(first_column + I(2 * i + lane / 16) * panel_rows, I(args.n) - 1);
    own.panels[i] = b + (starts.of[matrix_b] + column / panel_rows * I(args.panel_bytes));
  }

  const I blocks = I(args.k) / block_weights, whole = blocks / run * run;
#pragma unroll 1
  for (I first = I(simd) * run; first < whole; first += simds * run) {
#pragma unroll
    for (int i = 0; i < SETS; ++i)
      Piece<PACKING>::template warm_cache<run>(own.panels[i], lane % 16, first + simds * run,
                                               blocks);
    own.template add_blocks<run>(first, lane);
  }
#pragma unroll 1
  for (I block = whole + I(simds - 1 - simd);
       chunk_span(PACKING) < run * block_weights && block < blocks; block += simds)
    own.template add_blocks<1>(block, lane);

#pragma unroll
  for (int i = 0; i < GROUPS; ++i) {
    if (i > 0) threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (int j = 0; j < 2 * SETS; ++j) {
      Pack<float, 4> sums;
#pragma unroll
      for (int k = 0; k < 4; ++k) sums.at[k] = own.sums[j / 2][i][k / 2][k % 2][j % 2];
      scratch[simd][lane % 4 * 2 + j % 2][j / 2 * 8 + lane / 4] = sums;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll 1
    for (uint at = simd * simd_width + lane; at < 8 * breadth; at += THREADS) {
      const I row = first_row + I(8 * i + at / breadth), column = first_column + I(at % breadth);
      if (row >= I(args.m) || column >= I(args.n)) continue;
      float sum = 0.0f;
#pragma unroll
      for (int j = 0; j < simds; ++j) sum += scratch[j][at / breadth][at % breadth / 4].at[at % 4];
      write_product<Out>(TINSMITH_RESULT(out), load_addend(c, args, starts, row, column), args,
                         starts, row, column, sum);
    }
  }
}

// A thread writes eight weights of one row. The product is rounded before the bias is added, as MLX
// has it.
template <typename Out, int PACKING, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void dequantize(
    device Out* out [[buffer(0)]], device const uint8_t* weights [[buffer(1)]],
    device const uint8_t* indices [[buffer(2)]], device atomic_uint* fault [[buffer(3)]],
    constant DequantizeArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  const I number = flat_group<I>(group, groups) * THREADS + I(member);
  I matrix = number;
  const I place = peel(matrix, args.pieces);
  if (matrix >= I(args.count)) return;
  if (args.index_type.bytes != 0) {
    const int64_t index = load_index(indices, matrix, args.index_type);
    const bool is_inside = index >= -args.rows.value && index < args.rows.value;
    if (!is_inside) return report_bad_index(fault);
    matrix = I(index < 0 ? index + args.rows.value : index);
  }
  const I row = peel(matrix, args.rows);
  const I panel = matrix * ceil_div(I(args.rows.value), I(panel_rows)) + row / panel_rows;
  const Piece<PACKING> piece =
      Piece<PACKING>::of(weights + panel * I(args.panel_bytes), uint(row) % panel_rows / 4,
                         uint(place) % 4, place / 4);
  Pack<Out, 8> values = {};
#pragma unroll
  for (int own = 0; own < 4; ++own) {
    if (own != int(row % 4)) continue;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float product = piece.level(own, i) * piece.scale(own);
      values.at[i] = Out(as_type<float>(as_type<uint>(product) + args.zero) + piece.bias(own));
    }
  }
  store_pack(out + number * 8, values);
}
