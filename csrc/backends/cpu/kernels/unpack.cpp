#include "backends/cpu/kernels/unpack.h"

#include "backends/cpu/kernels/byte_dots.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// A core's own prefetcher stops at each page's end, and while a slab is multiplied.
constexpr uintptr_t prefetch_distance = 2048;

template <int BITS>
[[gnu::always_inline]] inline void unpack_block(Words* codes, const std::byte* block) {
  constexpr int low = low_bits(BITS);
  constexpr int high = BITS - low;
  const auto plane = [&](int first, int bits, int quarter) {
    const auto word =
        load_bits<Words>(block + int64_t{first + quarter * bits / 8} * panel_word_bytes);
    return word >> quarter * bits % 8 & 0x01010101U * ((1U << bits) - 1);
  };
#pragma GCC unroll 8
  for (int word = 0; word < BITS; ++word) {
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(block) + prefetch_distance +
                            static_cast<uintptr_t>(word * panel_word_bytes);
    __builtin_prefetch(reinterpret_cast<const void*>(ahead));  // NOLINT(performance-no-int-to-ptr)
  }
#pragma GCC unroll 8
  for (int quarter = 0; quarter < 8; ++quarter) {
    codes[quarter] = plane(0, low, quarter);
    if constexpr (high > 0) codes[quarter] |= plane(low, high, quarter) << low;
  }
}

template <typename Byte>
Ints load_bytes(const std::byte* source) {
  Ints values = {};
  // NOLINTNEXTLINE(bugprone-signed-char-misuse)
  for (int lane = 0; lane < lanes; ++lane) values[lane] = static_cast<Byte>(source[lane]);
  return values;
}

Floats real_of(Ints values) { return __builtin_convertvector(values, Floats); }

[[gnu::always_inline]] inline Floats load_scales(int type, const std::byte* source, int64_t row) {
  if (type == scale_half) return load(reinterpret_cast<const Half*>(source) + row);
  if (type == scale_bfloat) return load(reinterpret_cast<const BFloat*>(source) + row);
  if (type == scale_float) return load(reinterpret_cast<const float*>(source) + row);
  const Ints exponents = load_bytes<uint8_t>(source + row);
  return as<Floats>(exponents < 2 ? (exponents + 1) << 21 : (exponents - 1) << 23);
}

template <int BITS>
void read_chunks(Unpacked& made, int32_t packing, const std::byte* chunk, int64_t row,
                 int64_t depth) {
  const int64_t span = chunk_span(packing);
  const int64_t bytes = chunk_bytes(packing);
  const int step = scale_step(packing);
  const bool has_bias = has_biases(packing);
  const int64_t first_codes = codes_at(packing) + 4 * row;
  Words* codes = made.codes.data();
  Floats* scales = made.scales.data();
  Floats* biases = made.biases.data();
  for (int64_t done = 0; done < depth; done += span, chunk += bytes) {
    const Floats scale = load_scales(scale_type(packing), chunk, row);
    const Floats bias =
        has_bias ? load_scales(scale_type(packing), chunk + biases_at(packing), row) : splat(-0.0F);
    for (int64_t block = 0; block < span / block_weights; ++block, codes += 8) {
      unpack_block<BITS>(codes, chunk + first_codes + block * BITS * panel_word_bytes);
      if (step != 0) continue;
      *scales++ = scale;
      *biases++ = bias;
    }
    for (int64_t group = 0; step != 0 && group < (step == 16 ? 16 : 8); ++group) {
      const std::byte* own = chunk + group * panel_rows + row;
      const Ints steps = load_bytes<int8_t>(own + steps_at(packing));
      *scales++ = scale * real_of(has_bias && step == 16 ? steps & 15 : steps);
      *biases++ =
          !has_bias ? bias
                    : bias * real_of(step == 16 ? steps >> 4 & 15
                                                : load_bytes<int8_t>(own + bias_steps_at(packing)));
    }
  }
}

}  // namespace

void Unpacked::read(int32_t packing, const std::byte* panel, int64_t row, int64_t k,
                    int64_t depth) {
  using Reader = void (*)(Unpacked&, int32_t, const std::byte*, int64_t, int64_t);
  static constexpr std::array<Reader, 9> readers = {nullptr,        nullptr,        read_chunks<2>,
                                                    read_chunks<3>, read_chunks<4>, read_chunks<5>,
                                                    read_chunks<6>, nullptr,        read_chunks<8>};
  const int64_t chunk = k >> std::countr_zero(static_cast<uint32_t>(chunk_span(packing)));
  readers[static_cast<size_t>(code_bits(packing))](
      *this, packing, panel + chunk * chunk_bytes(packing), row, depth);
  if (code_table(packing) == no_code_table) return;
  Words table;
  for (int lane = 0; lane < lanes; ++lane) table[lane] = table_word(code_table(packing), lane % 4);
  for (Words& word : std::span(codes).first(static_cast<size_t>(depth / 4)))
    word = looked_up(word, table);
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
