// The shapes of the tiled kernels, by matrix unit and class of problem. A plan takes the first row
// that suits it and whose pipeline can run.
#pragma once

#include <span>

#include "core/streams/device.h"

namespace tinsmith {

// The fastest that keeps the dtype's precision.
tiles::Unit unit_for(const Limits& limits, DType dtype);

struct ProductTiles {
  tiles::Unit unit;
  int64_t itemsize;  // zero for any
  int64_t max_rows;
  int64_t min_tiles;  // for each hundred cores
  // The kernel's parameters.
  int64_t down, across, rows, columns, depth, slots, resident;

  [[nodiscard]] bool suits(const Limits& limits, DType dtype, int64_t m, int64_t n, int64_t batches) const;
  [[nodiscard]] int64_t threads() const { return down * across * simd_width; }
  [[nodiscard]] int64_t memory(DType dtype) const;
  [[nodiscard]] int64_t count(int64_t m, int64_t n) const;
  // How much of k a threadgroup takes.
  [[nodiscard]] int64_t part_length(const Limits& limits, int64_t tiles, int64_t m, int64_t k) const;
};

struct AttentionTiles {
  tiles::Unit unit;
  int64_t max_head_size;
  int64_t max_rows;  // of a key/value head
  // The kernel's parameters.
  int64_t simds, rows, keys, slots, resident;

  [[nodiscard]] bool suits(const Limits& limits, DType dtype, int64_t key_size, int64_t value_size,
                           int64_t head_rows) const;
  [[nodiscard]] int64_t threads() const { return simds * simd_width; }
  [[nodiscard]] int64_t memory(DType dtype, int64_t key_size, int64_t value_size) const;
};

std::span<const ProductTiles> product_tiles();
std::span<const AttentionTiles> attention_tiles();

}  // namespace tinsmith
