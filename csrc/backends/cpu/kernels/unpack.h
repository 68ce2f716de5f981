// Brings quantised weights of any format (args/quantized.h) to one form, in the first-level cache.
#pragma once

#include "args/quantized.h"
#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {

inline constexpr int64_t unpacked_depth = 256;

// The weights that share a scale here.
constexpr int64_t group_size_of(int32_t packing) {
  return scale_step(packing) == 16 ? 16 : block_weights;
}

// A row in each lane, and four codes to a word.
struct Unpacked {
  std::array<Words, unpacked_depth / 4> codes;
  std::array<Floats, unpacked_depth / 16> scales;
  std::array<Floats, unpacked_depth / 16> biases;

  // Of the rows from `row` on, and `depth` weights from k, a multiple of `unpacked_depth`.
  void read(int32_t packing, const std::byte* panel, int64_t row, int64_t k, int64_t depth);

  // The product is rounded before the bias is added, as MLX has it.
  [[nodiscard]] Floats weights(int32_t packing, size_t k) const {
    const size_t group = group_size_of(packing) == 16 ? k / 16 : k / 32;
    const Ints levels = as<Ints>(codes[k / 4] >> k % 4 * 8 & 255) - code_zero(packing);
    return in_register(__builtin_convertvector(levels, Floats) * scales[group]) + biases[group];
  }
};

void pack_weights(Bindings bindings);

}  // namespace tinsmith::cpu::TINSMITH_ISA
