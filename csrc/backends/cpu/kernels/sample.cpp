// Draws tokens by the rules of sample.metal.
#include "args/sample.h"

#include <numeric>
#include <vector>

#include "backends/cpu/kernels/random_words.h"
#include "backends/cpu/kernels/reducers.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

struct Token {
  int64_t index;
  uint32_t key;
  uint32_t mass;
};

// Keeps the likeliest tokens: `wanted` of them, or by mass that share of it.
void keep_likeliest(std::vector<Token>& tokens, float wanted, bool by_mass) {
  uint32_t prefix = 0;
  uint32_t known = 0;
  uint64_t needed = 0;
  for (int shift = 32 - sample_digit_bits; known != ~0U;
       shift = std::max(shift - sample_digit_bits, 0)) {
    std::array<uint64_t, sample_digits> tallies{};
    for (const Token& token : tokens) {
      if ((token.key & known) == prefix)
        tallies[(token.key & ~known) >> shift] += by_mass ? token.mass : 1;
    }
    if (known == 0) {
      const uint64_t total = std::accumulate(tallies.begin(), tallies.end(), uint64_t{0});
      needed = least_kept(by_mass ? wanted * static_cast<float>(total) : wanted, total);
    }
    uint32_t digit = sample_digits - 1;
    for (; tallies[digit] < needed; --digit) needed -= tallies[digit];
    prefix |= digit << shift;
    known = ~0U << shift;
  }
  std::erase_if(tokens, [prefix](const Token& token) { return token.key < prefix; });
}

int64_t draw_token(Bindings bindings, int64_t row, std::vector<float>& logits,
                   std::vector<Token>& tokens) {
  const auto& args = bindings.back().as<SampleArgs>();
  const auto setting = [&](size_t which) {
    const Setting& own = args.settings[which];
    return own.is_tensor != 0
               ? static_cast<const float*>(
                     bindings[3 + which].host_address())[own.origin + row * own.stride]
               : own.value;
  };
  read_into(logits.data(), line_of(bindings[1], 1).from(row * args.length), args.length);
  using Best = ArgMax<float>;
  Best::State best = Best::identity();
  for (int64_t first = 0; first < args.length; first += block_length)
    best = Best::merge(best, Best::of_run(logits.data() + first,
                                          std::min(block_length, args.length - first), first, 1));
  const float temperature = setting(setting_temperature);
  if (!(temperature > 0) || !std::isfinite(best.value)) return best.position;

  const float rate = mass_rate(temperature) * 0.693147181F;
  size_t count = 0;
  tokens.resize(static_cast<size_t>(args.length));
  for (int64_t first = 0; first < args.length; first += lanes) {
    const Floats values = load(logits.data() + first);
    const Floats masses = exp_nonpositive((values - best.value) * rate) * full_mass() + 0.5F;
    for (int lane = 0; lane < std::min(lanes, args.length - first); ++lane) {
      tokens[count] = {first + lane, logit_key(as<uint32_t>(values[lane])),
                       static_cast<uint32_t>(masses[lane])};
      count += tokens[count].mass != 0 ? 1 : 0;
    }
  }
  tokens.resize(count);
  if (const float top_k = setting(setting_top_k); top_k >= 1) keep_likeliest(tokens, top_k, false);
  if (const float top_p = setting(setting_top_p); top_p < 1) keep_likeliest(tokens, top_p, true);
  const auto least =
      static_cast<uint32_t>(std::fmin(std::fmax(setting(setting_min_p), 0.0F), 1.0F) * full_mass());
  std::erase_if(tokens, [least](const Token& token) { return token.mass < least; });

  uint64_t total = 0;
  for (const Token& token : tokens) total += token.mass;
  const auto* state = static_cast<const uint64_t*>(bindings[2].host_address());
  const RandomBlock block = philox(state[0], state[1], static_cast<uint64_t>(row));
  uint64_t target = high_half(uint64_t{block.words[1]} << 32 | block.words[0], total);
  const Token* drawn = tokens.data();
  for (; target >= drawn->mass; ++drawn) target -= drawn->mass;
  return drawn->index;
}

void sample(Bindings bindings) {
  const auto& args = bindings.back().as<SampleArgs>();
  parallel_for(args.rows, 8 * args.length, [&](int64_t begin, int64_t end) {
    std::vector<float> logits(static_cast<size_t>(round_up(args.length, lanes)));
    std::vector<Token> tokens;
    for (int64_t row = begin; row < end; ++row)
      static_cast<int64_t*>(bindings[0].host_address())[row] =
          draw_token(bindings, row, logits, tokens);
  });
}

}  // namespace

void add_sample_kernels(KernelTable& table) { table[Op::sample] = sample; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
