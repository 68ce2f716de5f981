// Tensors that follow from their elements' numbers: ranges, and random values. A thread takes a few
// blocks, which share the work on the key. `state` holds the key, and the number of this draw.

#include "args/generate.h"
#include "lib/convert.h"
#include "lib/locate.h"
#include "lib/pack.h"
#include "lib/random_words.h"

template <int KIND>
struct Making {};

template <typename T>
inline T made(Making<makes_range>, constant GenerateArgs& args, RandomBlock, int64_t number, int) {
  return convert<T>(int64_t(args.start + args.step * uint64_t(number)));
}

template <typename T>
inline T made(Making<makes_uniform>, constant GenerateArgs& args, RandomBlock block, int64_t,
              int i) {
  // The last bit of 128 is worth 2^-16, which spares a conversion.
  const float fraction =
      sizeof(T) == 2
          ? as_type<float>(0x43000000u | (block.words[i / 2] >> i % 2 * 16 & 0xffff)) - 128.0f
          : float(block.words[i % 4] >> 8) * (1.0f / 16777216);
  return T(uniform_of(fraction, args.offset, args.scale, args.lowest, args.highest));
}

template <typename T>
inline T made(Making<makes_normal>, constant GenerateArgs& args, RandomBlock block, int64_t,
              int i) {
  const NormalPair pair =
      normal_pair((float(block.words[i & 2] >> 1) + 0.5f) * (1.0f / 2147483648.0f),
                  float(int(block.words[i | 1]) >> 8) * (1.0f / 16777216));
  return T(args.offset + args.scale * (i % 2 == 0 ? pair.first : pair.second));
}

template <typename T>
inline T made(Making<makes_integers>, constant GenerateArgs& args, RandomBlock block, int64_t,
              int i) {
  return T(args.start + integer_up_to(args.step, half_of(block, i), 0));
}

template <typename T>
inline T made(Making<makes_wide_integers>, constant GenerateArgs& args, RandomBlock block, int64_t,
              int) {
  return T(args.start + integer_up_to(args.step, half_of(block, 0), half_of(block, 1)));
}

template <int KIND, typename T, bool PACKED, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void generate(
    device T* out [[buffer(0)]], device const uint64_t* state [[buffer(1)]],
    constant GenerateArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constexpr int W = elements_of_block(KIND, sizeof(T));
  const I first = flat_group<I>(group, groups) * (THREADS * blocks_per_thread) + I(member);
  const uint64_t key = KIND == makes_range ? 0 : state[0];
  const uint64_t draw = KIND == makes_range ? 0 : state[1];
#pragma unroll
  for (int turn = 0; turn < blocks_per_thread; ++turn) {
    const I number = first + turn * THREADS;
    const I valid = I(args.count) - number * W;
    if (valid <= 0) return;
    RandomBlock block = {};
    if (KIND != makes_range)
      block = philox(key, draw, sizeof(I) == 4 ? uint32_t(number) : uint64_t(number));
    Pack<T, W> values;
#pragma unroll
    for (int i = 0; i < W; ++i)
      values.at[i] = made<T>(Making<KIND>{}, args, block, number * W + i, i);
    store_chunk(out + number * W, I(1), valid, PACKED, values);
  }
}
