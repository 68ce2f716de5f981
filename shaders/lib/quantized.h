// Reads quantised weights (args/quantized.h), four neighbouring rows at a time.
#pragma once

#include "args/quantized.h"
#include "lib/head_start.h"
#include "lib/quads.h"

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
inline float byte_on_top(uint word, int which) {
  return as_type<float>(permute_bytes(word, 0x4b000000u, 0x7650u + uint(which)));
}
inline float byte_less(uint word, int which, int zero) {
  return byte_on_top(word, which) - (8388608.0f + float(zero));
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

  // From the rows 4 * quad and on of a panel. It is piece `own` of block `first + later`, where
  // `first` is a multiple of a power of two above `later`: so blocks share the loads of a scale.
  template <typename I>
  static Piece of(device const uint8_t* panel, uint quad, uint own, I first, uint later = 0) {
    constexpr uint blocks = chunk_span(PACKING) / block_weights;
    using Count = conditional_t<sizeof(I) == 4, uint, uint64_t>;
    device const uint8_t* chunk = panel + Count(first) / blocks * chunk_bytes(PACKING) +
                                  later / blocks * chunk_bytes(PACKING);
    const uint in_chunk = uint(first) % blocks;
    const uint past = later % blocks;
    device const uint8_t* codes = chunk + (in_chunk * bits * panel_word_bytes + quad * 16) +
                                  (codes_at(PACKING) + past * bits * panel_word_bytes);
    Piece piece = {};
    piece.number = own;
    piece.lows[0] = words_at<4>(codes + own * low / 4 * panel_word_bytes);
    if (low == 8) piece.lows[low / 8] = words_at<4>(codes + (2 * own + 1) * panel_word_bytes);
    if (high > 0) piece.highs = words_at<4>(codes + (low + own * high / 4) * panel_word_bytes);
    piece.scales = words_at<scale_words>(chunk + quad * 4 * scale_words);
    if (has_biases(PACKING))
      piece.biases = words_at<scale_words>(chunk + biases_at(PACKING) + quad * 4 * scale_words);
    device const uint8_t* bytes =
        chunk + ((step == 16 ? 2 * in_chunk + own / 2 : in_chunk) * panel_rows + quad * 4) +
        past * panel_rows * (step == 16 ? 2 : 1);
    if (step > 0) piece.steps = words_at<1>(bytes + steps_at(PACKING)).at[0];
    if (step == 32 && has_biases(PACKING))
      piece.bias_steps = words_at<1>(bytes + bias_steps_at(PACKING)).at[0];
    return piece;
  }

  // Sixteen threads ask the cache for the COUNT blocks from `first` on, if the panel has them. With
  // wider codes, the loads alone keep the memory busy, and this would slow them.
  template <int COUNT, typename I>
  static void warm_cache(device const uint8_t* panel, uint own, I first, I blocks) {
    constexpr uint bytes = chunk_bytes(PACKING) * block_weights * COUNT / chunk_span(PACKING);
    if (bits <= 4 && first + COUNT <= blocks)
      prefetch(panel + (first / COUNT * I(bytes) + I(own * (bytes / 16))));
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

  // A half times a byte, exactly, in two instructions.
  static float times_byte(float real, uint word, int which) {
    return fma(byte_on_top(word, which), real, real * -8388608.0f);
  }

  float scale(int row) const thread {
    if (step == 0) return real_of(scales, row);
    if (!has_biases(PACKING))
      return real_of(scales, row) * byte_less(steps ^ 0x80808080u, row, 128);
    return times_byte(real_of(scales, row), step == 16 ? steps & 0x0f0f0f0fu : steps, row);
  }

  float bias(int row) const thread {
    if (!has_biases(PACKING)) return -0.0f;
    if (step == 0) return real_of(biases, row);
    return times_byte(real_of(biases, row), step == 16 ? steps >> 4 & 0x0f0f0f0fu : bias_steps,
                      row);
  }

  // The table's bytes for the four low nibbles.
  static uint looked_up(uint nibbles) {
    constexpr int table = code_table(PACKING);
    return permute_bytes(
        permute_bytes(table_word(table, 0), table_word(table, 1), nibbles & 0x7777u),
        permute_bytes(table_word(table, 2), table_word(table, 3), nibbles & 0x7777u),
        0x3210u | (nibbles >> 1 & 0x4444u));
  }

  // A word of four codes, which has that of weight `i` in its byte_of(i).
  uint codes(int row, int i) const thread {
    if (code_table(PACKING) != no_code_table) return looked_up(lows[0].at[row] >> (i % 4 / 2 * 16));
    const uint quarter = 2 * number + uint(i / 4);
    const uint found =
        lows[i / 4 * low / 8].at[row] >> quarter * low % 8 & 0x01010101u * ((1u << low) - 1);
    if (high == 0) return found;
    return found | (highs.at[row] >> quarter * high % 8 & 0x01010101u * ((1u << high) - 1)) << low;
  }
  static int byte_of(int i) {
    return code_table(PACKING) != no_code_table ? i % 2 * 2 + i / 4 : i % 4;
  }

  float level(int row, int i) const thread {
    return byte_less(codes(row, i), byte_of(i), code_zero(PACKING));
  }

  // A row's weights by 16-bit arithmetic, two at a time. Codes are counted from their middle, which
  // halves what the rounding of the scale does to them. Each becomes the low byte of a float whose
  // last place is 1. A bfloat has room for seven bits there, so an eighth goes with the subtrahend.
  template <typename T>
  Eight rounded(int row) const thread {
    constexpr uint middle = has_biases(PACKING) ? 1u << (bits - 1) : code_zero(PACKING);
    constexpr uint top = is_same_v<T, half> ? 0x64 : 0x43;
    constexpr uint one = is_same_v<T, half> ? 0x3c003c00u : 0x3f803f80u;
    constexpr bool is_split = !is_same_v<T, half> && middle == 128;
    const float offset = fma(float(middle), scale(row), bias(row));
    // One conversion serves two values.
    const uint two = has_biases(PACKING) ? pair_of<T>(scale(row), offset)
                                         : pair_of<T>(scale(row & 2), scale(row | 1));
    const uint factor = doubled(two, has_biases(PACKING) ? 0 : row % 2);
    const uint addend = has_biases(PACKING) ? doubled(two, 1) : 0x80008000u;
    Eight pairs;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint both = permute_bytes(codes(row, 2 * i), top,
                                      uint(0x4040 | byte_of(2 * i + 1) << 8 | byte_of(2 * i)));
      const uint less = 0x00010001u * (0x8000u | top << 8 | middle);
      const uint levels = is_split
                              ? fma_pairs<T>(both & 0xff7fff7fu, one, (both & 0x00800080u) ^ less)
                              : fma_pairs<T>(both, one, less);
      pairs.at[i] = fma_pairs<T>(levels, factor, addend);
    }
    return pairs;
  }

  // Adds the products of all four rows with the columns that the quads hold.
  template <typename T, int GROUPS>
  void multiply(thread float (&sums)[GROUPS][2][2][2], thread const Eight (&columns)[GROUPS],
                uint lane) const thread {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const Eight rows[2] = {rounded<T>(2 * i), rounded<T>(2 * i + 1)};
#pragma unroll
      for (int group = 0; group < GROUPS; ++group)
        add_quad_products<T>(sums[group][i], rows, columns[group], lane);
    }
  }

  float weight(int row, int i) const thread {
    return has_biases(PACKING) ? fma(level(row, i), scale(row), bias(row))
                               : level(row, i) * scale(row);
  }
};
