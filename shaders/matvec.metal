// Matrix products that read `b` once for every ROWS rows of `a`: for few rows, and for integers.
// A team of `args.lanes` threads shares one part of k. With one part it writes the output; with
// more it writes partial sums, laid out [part][batch][row][column], for matvec_partials to add.

#include "args/matmul.h"
#include "lib/pack.h"
#include "lib/product.h"
#include "lib/team.h"

template <typename Out, typename To, typename T, typename I>
inline void write_sum(To out, T addend, device Summed<T>* partials, constant MatmulArgs& args,
                      Offsets<I, matrix_operands> starts, I batch, I row, I column, I part,
                      Summed<T> sum) {
  if (args.parts == 1) return write_product<Out>(out, addend, args, starts, row, column, sum);
  partials[((part * I(args.batch.count) + batch) * I(args.m) + row) * I(args.n) + column] = sum;
}

template <typename T, int W>
inline Summed<T> dot_packs(Fetched<T, W> a, Fetched<T, W> b) {
  Summed<T> sum = 0;
#pragma unroll
  for (int i = 0; i < W; ++i) sum += Summed<T>(a.at(i)) * Summed<T>(b.at(i));
  return sum;
}

// For a `b` that runs fastest along k: a team takes one column. PLAIN promises one row,
// one batch and one part, all in whole packs; a small product is bound by working out the rest.
template <typename Out, typename T, int W, int ROWS, int LOADS, bool PLAIN, typename I, int THREADS>
TINSMITH_WAITS_ITSELF [[kernel, max_total_threads_per_threadgroup(THREADS)]] void matvec_dot(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], device Summed<T>* partials [[buffer(4)]],
    constant MatmulArgs& args [[buffer(5)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup Summed<T> scratch[ROWS][THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const uint lane_bits = 31 - clz(args.lanes);
  I batch = flat_group<I>(group, groups) * I(THREADS >> lane_bits) + I(member >> lane_bits);
  const I part = PLAIN || args.parts == 1 ? I(0) : peel(batch, I(args.parts));
  const I first_row =
      PLAIN || args.m <= ROWS ? I(0) : peel(batch, ceil_div(I(args.m), I(ROWS))) * ROWS;
  const bool live = PLAIN ? batch < I(args.n) : quotient(batch, args.columns) < I(args.batch.count);
  if (!live) batch = 0;
  const I column = PLAIN ? batch : peel(batch, args.columns);
  const Offsets<I, matrix_operands> starts =
      PLAIN ? origins_of<I>(args.batch) : locate(args.batch, batch);
  b += matrix_offset(args, starts, matrix_b, I(0), column);
  I rows[ROWS];  // a row past the end repeats the last one
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    rows[r] = matrix_offset(args, starts, matrix_a,
                            PLAIN ? I(0) : lesser(first_row + r, I(args.m) - 1), I(0));
  }

  const I step = I(args.lanes) * W;
  const I end = !live   ? I(0)
                : PLAIN ? I(args.k)
                        : lesser((part + 1) * I(args.part_length), I(args.k));
  const I packed_end = PLAIN ? end : args.a_packed != 0 && args.b_packed != 0 ? end / W * W : I(0);
  const I first = part * I(args.part_length) + I(member & (args.lanes - 1)) * W;
  const bool writes = live && (member & (args.lanes - 1)) == 0;
  if (PLAIN) prefetch_along<LOADS>(b, first, step, end);
  wait_for_earlier_launches();

  // Read now, so that a small product waits for memory only once.
  T addends[ROWS] = {};
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (writes && first_row + r < I(args.m))
      addends[r] = load_addend(c, args, starts, first_row + r, column);
  }

  Summed<T> sums[ROWS] = {};
  for (I k = first; k < packed_end; k += LOADS * step) {
    Fetched<T, W> packs[LOADS];
    fetch_along(packs, b, I(0), k, step, packed_end);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      Fetched<T, W> factors[LOADS];
      fetch_along(factors, a, rows[r], k, step, packed_end);
      sums[r] = add_dots(sums[r], factors, packs);
    }
  }
  const I a_stride = I(args.strides[matrix_a].column);
  const I b_stride = I(args.strides[matrix_b].row);
  const I done =
      packed_end > part * I(args.part_length) ? packed_end - part * I(args.part_length) : I(0);
  for (I k = first + done; !PLAIN && k < end; k += step) {
    const Fetched<T, W> pack =
        fetch_chunk<W>(b + k * b_stride, b_stride, end - k, args.b_packed != 0);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      sums[r] += dot_packs(
          fetch_chunk<W>(a + (rows[r] + k * a_stride), a_stride, end - k, args.a_packed != 0),
          pack);
    }
  }

