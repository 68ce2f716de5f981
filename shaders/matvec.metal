// Matrix products that read `b` once for every ROWS rows of `a`: for few rows, and for integers.
// A team of `args.lanes` threads shares one part of k. With one part it writes the output; with
// more it writes partial sums, laid out [batch][row][column][part], for matvec_partials to add.

#include "args/matmul.h"
#include "lib/pack.h"
#include "lib/product.h"
#include "lib/team.h"

// Loads of `b` that a thread issues before it uses the first.
constant constexpr int loads_in_flight = 4;

template <typename Out, typename T, typename I>
inline void write_sum(device Out* out, device const T* c, device Wrapping<T>* partials,
                      constant MatmulArgs& args, Offsets<I, matrix_operands> starts, I batch, I row,
                      I column, I part, Wrapping<T> sum) {
  if (args.parts == 1) return write_product(out, c, args, starts, row, column, sum);
  partials[((batch * I(args.m) + row) * I(args.n) + column) * I(args.parts) + part] = sum;
}

template <typename T, int W>
inline Wrapping<T> dot_packs(Pack<T, W> a, Pack<T, W> b) {
  Wrapping<T> sum = 0;
#pragma unroll
  for (int i = 0; i < W; ++i) sum += Wrapping<T>(a.at[i]) * Wrapping<T>(b.at[i]);
  return sum;
}

// For a `b` that runs fastest along k: a team takes one column.
template <typename Out, typename T, int W, int ROWS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void matvec_dot(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], device Wrapping<T>* partials [[buffer(4)]],
    constant MatmulArgs& args [[buffer(5)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup Wrapping<T> scratch[ROWS][THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const uint lane_bits = 31 - clz(args.lanes);
  I batch = flat_group<I>(group, groups) * I(THREADS >> lane_bits) + I(member >> lane_bits);
  const I part = args.parts == 1 ? I(0) : peel(batch, I(args.parts));
  const I first_row = args.m <= ROWS ? I(0) : peel(batch, ceil_div(I(args.m), I(ROWS))) * ROWS;
  const I column = peel(batch, I(args.n));
  const bool live = batch < I(args.batch.count);
  const Offsets<I, matrix_operands> starts = locate(args.batch, live ? batch : I(0));
  b += matrix_offset(args, starts, matrix_b, I(0), column);
  I rows[ROWS];  // a row past the end repeats the last one
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    rows[r] = matrix_offset(args, starts, matrix_a, lesser(first_row + r, I(args.m) - 1), I(0));
  }

  const I step = I(args.lanes) * W;
  const I end = live ? lesser((part + 1) * I(args.part_length), I(args.k)) : I(0);
  const I packed_end = args.a_packed != 0 && args.b_packed != 0 ? end : I(0);
  I k = part * I(args.part_length) + I(member & (args.lanes - 1)) * W;
  Wrapping<T> sums[ROWS] = {};
  for (; k + (loads_in_flight - 1) * step + W <= packed_end; k += loads_in_flight * step) {
    Pack<T, W> packs[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) packs[i] = load_pack<W>(b + k + i * step);
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        sums[r] += dot_packs(load_pack<W>(a + rows[r] + k + i * step), packs[i]);
      }
    }
  }
  const I a_stride = I(args.strides[matrix_a].column);
  const I b_stride = I(args.strides[matrix_b].row);
  for (; k < end; k += step) {
    const Pack<T, W> pack = load_chunk<W>(b + k * b_stride, b_stride, end - k, args.b_packed != 0);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      sums[r] += dot_packs(
          load_chunk<W>(a + (rows[r] + k * a_stride), a_stride, end - k, args.a_packed != 0), pack);
    }
  }

#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const Wrapping<T> sum = merge_team<Plus>(sums[r], args.lanes, scratch[r], member);
    if (live && (member & (args.lanes - 1)) == 0 && first_row + r < I(args.m)) {
      write_sum(out, c, partials, args, starts, batch, first_row + r, column, part, sum);
    }
  }
}

