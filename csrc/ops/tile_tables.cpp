#include "ops/tile_tables.h"

#include "core/tensor/dims.h"

namespace tinsmith {
namespace {

using enum tiles::Unit;

constexpr int64_t any = INT64_MAX;

// The rows for `simdgroup` have the shapes that MLX found best on Apple's GPUs. The others were
// timed on Hopper.
// clang-format off
constexpr auto for_products = std::to_array<ProductTiles>({
  //           item  max  min    SIMD-groups  each has          resi-
  // unit      size  rows tiles  down across  rows columns depth slots dent
  {mma,        0,    16,  0,     1,   4,      16,  16,     128,  3,    3},
  {mma,        0,    32,  0,     1,   4,      32,  16,     128,  3,    3},
  {wgmma,      0,    64,  0,     4,   1,      16,  128,    64,   4,    2},
  {wgmma,      0,    any, 75,    8,   1,      16,  256,    64,   4,    1},
  {wgmma,      0,    any, 75,    8,   1,      16,  128,    64,   5,    1},
  {wgmma,      0,    any, 0,     4,   1,      16,  64,     64,   4,    3},
  {mma,        0,    any, 100,   2,   2,      64,  64,     32,   4,    2},
  {mma,        0,    any, 0,     2,   2,      32,  32,     64,   3,    3},
  {arithmetic, 0,    16,  0,     1,   4,      16,  16,     32,   3,    4},
  {arithmetic, 0,    any, 100,   2,   4,      64,  32,     16,   3,    2},
  {arithmetic, 0,    any, 0,     2,   2,      32,  32,     16,   3,    4},
  {arithmetic, 0,    any, 0,     1,   1,      32,  32,     16,   2,    4},
  {simdgroup,  0,    16,  0,     1,   2,      16,  32,     32,   2,    4},
  {simdgroup,  2,    any, 100,   1,   2,      64,  32,     16,   2,    4},
  {simdgroup,  0,    any, 0,     2,   2,      32,  32,     16,   2,    4},
  {simdgroup,  0,    any, 0,     1,   1,      32,  32,     16,   2,    4},
});

constexpr auto for_attention = std::to_array<AttentionTiles>({
  //           max  max   SIMD-  each has
  // unit      head rows  groups rows  keys  slots resident
  {mma,        256, 16,   1,     16,   32,   1,    8},
  {wgmma,      64,  any,  8,     16,   128,  2,    1},
  {wgmma,      128, any,  8,     16,   128,  2,    1},
  {wgmma,      256, any,  8,     16,   64,   2,    1},
  {mma,        128, any,  4,     32,   64,   1,    2},
  {mma,        256, any,  4,     16,   32,   1,    2},
  {arithmetic, 128, any,  4,     32,   32,   1,    2},
  {arithmetic, 256, any,  4,     16,   16,   1,    2},
  {arithmetic, 256, any,  2,     8,    8,    1,    2},
  {simdgroup,  256, 8,    1,     8,    16,   1,    4},
  {simdgroup,  96,  any,  4,     8,    32,   1,    4},
  {simdgroup,  256, any,  4,     8,    16,   1,    4},
  {simdgroup,  256, any,  2,     8,    8,    1,    4},
});
// clang-format on

// A GPU with wgmma has mma.sync too, which suits a few rows better.
bool serves(tiles::Unit row, const Limits& limits, DType dtype) {
  const tiles::Unit unit = unit_for(limits, dtype);
  return row == unit || (row == mma && unit == wgmma);
}

int64_t stage_bytes(int64_t rows, int64_t columns, DType dtype) {
  return int64_t{tiles::page_bytes} *
         tiles::stage_pages(static_cast<int>(rows), static_cast<int>(columns * size_of(dtype)));
}

}  // namespace

tiles::Unit unit_for(const Limits& limits, DType dtype) {
  return limits.matrix_unit >= mma && size_of(dtype) > 2 ? arithmetic : limits.matrix_unit;
}

bool ProductTiles::suits(const Limits& limits, DType dtype, int64_t m, int64_t n,
                         int64_t batches) const {
  return serves(unit, limits, dtype) && (itemsize == 0 || itemsize == size_of(dtype)) &&
         m <= max_rows && 100 * count(m, n) * batches >= min_tiles * limits.cores &&
         threads() <= limits.max_threads && memory(dtype) <= limits.threadgroup_memory;
}

// Every side is a power of two, so a stage is as large either way round.
int64_t ProductTiles::memory(DType dtype) const {
  return slots * (stage_bytes(down * rows, depth, dtype) + stage_bytes(across * columns, depth, dtype));
}

int64_t ProductTiles::count(int64_t m, int64_t n) const {
  return ceil_div(m, down * rows) * ceil_div(n, across * columns);
}

// k is cut if cores would be idle, but not so fine that the partial sums are much of the traffic.
int64_t ProductTiles::part_length(const Limits& limits, int64_t tiles, int64_t m, int64_t k) const {
  constexpr int64_t min_length = 256;
  const int64_t shortest = std::max(min_length, 16 * std::min(m, down * rows));
  const int64_t wanted = 4 * tiles >= 3 * limits.cores ? 1 : limits.cores * resident / tiles;
  return round_up(ceil_div(k, std::max<int64_t>(std::min(wanted, k / shortest), 1)), depth);
}

bool AttentionTiles::suits(const Limits& limits, DType dtype, int64_t key_size, int64_t value_size,
                           int64_t head_rows) const {
  return serves(unit, limits, dtype) && std::max(key_size, value_size) <= max_head_size &&
         head_rows <= max_rows && threads() <= limits.max_threads &&
         memory(dtype, key_size, value_size) <= limits.threadgroup_memory;
}

int64_t AttentionTiles::memory(DType dtype, int64_t key_size, int64_t value_size) const {
  return stage_bytes(simds * rows, key_size, dtype) +
         slots * (stage_bytes(keys, key_size, dtype) + stage_bytes(keys, value_size, dtype));
}

std::span<const ProductTiles> product_tiles() { return for_products; }
std::span<const AttentionTiles> attention_tiles() { return for_attention; }

}  // namespace tinsmith
