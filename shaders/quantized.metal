// The kernels that only quantised weights have.

#include "lib/indices.h"
#include "lib/row_dots.h"

// Products of one row each, which is contiguous and aligned.
template <typename Out, typename T, int PACKING, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void quantized_rows(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], constant MatmulArgs& args [[buffer(4)]],
    device const int* picks [[buffer(5)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Dots = QuantizedDots<T, 1, 1, PACKING, I>;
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
                         place / 4, uint(place) % 4);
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
