// A copy or cast whose two sides run fastest along different axes. Each threadgroup turns one
// square tile in threadgroup memory, so that reads and writes are both coalesced.

#include "args/map.h"
#include "lib/convert.h"
#include "lib/locate.h"

template <typename Out, typename In, int SIDE, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void copy_transposed(
    device Out* out [[buffer(0)]], device const In* in [[buffer(1)]],
    constant TransposeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  // An odd number of words to a row keeps a column's elements in different banks.
  threadgroup Out tile[SIDE][SIDE + (sizeof(Out) < 4 ? 4 / sizeof(Out) : 1)];

  I batch = flat_group<I>(group, groups);
  const I along = peel(batch, args.tiles_along) * SIDE;
  const I across = peel(batch, args.tiles_across) * SIDE;
  if (batch >= I(args.batch.count)) return;
  const I along_left = I(args.along.size.value) - along;
  const I across_left = I(args.across.size.value) - across;
  const Offsets<I, 2> corner = locate(args.batch, batch);
  out += corner.of[0] + along * I(args.along.strides[0]) + across * I(args.across.strides[0]);
  in += corner.of[1] + along * I(args.along.strides[1]) + across * I(args.across.strides[1]);

  // Reads go in batches, so that several are in flight before the first is needed.
  constexpr int turns = SIDE * SIDE / THREADS;
  constexpr int batch_size = turns < 16 ? turns : 16;
  for (int first = 0; first < turns; first += batch_size) {
    In values[batch_size] = {};
#pragma unroll
    for (int i = 0; i < batch_size; ++i) {
      const I row = I((member + (first + i) * THREADS) / SIDE);
      const I column = I((member + (first + i) * THREADS) % SIDE);
      if (row < along_left && column < across_left) {
        values[i] = in[row * I(args.along.strides[1]) + column * I(args.across.strides[1])];
      }
    }
#pragma unroll
    for (int i = 0; i < batch_size; ++i) {
      const uint place = member + (first + i) * THREADS;
      tile[place / SIDE][place % SIDE] = convert<Out>(widen(values[i]));
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

#pragma unroll 16
  for (int turn = 0; turn < turns; ++turn) {
    const I row = I((member + turn * THREADS) % SIDE);
    const I column = I((member + turn * THREADS) / SIDE);
    if (row < along_left && column < across_left) {
      const Out value = tile[row][column];
      out[row * I(args.along.strides[0]) + column * I(args.across.strides[0])] = value;
    }
  }
}
