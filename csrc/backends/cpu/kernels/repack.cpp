// From the formats of GGUF and MLX to the layout of args/quantized.h. Each has a decoder here, and
// no other kernel knows it.
#include "backends/cpu/kernels/unpack.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// One chunk of one row.
struct PlainChunk {
  std::array<uint8_t, 256> codes;
  std::array<uint8_t, 16> steps;
  std::array<uint8_t, 8> bias_steps;
  const uint8_t* scale;
  const uint8_t* bias;
  std::array<uint8_t, 2> negated;

  // A K format subtracts its second term.
  void take_minimum(const uint8_t* half) {
    negated = {half[0], static_cast<uint8_t>(half[1] ^ 0x80)};
    bias = negated.data();
  }

  // Adds, `shift` bits up, fields of BITS. Each RUN bytes give their lowest fields first, then the
  // next.
  template <int BITS, int RUN>
  static void add_fields(uint8_t* values, int count, const uint8_t* bytes, int shift = 0) {
    for (int first = 0; first < count; first += RUN) {
      const int field = first / RUN * BITS;
      const uint8_t* source = bytes + int64_t{field / 8} * RUN;
      TINSMITH_INDEPENDENT
      for (int i = 0; i < RUN; ++i)
        values[first + i] |=
            static_cast<uint8_t>((source[i] >> field % 8 & ((1 << BITS) - 1)) << shift);
    }
  }

  void take_six_bit_steps(const uint8_t* bytes) {
    for (size_t i = 0; i < 4; ++i) {
      steps[i] = bytes[i] & 63;
      bias_steps[i] = bytes[4 + i] & 63;
      steps[4 + i] = static_cast<uint8_t>((bytes[8 + i] & 15) | bytes[i] >> 6 << 4);
      bias_steps[4 + i] = static_cast<uint8_t>(bytes[8 + i] >> 4 | bytes[4 + i] >> 6 << 4);
    }
  }

  void centre_steps() {
    for (uint8_t& step : steps) step -= 32;
  }

  void decode_small(BlockFormat format, const uint8_t* bytes) {
    using enum BlockFormat;
    scale = bytes;
    bias = bytes + 2;
    bytes += format == mxfp4 ? 1 : format == q4_1 || format == q5_1 ? 4 : 2;
    if (format == q8_0) {
      for (size_t i = 0; i < block_weights; ++i) codes[i] = bytes[i] ^ 0x80;
    } else if (format == q5_0 || format == q5_1) {
      add_fields<1, 1>(codes.data(), 32, bytes, 4);
      add_fields<4, 16>(codes.data(), 32, bytes + 4);
    } else {
      add_fields<4, 16>(codes.data(), 32, bytes);
    }
  }

  void decode(BlockFormat format, const uint8_t* bytes) {
    switch (format) {
      case BlockFormat::q2_k:
        std::copy_n(bytes, 16, steps.data());
        add_fields<2, 32>(codes.data(), 256, bytes + 16);
        scale = bytes + 80;
        return take_minimum(bytes + 82);
      case BlockFormat::q3_k:
        add_fields<1, 32>(codes.data(), 256, bytes, 2);
        add_fields<2, 32>(codes.data(), 256, bytes + 32);
        add_fields<4, 8>(steps.data(), 16, bytes + 96);
        add_fields<2, 4>(steps.data(), 16, bytes + 104, 4);
        scale = bytes + 108;
        return centre_steps();
      case BlockFormat::q5_k: add_fields<1, 32>(codes.data(), 256, bytes + 16, 4); [[fallthrough]];
      case BlockFormat::q4_k:
        add_fields<4, 32>(codes.data(), 256, bytes + (format == BlockFormat::q5_k ? 48 : 16));
        take_six_bit_steps(bytes + 4);
        scale = bytes;
        return take_minimum(bytes + 2);
      case BlockFormat::q6_k:
        add_fields<4, 64>(codes.data(), 256, bytes);
        add_fields<2, 32>(codes.data(), 256, bytes + 128, 4);
        std::copy_n(bytes + 192, 16, steps.data());
        scale = bytes + 208;
        return;
      case BlockFormat::iq4_xs:
        add_fields<2, 1>(steps.data(), 8, bytes + 2, 4);
        add_fields<4, 1>(steps.data(), 8, bytes + 4);
        add_fields<4, 16>(codes.data(), 256, bytes + 8);
        scale = bytes;
        return centre_steps();
      default: decode_small(format, bytes);
    }
  }

