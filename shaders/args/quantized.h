// How quantised weights lie in memory, which is the same on every device.
//
// A matrix is cut into panels of 16 rows, and a panel along k into chunks that have one scale for
// each row. A chunk holds, each for its 16 rows side by side:
//   the scale; the bias, if there is one;
//   for a format with steps, a byte for each `step` weights that multiplies the scale, and then
//     likewise for the bias, unless the step is 16: then the two share a byte;
//   for each block of 32 weights, `bits` words of codes.
// A weight is scale * (code - zero) + bias. Each byte of a word has bits of weights 4q + i, where i
// is the byte's place, and q goes up from the low bits and on into the next word. Codes of 3, 5 and
// 6 bits have their highest one or two in words of their own, which come last.
#pragma once

#include "args/index.h"

namespace tinsmith {

enum : int32_t { panel_rows = 16, block_weights = 32, panel_word_bytes = 4 * panel_rows };
// The blocks that a thread has in flight in a product of a few rows.
enum : int32_t { run_blocks = 4 };
enum : int32_t { scale_half, scale_bfloat, scale_float, scale_exponent };
enum : int32_t { no_code_table, iq4_table, fp4_table };

// A format as one number, so that it can be a template's argument. Zero stands for dense weights.
constexpr int32_t packing_of(int bits, int zero, int span, int scale_type, bool has_bias,
                             int step = 0, int table = no_code_table) {
  return bits | span / 32 << 4 | scale_type << 8 | int(has_bias) << 10 | step / 16 << 11 |
         table << 13 | zero << 15;
}

constexpr int code_bits(int32_t packing) { return packing & 15; }
constexpr int chunk_span(int32_t packing) { return (packing >> 4 & 15) * 32; }
constexpr int scale_type(int32_t packing) { return packing >> 8 & 3; }
constexpr bool has_biases(int32_t packing) { return (packing >> 10 & 1) != 0; }
constexpr int scale_step(int32_t packing) { return (packing >> 11 & 3) * 16; }
constexpr int code_table(int32_t packing) { return packing >> 13 & 3; }
constexpr int code_zero(int32_t packing) { return packing >> 15; }

constexpr int low_bits(int bits) { return bits == 8 ? 8 : bits >= 4 ? 4 : 2; }

// Where a chunk's parts start.
constexpr int biases_at(int32_t packing) {
  return panel_rows * (scale_type(packing) == scale_float      ? 4
                       : scale_type(packing) == scale_exponent ? 1
                                                               : 2);
}
constexpr int steps_at(int32_t packing) {
  return biases_at(packing) * (has_biases(packing) ? 2 : 1);
}
constexpr int bias_steps_at(int32_t packing) {
  return steps_at(packing) +
         (scale_step(packing) == 0 ? 0 : panel_rows * chunk_span(packing) / scale_step(packing));
}
constexpr int codes_at(int32_t packing) {
  const bool has_bias_steps = has_biases(packing) && scale_step(packing) == 32;
  return bias_steps_at(packing) + (has_bias_steps ? panel_rows * chunk_span(packing) / 32 : 0);
}
constexpr int chunk_bytes(int32_t packing) {
  return codes_at(packing) +
         chunk_span(packing) / block_weights * code_bits(packing) * panel_word_bytes;
}

// What the codes 4 * word and up stand for, a byte each, before the zero is taken off.
constexpr uint32_t table_word(int table, int word) {
  return table == iq4_table ? (word == 0   ? 0x3f2d1801u
                               : word == 1 ? 0x766a5d4fu
                               : word == 2 ? 0xa6998d81u
                                           : 0xf1d9c5b5u)
                            : (word == 0   ? 0x0f0e0d0cu
                               : word == 1 ? 0x18141210u
                               : word == 2 ? 0x090a0b0cu
                                           : 0x00040608u);
}

// The result is contiguous. Without indices, it has all the rows of all the matrices.
struct DequantizeArgs {
  int64_t count;  // of the result's rows
  int64_t panel_bytes;
  Divisor rows;    // of one matrix
  Divisor pieces;  // of 8 weights, in a row
  IndexType index_type;
  int32_t packing;
  uint32_t zero;  // which the compiler can't know
};

// In the order of their rows in ops/quantized_formats.cpp.
enum class BlockFormat : int32_t {
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q8_0,
  q2_k,
  q3_k,
  q4_k,
  q5_k,
  q6_k,
  iq4_nl,
  iq4_xs,
  mxfp4,
  affine
};

// All the operands are contiguous.
struct PackArgs {
  int64_t matrices;
  int64_t rows;
  int64_t chunks;       // in a row
  int64_t given_bytes;  // of a chunk of one row
  BlockFormat format;
  int32_t packing;
};

}  // namespace tinsmith
