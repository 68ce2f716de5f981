#include "args/generate.h"

#include "backends/cpu/kernels/map.h"
#include "backends/cpu/kernels/random_words.h"
#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Some of a result's elements, from the start of a block on.
class Generator {
 public:
  explicit Generator(Bindings bindings)
      : args_(bindings.back().as<GenerateArgs>()),
        state_(static_cast<const uint64_t*>(bindings[1].host_address())),
        out_(line_of(bindings[0], 1)),
        per_block_(elements_of_block(args_.kind, size_of(out_.dtype))) {}

  [[nodiscard]] int64_t most() const { return most_blocks * per_block_; }

  void make(int64_t first, int64_t count) {
    if (args_.kind != makes_range)
      draw(static_cast<uint64_t>(first / per_block_), ceil_div(count, per_block_));
    const Line target = out_.from(first);
    if (args_.kind == makes_uniform || args_.kind == makes_normal) {
      args_.kind == makes_uniform ? make_uniform(count) : make_normal(count);
      return write_from(reals_.data(), target, count);
    }
    make_integers(first, count);
    std::array<uint64_t, block_length> cast;
    const std::array lines = {contiguous_line(cast.data(), compute_dtype(out_.dtype)),
                              contiguous_line(integers_.data(), DType::int64)};
    cast_loop(out_.dtype, DType::int64)(lines.data(), count);
    write_from(cast.data(), target, count);
  }

 private:
  static constexpr int64_t most_blocks = block_length / 8;

  // A word's place comes first, so that this loop and the next are vectorised.
  [[gnu::flatten]] void draw(uint64_t first, int64_t blocks) {
    const uint64_t key = state_[0];
    const uint64_t number = state_[1];
    for (size_t i = 0; i < static_cast<size_t>(round_up(blocks, lanes)); ++i) {
      const RandomBlock block = philox(key, number, first + i);
      for (size_t word = 0; word < 4; ++word) words_[word][i] = block.words[word];
    }
  }

  // Calls make(first block, word), which gives a vector of each of the COUNT elements of a block.
  template <size_t COUNT, typename Make>
  void make_reals(int64_t count, const Make& make) {
    for (size_t first = 0; first * COUNT < static_cast<size_t>(count); first += lanes) {
      const auto values = as<std::array<std::array<float, lanes>, COUNT>>(
          make([&](size_t word) { return load_bits<Words>(&words_[word][first]); }));
      for (size_t lane = 0; lane < lanes; ++lane) {
        for (size_t i = 0; i < COUNT; ++i) reals_[(first + lane) * COUNT + i] = values[i][lane];
      }
    }
  }

  static Floats real_of(Ints whole) { return __builtin_convertvector(whole, Floats); }

  void make_uniform(int64_t count) {
    const auto of = [args = args_](Words bits) {
      return uniform_of(real_of(as<Ints>(bits)) * 0x1p-24F, args.offset, args.scale, args.lowest,
                        args.highest);
    };
    if (per_block_ == 4) {
      return make_reals<4>(count, [&](const auto& word) {
        return std::array{of(word(0) >> 8), of(word(1) >> 8), of(word(2) >> 8), of(word(3) >> 8)};
      });
    }
    make_reals<8>(count, [&](const auto& word) {
      std::array<Floats, 8> values;
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = of((word(i / 2) >> (i % 2 * 16) & 0xffff) << 8);
      return values;
    });
  }

  void make_normal(int64_t count) {
    make_reals<4>(count, [args = args_](const auto& word) {
      std::array<Floats, 4> values;
      for (size_t i = 0; i < values.size(); i += 2) {
        const NormalPair pair = normal_pair((real_of(as<Ints>(word(i) >> 1)) + 0.5F) * 0x1p-31F,
                                            real_of(as<Ints>(word(i + 1)) >> 8) * 0x1p-24F);
        values[i] = args.offset + args.scale * pair.first;
        values[i + 1] = args.offset + args.scale * pair.second;
      }
      return values;
    });
  }

  void make_integers(int64_t first, int64_t count) {
    const uint64_t start = args_.start;
    const uint64_t step = args_.step;
    const auto size = static_cast<size_t>(count);
    const auto half = [&](size_t block, size_t which) {
      return uint64_t{words_[2 * which + 1][block]} << 32 | words_[2 * which][block];
    };
    if (args_.kind == makes_range) {
      for (size_t i = 0; i < size; ++i)
        integers_[i] = start + step * (static_cast<uint64_t>(first) + i);
    } else if (args_.kind == makes_integers) {
      for (size_t i = 0; i < size; ++i)
        integers_[i] = start + integer_up_to(step, half(i / 2, i % 2), 0);
    } else {
      for (size_t i = 0; i < size; ++i)
        integers_[i] = start + integer_up_to(step, half(i, 0), half(i, 1));
    }
  }

  GenerateArgs args_;
  const uint64_t* state_;
  Line out_;
  int64_t per_block_;
  std::array<std::array<uint32_t, most_blocks>, 4> words_;
  std::array<float, block_length> reals_;
  std::array<uint64_t, block_length> integers_;
};

void generate(Bindings bindings) {
  const int64_t count = bindings.back().as<GenerateArgs>().count;
  const int64_t most = Generator(bindings).most();
  parallel_for(ceil_div(count, most), 2 * most, [&](int64_t begin, int64_t end) {
    Generator generator(bindings);
    for (int64_t first = begin * most; first < std::min(end * most, count); first += most)
      generator.make(first, std::min(most, count - first));
  });
}

}  // namespace

void add_generate_kernels(KernelTable& table) { table[Op::fill_range] = generate; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