  // MLX's codes follow one another from the lowest bit up, so eight fill whole bytes.
  void decode_affine(const uint8_t* bytes, int bits, int count) {
    for (int first = 0; first < count; first += 8, bytes += bits) {
      uint64_t eight = 0;
      for (int i = 0; i < bits; ++i) eight |= uint64_t{bytes[i]} << 8 * i;
      for (int i = 0; i < 8; ++i)
        codes.data()[first + i] = static_cast<uint8_t>(eight >> i * bits & ((1U << bits) - 1));
    }
  }

  void write(std::byte* chunk, int64_t row, int32_t packing) const {
    const int64_t size = biases_at(packing) / panel_rows;
    const auto put = [&](int64_t at, const uint8_t* values, int64_t count, int64_t stride) {
      for (int64_t i = 0; i < count; ++i) chunk[at + i * stride] = std::byte{values[i]};
    };
    put(row * size, scale, size, 1);
    if (has_biases(packing)) put(biases_at(packing) + row * size, bias, size, 1);
    put(steps_at(packing) + row, steps.data(),
        (bias_steps_at(packing) - steps_at(packing)) / panel_rows, panel_rows);
    put(bias_steps_at(packing) + row, bias_steps.data(),
        (codes_at(packing) - bias_steps_at(packing)) / panel_rows, panel_rows);
    const int bits = code_bits(packing);
    const int low = low_bits(bits);
    std::byte* target = chunk + codes_at(packing) + 4 * row;
    for (int first = 0; first < chunk_span(packing); first += block_weights) {
      const auto quarters = load_bits<std::array<uint32_t, 8>>(codes.data() + first);
      const auto put_plane = [&](int width, int shift) {
        for (size_t quarter = 0; width > 0 && quarter < quarters.size();
             target += panel_word_bytes) {
          uint32_t word = 0;
          for (int bit = 0; bit < 8; bit += width)
            word |= (quarters[quarter++] >> shift & 0x01010101U * ((1U << width) - 1)) << bit;
          store_bits(target, word);
        }
      };
      put_plane(low, 0);
      put_plane(bits - low, low);
    }
  }
};

}  // namespace

void pack_weights(Bindings bindings) {
  const PackArgs args = bindings.back().as<PackArgs>();
  const int32_t packing = args.packing;
  const int64_t in_matrix = ceil_div(args.rows, panel_rows);
  const int64_t panel_bytes = args.chunks * chunk_bytes(packing);
  const int64_t scale_bytes = biases_at(packing) / panel_rows;
  const auto given = [&](size_t i) {
    return static_cast<const uint8_t*>(bindings[i].host_address());
  };
  parallel_for(args.matrices * in_matrix, panel_bytes, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      std::byte* panel = line_of(bindings[0], 1).data + task * panel_bytes;
      const int64_t top = task % in_matrix * panel_rows;
      const int64_t rows = std::min<int64_t>(panel_rows, args.rows - top);
      if (rows < panel_rows) std::fill_n(panel, panel_bytes, std::byte{0});
      for (int64_t chunk = 0; chunk < args.chunks; ++chunk) {
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t number = (task / in_matrix * args.rows + top + row) * args.chunks + chunk;
          PlainChunk plain;
          plain.steps = {};
          std::fill_n(plain.codes.data(), chunk_span(packing), 0);
          if (args.format == BlockFormat::affine) {
            plain.decode_affine(given(1) + number * args.given_bytes, code_bits(packing),
                                chunk_span(packing));
            plain.scale = given(2) + number * scale_bytes;
            plain.bias = given(3) + number * scale_bytes;
          } else {
            plain.decode(args.format, given(1) + number * args.given_bytes);
          }
          plain.write(panel + chunk * chunk_bytes(packing), row, packing);
        }
      }
    }
  });
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
