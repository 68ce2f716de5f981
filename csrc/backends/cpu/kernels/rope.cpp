#include "args/rope.h"

#include "backends/cpu/kernels/families.h"
#include "backends/cpu/kernels/indices.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

constexpr int64_t block_pairs = block_length / 2;

struct Angles {
  const float* cos;
  const float* sin;
  int64_t pairs;
};

// Pair i is (firsts[STEP * i], seconds[STEP * i]).
template <int STEP>
void turn(float* out_firsts, float* out_seconds, const float* firsts, const float* seconds,
          Angles angles) {
  TINSMITH_INDEPENDENT
  for (int64_t i = 0; i < angles.pairs; ++i) {
    const float a = firsts[STEP * i];
    const float b = seconds[STEP * i];
    const float cos = angles.cos[i];
    const float sin = angles.sin[i];
    out_firsts[STEP * i] = a * cos - b * sin;
    out_seconds[STEP * i] = a * sin + b * cos;
  }
}

// The lines lead from pair to pair.
void turn_head(const RopeArgs& args, const Line& out, const Line& x, const Angles& angles) {
  std::array<float, block_length> scratch;
  const RopeStrides partner = args.partner_strides;
  if (x.stride == 2 * partner.x && out.stride == 2 * partner.out) {
    const Line target = {out.data, partner.out, out.dtype};
    const float* values = read_line({x.data, partner.x, x.dtype}, 2 * angles.pairs, scratch.data());
    float* results = workplace(target, scratch.data());
    turn<2>(results, results + 1, values, values + 1, angles);
    return write_line(results, target, 2 * angles.pairs);
  }
  const float* firsts = read_line(x, angles.pairs, scratch.data());
  const float* seconds = read_line(x.moved(partner.x), angles.pairs, scratch.data() + block_pairs);
  float* out_firsts = workplace(out, scratch.data());
  float* out_seconds = workplace(out.moved(partner.out), scratch.data() + block_pairs);
  turn<1>(out_firsts, out_seconds, firsts, seconds, angles);
  write_line(out_firsts, out, angles.pairs);
  write_line(out_seconds, out.moved(partner.out), angles.pairs);
}

void rope(Bindings bindings) {
  const auto& args = bindings.back().as<RopeArgs>();
  const auto turn_heads = [&](const Offsets<rope_operands>& at, int64_t) {
    const bool has_positions = args.position_type.bytes != 0;
    const int64_t row = has_positions
                            ? clamp_index(load_index(bindings[rope_positions], at[rope_positions]),
                                          args.table_rows - 1)
                            : 0;
    const Line cos = line_of(bindings[rope_cos], args.cos_strides.pair)
                         .moved(at[rope_cos] + row * args.cos_strides.row);
    const Line sin = line_of(bindings[rope_sin], args.sin_strides.pair)
                         .moved(at[rope_sin] + row * args.sin_strides.row);
    const Line out = line_of(bindings[rope_out], args.pair_strides.out).moved(at[rope_out]);
    const Line x = line_of(bindings[rope_x], args.pair_strides.x).moved(at[rope_x]);
    const int64_t heads = std::min<int64_t>(rope_heads_per_thread, args.heads - at[rope_head]);
    std::array<float, block_length> tables;
    for (int64_t first = 0; first < args.pairs; first += block_pairs) {
      const int64_t pairs = std::min(block_pairs, args.pairs - first);
      const Angles angles = {read_line(cos.from(first), pairs, tables.data()),
                             read_line(sin.from(first), pairs, tables.data() + block_pairs), pairs};
      for (int64_t head = 0; head < heads; ++head) {
        turn_head(args, out.moved(head * args.head_strides.out).from(first),
                  x.moved(head * args.head_strides.x).from(first), angles);
      }
    }
  };
  parallel_for(
      args.walk.count, 2 * args.pairs * rope_heads_per_thread,
      [&](int64_t begin, int64_t end) { for_each_run(args.walk, begin, end, 1, turn_heads); });
}

}  // namespace

void add_rope_kernels(KernelTable& table) { table[Op::rope] = rope; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