#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const Summed<T> sum = merge_team<Plus>(sums[r], args.lanes, scratch[r], member);
    if (PLAIN && writes) {
      write_product<Out>(TINSMITH_RESULT(out), addends[r], args, starts, I(0), column, sum);
    } else if (writes && first_row + r < I(args.m)) {
      write_sum<Out>(TINSMITH_RESULT(out), addends[r], partials, args, starts, batch, first_row + r,
                     column, part, sum);
    }
  }
}

template <typename T, int W, int ROWS, typename I>
inline void add_scaled(thread Several<Summed<T>, W> (&sums)[ROWS], device const T* a,
                       thread const I (&rows)[ROWS], I offset, Fetched<T, W> pack) {
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const Summed<T> factor = Summed<T>(a[rows[r] + offset]);
#pragma unroll
    for (int j = 0; j < W; ++j) sums[r].at[j] += factor * Summed<T>(pack.at(j));
  }
}

// For a `b` that runs fastest along n: a thread holds W neighbouring columns, and the threads of
// a team are THREADS / lanes apart.
template <typename Out, typename T, int W, int ROWS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void matvec_axpy(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], device Summed<T>* partials [[buffer(4)]],
    constant MatmulArgs& args [[buffer(5)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  threadgroup Several<Summed<T>, W> scratch[THREADS];

  constexpr int in_flight = 4;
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
  Several<Summed<T>, W> sums[ROWS] = {};
  for (; k + (in_flight - 1) * lanes < packed_end; k += in_flight * lanes) {
    Fetched<T, W> packs[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      packs[i] = fetch<W>(b + (top + (k + i * lanes) * b_stride));
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      add_scaled(sums, a, rows, (k + i * lanes) * a_stride, packs[i]);
    }
  }
  for (; k < end; k += lanes) {
    add_scaled(sums, a, rows, k * a_stride,
               fetch_chunk<W>(b + (top + k * b_stride), I(args.strides[matrix_b].column), valid,
                              args.b_packed != 0));
  }

#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (first_row + r >= I(args.m)) break;
    if (r > 0) threadgroup_barrier(mem_flags::mem_threadgroup);
    sums[r] = merge_columns<Each<Plus>>(sums[r], width, args.lanes, scratch, member);
#pragma unroll
    for (int j = 0; j < W; ++j) {
      if (member >= width || j >= valid) break;
      write_sum<Out>(TINSMITH_RESULT(out), load_addend(c, args, starts, first_row + r, column + j),
                     partials, args, starts, batch, first_row + r, column + j, part, sums[r].at[j]);
    }
  }
}

// A team adds one output's partial sums. Its threads are THREADS / lanes apart.
template <typename Out, typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void matvec_partials(
    device Out* out [[buffer(0)]], device const T* c [[buffer(1)]],
    device const Summed<T>* partials [[buffer(2)]], constant MatmulArgs& args [[buffer(3)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  threadgroup Summed<T> scratch[THREADS];

  const uint width = THREADS / args.lanes;
  const I outputs = I(args.batch.count) * I(args.m) * I(args.n);
  I output = flat_group<I>(group, groups) * I(width) + I(member % width);
  const Summed<T> sum = merge_partials<Plus>(partials, output, outputs, I(args.parts), Summed<T>(0),
                                             width, args.lanes, scratch, member);
  if (output >= outputs || member >= width) return;
  const I column = peel(output, args.columns);
  const I row = peel(output, I(args.m));
  const Offsets<I, matrix_operands> starts = locate(args.batch, output);
  write_product<Out>(TINSMITH_RESULT(out), load_addend(c, args, starts, row, column), args, starts,
                     row, column, sum);
}
