// Products with quantised weights. A vector holds neighbouring columns, so no sum crosses lanes,
// and a row's result does not depend on how many rows there are.
#include "backends/cpu/kernels/byte_dots.h"
#include "backends/cpu/kernels/indices.h"
#include "backends/cpu/kernels/product_block.h"
#include "backends/cpu/kernels/products.h"
#include "backends/cpu/kernels/unpack.h"
#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// The weights of a panel's width of columns.
using Slab = std::array<Unpacked, 2>;

// Rows of 16-bit floats, rounded to blocks of 32 bytes.
class RoundedRows {
 public:
  // For the weights that share a scale.
  struct Group {
    float scale;
    float sum;  // of the values that the bytes stand for
  };

  struct View {
    const int32_t* words;
    const Group* groups;
    int64_t word_pitch;
    int64_t group_pitch;

    [[nodiscard]] View from(int64_t row) const {
      return {words + row * word_pitch, groups + row * group_pitch, word_pitch, group_pitch};
    }
  };

  explicit RoundedRows(Bindings bindings)
      : args_(bindings.back().as<MatmulArgs>()), size_(group_size_of(args_.packing)) {
    const int64_t rows = args_.batch.count * args_.m;
    words_.reset(new int32_t[static_cast<size_t>(rows * args_.k / 4)]);
    groups_.reset(new Group[static_cast<size_t>(rows * args_.k / size_)]);
    parallel_for(rows, 2 * args_.k, [&](int64_t begin, int64_t end) {
      std::array<float, block_length> values;
      for (int64_t row = begin; row < end; ++row) {
        const Line line = line_of(bindings[matrix_a], 1)
                              .moved(locate(args_.batch, row / args_.m)[matrix_a] +
                                     row % args_.m * args_.strides[matrix_a].row);
        for (int64_t k = 0; k < args_.k; k += block_length) {
          const int64_t count = std::min(block_length, args_.k - k);
          read_into(values.data(), line.from(k), count);
          for (int64_t i = 0; i < count; i += block_weights)
            round_block(values.data() + i, row * args_.k + k + i);
        }
      }
    });
  }

  [[nodiscard]] View at(int64_t row, int64_t k) const {
    return View{words_.get() + k / 4, groups_.get() + k / size_, args_.k / 4, args_.k / size_}.from(
        row);
  }

 private:
  // Anything that is not finite makes the scale NaN.
  void round_block(const float* values, int64_t place) {
    using Bytes = int8_t __attribute__((vector_size(lanes)));
    Floats largest = {};
    for (int64_t i = 0; i < block_weights; i += lanes)
      largest = maximum(largest, fabs(load(values + i)));
    largest = merge_lanes(largest, maximum);
    const Floats scale = largest * (1.0F / 127) + largest * 0.0F;
    const Floats inverse = scale > 1e-37F ? 1.0F / scale : Floats{};
    std::array<Floats, 2> sums{};
    for (int64_t i = 0; i < block_weights; i += lanes) {
      const Floats levels = scale == scale ? rint(load(values + i) * inverse) : Floats{};
      sums[static_cast<size_t>(i >= size_)] += levels;
      store_bits(reinterpret_cast<std::byte*>(words_.get()) + place + i,
                 __builtin_convertvector(__builtin_convertvector(levels, Ints), Bytes));
    }
    Group* group = groups_.get() + (size_ == 16 ? place / 16 : place / 32);
    group[0] = {scale[0], scale[0] * merge_lanes(sums[0], plus)[0]};
    if (size_ == 16) group[1] = {scale[0], scale[0] * merge_lanes(sums[1], plus)[0]};
  }

  const MatmulArgs& args_;
  int64_t size_;
  std::unique_ptr<int32_t[]> words_;
  std::unique_ptr<Group[]> groups_;
};

