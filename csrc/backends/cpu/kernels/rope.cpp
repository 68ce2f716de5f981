#include "args/rope.h"

#include "backends/cpu/kernels/indices.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

constexpr int64_t block_pairs = block_length / 2;

struct Angles {
  const float* cos;
  const float* sin;
  int64_t pairs;
};

// Pairs that lie side by side. The angles are given twice, the sine negated the first time.
void turn_neighbours(const Line& out, const Line& x, const Angles& doubled) {
  std::array<float, block_length> scratch;
  const int64_t count = 2 * doubled.pairs;
  const auto turn = [](Floats own, Floats cos, Floats sin) {
    return own * cos + swap_lanes<1>(own, std::make_index_sequence<lanes>()) * sin;
  };
  transform_into(out, count, scratch.data(), turn, read_line(x, count, scratch.data()), doubled.cos,
                 doubled.sin);
}

// The lines lead from pair to pair, and `partner` from a pair's first element to its second.
void turn_partners(Line out, const Line& x, RopeStrides partner, const Angles& angles) {
  std::array<float, block_length> scratch;
  const bool streams = std::exchange(out.streams, false) &&
                       angles.pairs * int64_t{sizeof(float)} % cache_line == 0 &&
                       bytes_to_cache_line(out.data) == 0 &&
                       bytes_to_cache_line(out.moved(partner.out).data) == 0;
  const float* firsts = read_line(x, angles.pairs, scratch.data());
  const float* seconds = read_line(x.moved(partner.x), angles.pairs, scratch.data() + block_pairs);
  float* out_firsts = workplace(out, scratch.data());
  float* out_seconds = workplace(out.moved(partner.out), scratch.data() + block_pairs);
  const auto turn = [&](int64_t i, const auto& get, const auto& put) {
    const Floats a = get(firsts + i);
    const Floats b = get(seconds + i);
    const Floats cos = get(angles.cos + i);
    const Floats sin = get(angles.sin + i);
    put(out_firsts + i, a * cos - b * sin);
    put(out_seconds + i, a * sin + b * cos);
  };
  int64_t i = 0;
  for (; i + lanes <= angles.pairs; i += lanes) {
    turn(
        i, [](const float* source) { return load(source); },
        [streams](float* target, Floats y) { streams ? stream(target, y) : store(target, y); });
  }
  if (const int64_t rest = angles.pairs - i; rest > 0) {
    turn(
        i, [rest](const float* source) { return load_some(source, rest); },
        [rest](float* target, Floats y) { store_some(target, rest, y); });
  }
  write_line(out_firsts, out, angles.pairs);
  write_line(out_seconds, out.moved(partner.out), angles.pairs);
}

Angles doubled(const Angles& angles, float* cos, float* sin) {
  TINSMITH_INDEPENDENT
  for (int64_t i = 0; i < angles.pairs; ++i) {
    cos[2 * i] = cos[2 * i + 1] = angles.cos[i];
    sin[2 * i] = -angles.sin[i];
    sin[2 * i + 1] = angles.sin[i];
  }
  return {cos, sin, angles.pairs};
}

void rope(Bindings bindings) {
  const auto& args = bindings.back().as<RopeArgs>();
  const RopeStrides partner = args.partner_strides;
  const bool neighbours =
      args.pair_strides.x == 2 * partner.x && args.pair_strides.out == 2 * partner.out;
  // Neighbours make one line, with two elements to a pair.
  const RopeStrides steps = neighbours ? partner : args.pair_strides;
  const int64_t per_pair = neighbours ? 2 : 1;
  const int64_t cost = 2 * args.pairs * std::min<int64_t>(rope_heads_per_thread, args.heads);
  const Line out = output_line(bindings, steps.out, args.walk.count * cost, per_pair * args.pairs);
  const Line x = line_of(bindings[rope_x], steps.x);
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
    const int64_t heads = std::min<int64_t>(rope_heads_per_thread, args.heads - at[rope_head]);
    std::array<std::array<float, block_length>, 3> tables;
    for (int64_t first = 0; first < args.pairs; first += block_pairs) {
      const int64_t pairs = std::min(block_pairs, args.pairs - first);
      Angles angles = {read_line(cos.from(first), pairs, tables[0].data()),
                       read_line(sin.from(first), pairs, tables[0].data() + block_pairs), pairs};
      if (neighbours) angles = doubled(angles, tables[1].data(), tables[2].data());
      for (int64_t head = 0; head < heads; ++head) {
        const Line target =
            out.moved(at[rope_out] + head * args.head_strides.out).from(per_pair * first);
        const Line source = x.moved(at[rope_x] + head * args.head_strides.x).from(per_pair * first);
        neighbours ? turn_neighbours(target, source, angles)
                   : turn_partners(target, source, partner, angles);
      }
    }
  };
  parallel_for(args.walk.count, cost, [&](int64_t begin, int64_t end) {
    for_each_run(args.walk, begin, end, 1, turn_heads);
  });
}

}  // namespace

void add_rope_kernels(KernelTable& table) { table[Op::rope] = rope; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
