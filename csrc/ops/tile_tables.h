// The shapes of the tiled kernels, by matrix unit and class of problem. A plan goes on to the next
// best row if a pipeline turns out to take too few threads.
#pragma once

#include <span>
#include <vector>

#include "core/streams/device.h"

namespace tinsmith {

// The fastest that keeps the dtype's precision.
tiles::Unit unit_for(const Limits& limits, DType dtype);

TemplateArgument unit_argument(tiles::Unit unit);

// Into how many parts to cut the sums of these threadgroups. Merging them costs a launch.
int64_t parts_to_fill(const Limits& limits, int64_t groups, int64_t threads, int64_t resident);

struct ProductTiles {
  tiles::Unit unit;
  int64_t itemsize;  // zero for any
  int64_t max_rows;
  int64_t speed;  // on a core that it fills, beside the other rows for the same GPU
  // The kernel's parameters.
  int64_t down, across, rows, columns, depth, slots, resident;

  [[nodiscard]] int64_t threads() const { return down * across * simd_width; }
  [[nodiscard]] int64_t memory(DType dtype) const;
};

struct ProductSizes {
  int64_t batches, m, n, k;
  bool is_quantized = false;
};

struct ProductCut {
  const ProductTiles* tile;
  int64_t groups;
  int64_t part_length;  // how much of k a threadgroup takes
  double cost;
};

// The ways to cut a product that the device has room for, best first.
std::vector<ProductCut> product_cuts(const Limits& limits, DType dtype, ProductSizes sizes);

struct AttentionSizes {
  int64_t kv_heads, head_rows, key_size, value_size;
};

struct AttentionTiles {
  tiles::Unit unit;
  int64_t max_head_size;
  int64_t max_rows;  // of a key/value head
  int64_t max_heads_per_core;
  // The kernel's parameters.
  int64_t simds, rows, keys, slots, resident;

  [[nodiscard]] bool suits(const Limits& limits, DType dtype, AttentionSizes sizes) const;
  [[nodiscard]] int64_t threads() const { return simds * simd_width; }
  [[nodiscard]] int64_t memory(DType dtype, int64_t key_size, int64_t value_size) const;
};

std::span<const ProductTiles> product_tiles();
std::span<const AttentionTiles> attention_tiles();

}  // namespace tinsmith