// Each row has a float and an integer sum for each of the two vectors.
template <int ROWS, int WORDS, bool WIDE>
void add_rounded(float* sums, int64_t pitch, const Slab& slab, RoundedRows::View x, int64_t rows,
                 size_t groups) {
  for (; rows >= ROWS; rows -= ROWS, sums += ROWS * pitch, x = x.from(ROWS)) {
    Floats totals[2 * ROWS];
#pragma GCC unroll 12
    for (int i = 0; i < 2 * ROWS; ++i) totals[i] = load(sums + i / 2 * pitch + i % 2 * lanes);
    for (size_t group = 0; group < groups; ++group) {
      Ints dots[2 * ROWS] = {};
#pragma GCC unroll 8
      for (size_t word = group * WORDS; word < (group + 1) * WORDS; ++word) {
        const Words first = slab[0].codes[word];
        const Words second = slab[1].codes[word];
#pragma GCC unroll 6
        for (int row = 0; row < ROWS; ++row) {
          const int32_t factors = x.from(row).words[word];
          dots[2 * row] = add_byte_dots<WIDE>(dots[2 * row], first, factors);
          dots[2 * row + 1] = add_byte_dots<WIDE>(dots[2 * row + 1], second, factors);
        }
      }
#pragma GCC unroll 12
      for (size_t i = 0; i < 2 * size_t{ROWS}; ++i) {
        const auto [scale, sum] = x.from(static_cast<int64_t>(i / 2)).groups[group];
        const Unpacked& own = slab[i % 2];
        totals[i] = in_register(totals[i] + __builtin_convertvector(dots[i], Floats) *
                                                in_register(own.scales[group] * scale)) +
                    own.biases[group] * sum;
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < 2 * ROWS; ++i) store(sums + i / 2 * pitch + i % 2 * lanes, totals[i]);
  }
  if constexpr (ROWS > 1) add_rounded<ROWS / 2, WORDS, WIDE>(sums, pitch, slab, x, rows, groups);
}

void add_by_bytes(float* sums, int64_t pitch, Slab& slab, int32_t packing, RoundedRows::View x,
                  int64_t rows, int64_t depth) {
  constexpr int most_rows = register_rows / 2;
  const bool is_wide =
      !dots_unsigned_codes && (code_bits(packing) == 8 || code_table(packing) == iq4_table);
  const auto groups = static_cast<size_t>(group_size_of(packing) == 16 ? depth / 16 : depth / 32);
  const auto zero = static_cast<float>(code_zero(packing) - (is_wide ? 128 : 0));
  for (Unpacked& each : slab) {
    for (size_t i = 0; zero != 0 && i < groups; ++i) each.biases[i] -= zero * each.scales[i];
    for (size_t i = 0; is_wide && i < 8 * groups; ++i) each.codes[i] ^= 0x80808080;
  }
  if (group_size_of(packing) == 16)
    return add_rounded<most_rows, 4, false>(sums, pitch, slab, x, rows, groups);
  if (is_wide)
    return add_rounded<most_rows, 8, !dots_unsigned_codes>(sums, pitch, slab, x, rows, groups);
  add_rounded<most_rows, 8, false>(sums, pitch, slab, x, rows, groups);
}

void add_by_floats(float* sums, int64_t pitch, const Slab& slab, int32_t packing, FloatMatrix x,
                   int64_t rows, int64_t depth) {
  alignas(cache_line) std::array<float, unpacked_depth * panel_width> weights;
  for (size_t side = 0; side < slab.size(); ++side) {
    for (size_t k = 0; k < static_cast<size_t>(depth); k += 4) {
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i)
        store(&weights[(k + i) * panel_width + side * lanes],
              slab[side].weights(packing, k / 4 * 4 + i));
    }
  }
  multiply_panel(sums, pitch, x, weights.data(), panel_width, rows, depth);
}

