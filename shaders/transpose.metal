// Copies whose two sides run fastest along different axes. Each threadgroup turns one tile, so that
// reads and writes are both coalesced.

#include "args/map.h"
#include "lib/convert.h"
#include "lib/locate.h"
#include "lib/pack.h"

template <typename I>
struct TilePlace {
  I along;
  I across;
  I batch;
};

template <typename I>
inline TilePlace<I> place_tile(constant TransposeArgs& args, I group) {
  const I along = peel(group, args.tiles_along);
  const I across = peel(group, args.tiles_across);
  return {along, across, group};
}

// Both sides are contiguous, aligned, and a multiple of W long. A thread turns a block of W by W in
// its registers, and a tile is DOWN blocks along and THREADS / DOWN across.
template <typename T, int W, int DOWN, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void copy_turned_blocks(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    constant TransposeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constexpr uint simds_down = DOWN / turned_lanes_down;
  const uint simd = member / simd_width;
  const uint lane = member % simd_width;
  const TilePlace<I> tile = place_tile(args, flat_group<I>(group, groups));
  const I along =
      (tile.along * DOWN + I(simd % simds_down * turned_lanes_down + lane % turned_lanes_down)) * W;
  const I across =
      (tile.across * (THREADS / DOWN) +
       I(simd / simds_down * (simd_width / turned_lanes_down) + lane / turned_lanes_down)) *
      W;
  if (tile.batch >= I(args.batch.count) || along >= I(args.along.size.value) ||
      across >= I(args.across.size.value))
    return;
  const Offsets<I, 2> corner = locate(args.batch, tile.batch);

  Pack<T, W> rows[W];
#pragma unroll
  for (int i = 0; i < W; ++i) {
    rows[i] = load_pack<W>(in + (corner.of[1] + (along + i) * I(args.along.strides[1]) + across));
  }
#pragma unroll
  for (int j = 0; j < W; ++j) {
    Pack<T, W> column;
#pragma unroll
    for (int i = 0; i < W; ++i) column.at[i] = rows[i].at[j];
    store_pack(out + (corner.of[0] + (across + j) * I(args.across.strides[0]) + along), column);
  }
}

// Any strides, and casts too, through a square tile in threadgroup memory.
template <typename Out, typename In, int SIDE, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void copy_transposed(
    device Out* out [[buffer(0)]], device const In* in [[buffer(1)]],
    constant TransposeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  // An odd number of words to a row keeps a column's elements in different banks.
  threadgroup Out tile[SIDE][SIDE + (sizeof(Out) < 4 ? 4 / sizeof(Out) : 1)];

  const TilePlace<I> place = place_tile(args, flat_group<I>(group, groups));
  if (place.batch >= I(args.batch.count)) return;
  const I along = place.along * SIDE;
  const I across = place.across * SIDE;
  const I along_left = I(args.along.size.value) - along;
  const I across_left = I(args.across.size.value) - across;
  const Offsets<I, 2> corner = locate(args.batch, place.batch);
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
      const uint cell = member + (first + i) * THREADS;
      tile[cell / SIDE][cell % SIDE] = convert<Out>(widen(values[i]));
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