template <typename T, int W, int ROWS, typename I>
inline void add_scaled(thread Wrapping<T> (&sums)[ROWS][W], device const T* a,
                       thread const I (&rows)[ROWS], I offset, Pack<T, W> pack) {
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const Wrapping<T> factor = Wrapping<T>(a[rows[r] + offset]);
#pragma unroll
    for (int j = 0; j < W; ++j) sums[r][j] += factor * Wrapping<T>(pack.at[j]);
  }
}

// For a `b` that runs fastest along n: a thread holds W neighbouring columns, and the threads of
// a team are THREADS / lanes apart.
template <typename Out, typename T, int W, int ROWS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void matvec_axpy(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], device Wrapping<T>* partials [[buffer(4)]],
    constant MatmulArgs& args [[buffer(5)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  threadgroup Wrapping<T> scratch[THREADS];

  const uint width = THREADS / args.lanes;
  I batch = flat_group<I>(group, groups);
  const I column =
      (peel(batch, ceil_div(I(args.n), I(width * W))) * I(width) + I(member % width)) * W;
  const I first_row = peel(batch, ceil_div(I(args.m), I(ROWS))) * ROWS;
  const I part = peel(batch, I(args.parts));
  if (batch >= I(args.batch.count)) return;
  const I valid = I(args.n) - column;
  const Offsets<I, matrix_operands> starts = locate(args.batch, batch);
  const I top = matrix_offset(args, starts, matrix_b, I(0), valid > 0 ? column : I(0));
  I rows[ROWS];  // a row past the end repeats the last one
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    rows[r] = matrix_offset(args, starts, matrix_a, lesser(first_row + r, I(args.m) - 1), I(0));
  }

  const I lanes = I(args.lanes);
  const I a_stride = I(args.strides[matrix_a].column);
  const I b_stride = I(args.strides[matrix_b].row);
  const I end = valid > 0 ? lesser((part + 1) * I(args.part_length), I(args.k)) : I(0);
  const I packed_end = args.b_packed != 0 && valid >= W ? end : I(0);
  I k = part * I(args.part_length) + I(member / width);
  Wrapping<T> sums[ROWS][W] = {};
  for (; k + (loads_in_flight - 1) * lanes < packed_end; k += loads_in_flight * lanes) {
    Pack<T, W> packs[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      packs[i] = load_pack<W>(b + (top + (k + i * lanes) * b_stride));
    }
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      add_scaled(sums, a, rows, (k + i * lanes) * a_stride, packs[i]);
    }
  }
  for (; k < end; k += lanes) {
    add_scaled(sums, a, rows, k * a_stride,
               load_chunk<W>(b + (top + k * b_stride), I(args.strides[matrix_b].column), valid,
                             args.b_packed != 0));
  }

#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (first_row + r >= I(args.m)) break;
#pragma unroll
    for (int j = 0; j < W; ++j) {
      const Wrapping<T> sum = merge_columns<Plus>(sums[r][j], width, args.lanes, scratch, member);
      if (member < width && j < valid) {
        write_sum(out, c, partials, args, starts, batch, first_row + r, column + j, part, sum);
      }
    }
  }
}

// A team of up to one SIMD-group adds one output's partial sums.
template <typename Out, typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void matvec_partials(
    device Out* out [[buffer(0)]], device const T* c [[buffer(1)]],
    device const Wrapping<T>* partials [[buffer(2)]], constant MatmulArgs& args [[buffer(3)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  const uint member = simd * simd_width + lane;
  const I output = flat_group<I>(group, groups) * I(THREADS / args.lanes) + I(member / args.lanes);
  I batch = output;
  const I column = peel(batch, I(args.n));
  const I row = peel(batch, I(args.m));
  const I parts = batch < I(args.batch.count) ? I(args.parts) : I(0);
  Wrapping<T> sum = 0;
  for (I part = I(member % args.lanes); part < parts; part += I(args.lanes)) {
    sum += partials[output * parts + part];
  }
  sum = merge_lanes<Plus>(sum, args.lanes);
  if (parts > 0 && member % args.lanes == 0) {
    write_product(out, c, args, locate(args.batch, batch), row, column, sum);
  }
}
