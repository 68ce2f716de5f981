// Reads quantised weights (args/quantized.h), four neighbouring rows at a time.
#pragma once

#include "args/quantized.h"
#include "lib/pack.h"

// Each four bits of `picks` name one of the eight bytes.
inline uint permute_bytes(uint low, uint high, uint picks) {
#ifdef TINSMITH_TRANSLATED
  if (msl_detail::has_byte_permute) return msl_detail::permute_bytes(low, high, picks);
#endif
  uint picked = 0;
#pragma unroll
  for (uint i = 0; i < 4; ++i) {
    const uint pick = picks >> 4 * i;
    picked |= (((pick & 4) != 0 ? high : low) >> (pick & 3) * 8 & 255) << 8 * i;
  }
  return picked;
}

// By way of a float whose last place is 1, which is quicker than a conversion.
inline float byte_less(uint word, int which, int zero) {
  return as_type<float>(permute_bytes(word, 0x4b000000u, 0x7650u + uint(which))) -
         (8388608.0f + float(zero));
}

template <int N>
inline Pack<uint, N> words_at(device const uint8_t* bytes) {
  return load_pack<N>(reinterpret_cast<device const uint*>(bytes));
}

// Eight weights of each of four rows. It is loaded now, and decoded later.
template <int PACKING>
struct Piece {
  enum : int {
    bits = code_bits(PACKING),
    low = low_bits(bits),
    high = bits - low,
    step = scale_step(PACKING),
    scale_words = biases_at(PACKING) / panel_rows
  };

  Pack<uint, 4> lows[low == 8 ? 2 : 1];
  Pack<uint, 4> highs;
  Pack<uint, scale_words> scales;
  Pack<uint, scale_words> biases;
  uint steps;
  uint bias_steps;
  uint number;  // in its block

  // From the rows 4 * quad and on of a panel. It is piece `own` of block `block`.
  template <typename I>
  static Piece of(device const uint8_t* panel, uint quad, I block, uint own) {
    constexpr uint blocks = chunk_span(PACKING) / block_weights;
    using Count = conditional_t<sizeof(I) == 4, uint, uint64_t>;
    device const uint8_t* chunk = panel + Count(block) / blocks * chunk_bytes(PACKING);
    const uint in_chunk = uint(block) % blocks;
    device const uint8_t* codes =
        chunk + (codes_at(PACKING) + in_chunk * bits * panel_word_bytes + quad * 16);
    Piece piece = {};
    piece.number = own;
    piece.lows[0] = words_at<4>(codes + own * low / 4 * panel_word_bytes);
    if (low == 8) piece.lows[low / 8] = words_at<4>(codes + (2 * own + 1) * panel_word_bytes);
    if (high > 0) piece.highs = words_at<4>(codes + (low + own * high / 4) * panel_word_bytes);
    piece.scales = words_at<scale_words>(chunk + quad * 4 * scale_words);
    if (has_biases(PACKING))
      piece.biases = words_at<scale_words>(chunk + biases_at(PACKING) + quad * 4 * scale_words);
    device const uint8_t* bytes =
        chunk + ((step == 16 ? 2 * in_chunk + own / 2 : in_chunk) * panel_rows + quad * 4);
    if (step > 0) piece.steps = words_at<1>(bytes + steps_at(PACKING)).at[0];
    if (step == 32 && has_biases(PACKING))
      piece.bias_steps = words_at<1>(bytes + bias_steps_at(PACKING)).at[0];
    return piece;
  }

  static float real_of(Pack<uint, scale_words> words, int row) {
    const uint word = words.at[row * scale_words / 4];
    if (scale_type(PACKING) == scale_float) return as_type<float>(word);
    if (scale_type(PACKING) == scale_half)
      return float(as_type<half>(ushort(word >> row % 2 * 16)));
    if (scale_type(PACKING) == scale_bfloat) return as_type<float>(word >> row % 2 * 16 << 16);
    const uint exponent = word >> 8 * row & 255;
    return as_type<float>(exponent < 2 ? 0x200000u << exponent : (exponent - 1) << 23);
  }

  float scale(int row) const thread {
    if (step == 0) return real_of(scales, row);
    if (!has_biases(PACKING))
      return real_of(scales, row) * byte_less(steps ^ 0x80808080u, row, 128);
    return real_of(scales, row) * byte_less(step == 16 ? steps & 0x0f0f0f0fu : steps, row, 0);
  }

  float bias(int row) const thread {
    if (!has_biases(PACKING)) return -0.0f;
    if (step == 0) return real_of(biases, row);
    return real_of(biases, row) *
           byte_less(step == 16 ? steps >> 4 & 0x0f0f0f0fu : bias_steps, row, 0);
  }

  static uint looked_up(uint codes) {
    constexpr int table = code_table(PACKING);
    const uint picks = permute_bytes(codes | codes >> 4, 0, 0x4420u);
    return permute_bytes(permute_bytes(table_word(table, 0), table_word(table, 1), picks & 0x7777u),
                         permute_bytes(table_word(table, 2), table_word(table, 3), picks & 0x7777u),
                         0x3210u | (picks >> 1 & 0x4444u));
  }

  // The code of one of the eight weights, less the zero.
  float level(int row, int i) const thread {
    const uint quarter = 2 * number + uint(i / 4);
    uint codes =
        lows[i / 4 * low / 8].at[row] >> quarter * low % 8 & 0x01010101u * ((1u << low) - 1);
    if (high > 0)
      codes |= (highs.at[row] >> quarter * high % 8 & 0x01010101u * ((1u << high) - 1)) << low;
    if (code_table(PACKING) != no_code_table) codes = looked_up(codes);
    return byte_less(codes, i % 4, code_zero(PACKING));
  }

  float weight(int row, int i) const thread {
    return has_biases(PACKING) ? fma(level(row, i), scale(row), bias(row))
                               : level(row, i) * scale(row);
  }
};
