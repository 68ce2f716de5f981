#include "ops/tile_tables.h"

#include <algorithm>

#include "core/tensor/dims.h"

namespace tinsmith {
namespace {

using enum tiles::Unit;

constexpr int64_t any = INT64_MAX;

// The rows for `simdgroup` have the shapes that MLX found best on Apple's GPUs, and those for
// `cooperative` are the largest that fit their memory. The others were timed on Hopper.
// clang-format off
constexpr auto for_products = std::to_array<ProductTiles>({
  //           item  max         SIMD-groups  each has          resi-
  // unit      size  rows speed  down across  rows columns depth slots dent
  {mma,        0,    16,  1,     1,   4,      16,  16,     256,  2,    2},
  {mma,        0,    32,  1,     1,   4,      32,  32,     64,   3,    3},
  {wgmma,      0,    64,  1,     4,   1,      16,  128,    128,  4,    1},
  {wgmma,      0,    any, 73,    8,   1,      16,  256,    64,   4,    1},
  {wgmma,      0,    any, 62,    8,   1,      16,  192,    64,   5,    1},
  {wgmma,      0,    any, 57,    8,   1,      16,  128,    64,   5,    1},
  {mma,        0,    any, 39,    2,   2,      64,  64,     64,   3,    2},
  {mma,        0,    any, 29,    2,   2,      32,  32,     64,   3,    3},
  {arithmetic, 0,    8,   1,     1,   4,      8,   16,     64,   3,    3},
  {arithmetic, 0,    16,  1,     1,   4,      16,  32,     32,   3,    4},
  {arithmetic, 0,    any, 42,    2,   2,      64,  32,     32,   2,    3},
  {arithmetic, 0,    any, 37,    2,   2,      32,  32,     16,   3,    4},
  {arithmetic, 0,    any, 15,    1,   1,      32,  32,     16,   2,    4},
  {cooperative, 2,   any, 22,    2,   2,      32,  32,     64,   2,    1},
  {simdgroup,  0,    16,  1,     1,   2,      16,  32,     32,   2,    4},
  {simdgroup,  2,    any, 11,    1,   2,      64,  32,     16,   2,    4},
  {simdgroup,  4,    any, 10,    2,   2,      32,  32,     16,   2,    4},
  {simdgroup,  0,    any, 5,     1,   1,      32,  32,     16,   2,    4},
});

// Beside those. Quantised weights are decoded once for each tile's rows, so tall ones gain.
constexpr auto for_quantized = std::to_array<ProductTiles>({
  {wgmma,      0,    any, 90,    16,  1,      16,  128,    64,   4,    1},
});

constexpr auto for_attention = std::to_array<AttentionTiles>({
  //           max  max   heads  SIMD-  each has
  // unit      head rows  a core groups rows  keys  slots resident
  {wgmma,      128, 32,   1,     4,     16,   128,  2,    1},
  {wgmma,      128, 32,   any,   4,     16,   96,   2,    2},
  {mma,        256, 16,   any,   1,     16,   64,   1,    4},
  {wgmma,      64,  any,  any,   4,     16,   128,  1,    4},
  {wgmma,      96,  any,  any,   8,     16,   64,   2,    2},
  {wgmma,      128, any,  any,   4,     16,   64,   1,    4},
  {wgmma,      256, any,  any,   8,     16,   64,   2,    1},
  {mma,        128, any,  any,   4,     32,   64,   1,    2},
  {mma,        256, any,  any,   4,     16,   32,   1,    2},
  {arithmetic, 64,  any,  any,   4,     16,   64,   1,    4},
  {arithmetic, 128, any,  any,   4,     16,   32,   1,    3},
  {arithmetic, 256, any,  any,   4,     16,   16,   1,    2},
  {arithmetic, 256, any,  any,   2,     8,    8,    1,    2},
  {simdgroup,  256, 8,    any,   1,     8,    16,   1,    4},
  {cooperative, 128, any, any,   4,     16,   32,   1,    1},
  {simdgroup,  96,  any,  any,   4,     8,    32,   1,    4},
  {simdgroup,  256, any,  any,   4,     8,    16,   1,    4},
  {simdgroup,  256, any,  any,   2,     8,    8,    1,    4},
});
// clang-format on

// A GPU with wgmma or matmul2d has the unit before it too, which suits a few rows better.
bool serves(tiles::Unit row, const Limits& limits, DType dtype) {
  const tiles::Unit unit = unit_for(limits, dtype);
  return row == unit || (row == mma && unit == wgmma) || (row == simdgroup && unit == cooperative);
}

int64_t stage_bytes(int64_t rows, int64_t columns, DType dtype) {
  return int64_t{tiles::page_bytes} *
         tiles::stage_pages(static_cast<int>(rows), static_cast<int>(columns * size_of(dtype)));
}

// k is cut if cores would be idle, but not so fine that the partial sums are much of the traffic.
// The cost is that of the busiest core.
ProductCut cut_by(const ProductTiles& tile, const Limits& limits, ProductSizes sizes) {
  constexpr int64_t min_part_length = 256;
  // Writing a part's sums and reading them back takes as long as this much more of k.
  constexpr int64_t part_cost = 1024;
  const int64_t height = tile.down * tile.rows;
  const int64_t breadth = tile.across * tile.columns;
  const int64_t tiles = sizes.batches * ceil_div(sizes.m, height) * ceil_div(sizes.n, breadth);
  const int64_t shortest = std::max(min_part_length, 16 * std::min(sizes.m, height));
  // One threadgroup to a core has too few of a thin product's weights in flight.
  const bool starves = tile.unit == mma && tile.max_rows <= 16 && tiles <= limits.cores;
  const int64_t filling = starves ? limits.cores * tile.resident / tiles
                                  : parts_to_fill(limits, tiles, tile.threads(), tile.resident);
  const int64_t wanted = std::min(filling, sizes.k / shortest);
  const int64_t length = round_up(ceil_div(sizes.k, std::max<int64_t>(wanted, 1)), tile.depth);
  const int64_t groups = tiles * ceil_div(sizes.k, length);
  const int64_t each = height * breadth * (length + (groups > tiles ? part_cost : 0));
  return {&tile, groups, length,
          static_cast<double>(ceil_div(groups, limits.cores)) * static_cast<double>(each) /
              static_cast<double>(tile.speed)};
}

}  // namespace

tiles::Unit unit_for(const Limits& limits, DType dtype) {
  if (size_of(dtype) <= 2 || limits.matrix_unit <= simdgroup) return limits.matrix_unit;
  return limits.matrix_unit == cooperative ? simdgroup : arithmetic;
}

TemplateArgument unit_argument(tiles::Unit unit) {
  return unit == cooperative ? TemplateArgument(cooperative_unit_name) : TemplateArgument(unit);
}

int64_t parts_to_fill(const Limits& limits, int64_t groups, int64_t threads, int64_t resident) {
  constexpr int64_t enough_threads_per_core = 90;
  if (groups * std::min<int64_t>(threads, 128) >= enough_threads_per_core * limits.cores) return 1;
  return std::max<int64_t>(limits.cores * resident / groups, 1);
}

// A stage is as large either way round.
int64_t ProductTiles::memory(DType dtype) const {
  return slots *
         (stage_bytes(down * rows, depth, dtype) + stage_bytes(across * columns, depth, dtype));
}

std::vector<ProductCut> product_cuts(const Limits& limits, DType dtype, ProductSizes sizes) {
  std::vector<ProductCut> cuts;
  const auto consider = [&](const ProductTiles& tile) {
    if (serves(tile.unit, limits, dtype) &&
        (tile.itemsize == 0 || tile.itemsize == size_of(dtype)) && sizes.m <= tile.max_rows &&
        tile.threads() <= limits.max_threads && tile.memory(dtype) <= limits.threadgroup_memory)
      cuts.push_back(cut_by(tile, limits, sizes));
  };
  if (sizes.is_quantized) std::ranges::for_each(for_quantized, consider);
  std::ranges::for_each(for_products, consider);
  std::ranges::sort(cuts, {}, [](const ProductCut& cut) {
    return std::tuple(cut.tile->max_rows, cut.cost, cut.tile);
  });
  return cuts;
}

bool AttentionTiles::suits(const Limits& limits, DType dtype, AttentionSizes sizes) const {
  const auto [kv_heads, head_rows, key_size, value_size] = sizes;
  return serves(unit, limits, dtype) && std::max(key_size, value_size) <= max_head_size &&
         head_rows <= max_rows && ceil_div(kv_heads, limits.cores) <= max_heads_per_core &&
         threads() <= limits.max_threads &&
         memory(dtype, key_size, value_size) <= limits.threadgroup_memory;
}

int64_t AttentionTiles::memory(DType dtype, int64_t key_size, int64_t value_size) const {
  return stage_bytes(simds * rows, key_size, dtype) +
         slots * (stage_bytes(keys, key_size, dtype) + stage_bytes(keys, value_size, dtype));
}

std::span<const ProductTiles> product_tiles() { return for_products; }
std::span<const AttentionTiles> attention_tiles() { return for_attention; }

}  // namespace tinsmith