void multiply_block(const ProductBlock& block, const MatmulArgs& args, const RoundedRows* rounded) {
  const int64_t pitch = round_up(block.columns, panel_width) + lanes;
  auto* const sums = scratch_for<float>(block.rows * pitch);
  std::fill_n(sums, block.rows * pitch, 0.0F);
  const std::byte* panels = block.panels();
  Slab slab;
  for (int64_t left = 0; left < block.columns; left += panel_width) {
    for (int64_t k = 0; k < block.depth; k += unpacked_depth) {
      const int64_t depth = std::min(unpacked_depth, block.depth - k);
      for (size_t side = 0; side < slab.size(); ++side) {
        const int64_t column = side == 1 && left + lanes < block.columns ? left + lanes : left;
        slab[side].read(args.packing, panels + column / panel_rows * args.panel_bytes,
                        column % panel_rows, k, depth);
      }
      if (rounded != nullptr) {
        add_by_bytes(sums + left, pitch, slab, args.packing, rounded->at(block.first_row, k),
                     block.rows, depth);
      } else {
        const FloatMatrix x = {reinterpret_cast<const float*>(block.a_row(0, k).data),
                               block.row_stride(matrix_a), 1};
        add_by_floats(sums + left, pitch, slab, args.packing, x, block.rows, depth);
      }
    }
  }
  block.write_rows(sums, pitch);
}

void multiply_quantized(Bindings bindings) {
  constexpr int64_t most_rows = 192;
  const auto& args = bindings.back().as<MatmulArgs>();
  std::optional<RoundedRows> rounded;
  if (bindings[matrix_a].dtype != DType::float32) rounded.emplace(bindings);
  const int64_t height = round_up(ceil_div(args.m, ceil_div(args.m, most_rows)), register_rows);
  for_each_block(bindings, height, width_for(args, height, args.m > 1 ? 256 : 1024),
                 [&](const ProductBlock& block) {
                   multiply_block(block, args, rounded ? &*rounded : nullptr);
                 });
}

void dequantize_rows(Bindings bindings) {
  const auto& args = bindings.back().as<DequantizeArgs>();
  const int64_t rows = args.rows.value;
  const int64_t length = args.pieces.value * 8;
  const bool has_indices = args.index_type.bytes != 0;
  // Without indices, a task takes a vector of rows.
  const int64_t in_matrix = ceil_div(rows, lanes);
  parallel_for(has_indices ? args.count : args.count / rows * in_matrix, lanes * length,
               [&](int64_t begin, int64_t end) {
                 Unpacked unpacked;
                 std::array<Floats, unpacked_depth> values;
                 for (int64_t task = begin; task < end; ++task) {
                   const int64_t index =
                       has_indices ? load_index(bindings[2], task) : task % in_matrix * lanes;
                   const int64_t row = clamp_index(index < 0 ? index + rows : index, rows - 1);
                   const int64_t matrix = has_indices ? 0 : task / in_matrix;
                   const std::byte* panel =
                       line_of(bindings[1], 1).data +
                       (matrix * ceil_div(rows, panel_rows) + row / panel_rows) * args.panel_bytes;
                   const Line out = line_of(bindings[0], length)
                                        .moved((has_indices ? task : matrix * rows + row) * length);
                   for (int64_t k = 0; k < length; k += unpacked_depth) {
                     const int64_t depth = std::min(unpacked_depth, length - k);
                     unpacked.read(args.packing, panel, row % panel_rows / lanes * lanes, k, depth);
                     for (size_t i = 0; i < static_cast<size_t>(depth); ++i)
                       values[i] = unpacked.weights(args.packing, i);
                     write_matrix(reinterpret_cast<const float*>(values.data()) + row % lanes,
                                  lanes, out.moved(k), 1, depth,
                                  has_indices ? 1 : std::min(lanes, rows - row));
                   }
                 }
               });
}

}  // namespace

void add_quantized_kernels(KernelTable& table) {
  table[Op::pack_blocks] = pack_weights;
  table[Op::dequantize] = dequantize_rows;
  table[Op::quantized_linear] = multiply_quantized;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
