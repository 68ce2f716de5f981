// Draws a token from each row of logits. A threadgroup takes a row, and reads it from the cache for
// each step: its maximum, three digits for each filter, and the draw.

#include "args/sample.h"
#include "lib/locate.h"
#include "lib/random_words.h"
#include "lib/reducers.h"

struct Tally {
  static uint64_t identity() { return 0; }
  static uint64_t merge(uint64_t a, uint64_t b) { return a + b; }
};

template <int THREADS>
struct SampleScratch {
  // Metal has no atomics of 64 bits.
  atomic_uint low[sample_digits];
  atomic_uint high[sample_digits];
  uint64_t of_simds[THREADS / simd_width];
  uint64_t needed;
  uint digit;
};

template <typename T, typename I, int THREADS>
struct Logits {
  device const T* values;
  I length;
  float largest;
  float rate;
  uint lowest_key;
  uint member;

  // Zero for a token that a filter has dropped.
  uint mass_of(float value) const thread {
    const uint mass = uint(fma(exp2((value - largest) * rate), full_mass(), 0.5f));
    return logit_key(as_type<uint>(value)) >= lowest_key ? mass : 0;
  }

  void tally_digits(threadgroup SampleScratch<THREADS>& scratch, uint prefix, uint known, int shift,
                    bool by_mass) const thread {
    for (uint digit = member; digit < sample_digits; digit += THREADS) {
      atomic_store_explicit(&scratch.low[digit], 0u, memory_order_relaxed);
      atomic_store_explicit(&scratch.high[digit], 0u, memory_order_relaxed);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    constexpr int in_flight = 8;
    for (I first = I(member); first < length; first += in_flight * THREADS) {
      float loaded[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i)
        loaded[i] = float(values[lesser(first + i * THREADS, length - 1)]);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const uint key = logit_key(as_type<uint>(loaded[i]));
        if ((key & known) != prefix || key < lowest_key || first + i * THREADS >= length) continue;
        const uint mass = mass_of(loaded[i]);
        const uint added = by_mass ? mass : min(mass, 1u);
        const uint digit = (key & ~known) >> shift;
        if (added != 0 &&
            atomic_fetch_add_explicit(&scratch.low[digit], added, memory_order_relaxed) > ~added)
          atomic_fetch_add_explicit(&scratch.high[digit], 1u, memory_order_relaxed);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  static uint64_t tally_of(threadgroup SampleScratch<THREADS>& scratch, uint digit) {
    return uint64_t(atomic_load_explicit(&scratch.high[digit], memory_order_relaxed)) << 32 |
           atomic_load_explicit(&scratch.low[digit], memory_order_relaxed);
  }

  // Keeps the likeliest tokens: `wanted` of them, or by mass that share of it.
  void keep(threadgroup SampleScratch<THREADS>& scratch, float wanted, bool by_mass) thread {
    constexpr uint each = sample_digits / THREADS;
    const uint top = sample_digits - 1 - member * each;
    uint prefix = 0, known = 0;
    uint64_t needed = 0;
    for (int shift = 32 - sample_digit_bits; known != ~0u;
         shift = max(shift - sample_digit_bits, 0)) {
      tally_digits(scratch, prefix, known, shift, by_mass);
      uint64_t own = 0;
      for (uint i = 0; i < each; ++i) own += tally_of(scratch, top - i);
      const Scanned<uint64_t> sums = scan_team<Tally>(own, THREADS, scratch.of_simds, member);
      if (known == 0)
        needed = least_kept(by_mass ? wanted * float(sums.total) : wanted, sums.total);
      uint64_t above = sums.before;
      for (uint i = 0; i < each && above < needed; ++i) {
        const uint64_t tally = tally_of(scratch, top - i);
        if (above + tally >= needed) {
          scratch.digit = top - i;
          scratch.needed = needed - above;
        }
        above += tally;
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
      prefix |= scratch.digit << shift;
      needed = scratch.needed;
      known = ~0u << shift;
    }
    lowest_key = prefix;
  }

  // The token at which the running mass passes a fraction of all. Each round cuts the range into a
  // piece for each SIMD-group.
  I draw(threadgroup SampleScratch<THREADS>& scratch, uint64_t fraction, uint least_mass) const
      thread {
    constexpr int simds = THREADS / simd_width;
    static_assert(simds > 1, "a round must shorten the range");
    uint64_t target = 0;
    I begin = 0;
    for (I count = length; count > 1;) {
      const I piece = ceil_div(count, I(simds));
      const I first = begin + I(member / simd_width) * piece;
      const I end = lesser(first + piece, begin + count);
      uint64_t own = 0;
#pragma unroll 8
      for (I at = first + I(member % simd_width); at < end; at += simd_width) {
        const uint mass = mass_of(float(values[at]));
        own += mass >= least_mass ? mass : 0;
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
      own = merge_team<Tally>(own, THREADS, scratch.of_simds, member);
      if (count == length) target = high_half(fraction, own);
      int simd = 0;
      for (; simd + 1 < simds && target >= scratch.of_simds[simd]; ++simd)
        target -= scratch.of_simds[simd];
      begin += simd * piece;
      count = lesser(piece, count - simd * piece);
    }
    return begin;
  }
};

template <typename I>
inline float setting_of(device const float* values, constant Setting& setting, I row) {
  return setting.is_tensor != 0 ? values[I(setting.origin) + row * I(setting.stride)]
                                : setting.value;
}

template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void sample_tokens(
    device int64_t* out [[buffer(0)]], device const T* logits [[buffer(1)]],
    device const uint64_t* state [[buffer(2)]], device const float* temperatures [[buffer(3)]],
    device const float* top_ks [[buffer(4)]], device const float* top_ps [[buffer(5)]],
    device const float* min_ps [[buffer(6)]], constant SampleArgs& args [[buffer(7)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  using Best = Reduction<ArgMax, T, I>;
  threadgroup SampleScratch<THREADS> scratch;
  threadgroup typename Best::State bests[THREADS / simd_width];

  const uint member = simd * simd_width + lane;
  const I row = flat_group<I>(group, groups);
  if (row >= I(args.rows)) return;
  const I length = I(args.length);
  logits += row * length;
  typename Best::State best = Best::identity();
#pragma unroll 8
  for (I at = I(member); at < length; at += THREADS)
    best = Best::merge(best, Best::lift(logits[at], at));
  best = merge_team<Best>(best, THREADS, bests, member);

  I token = best.position;
  const float temperature = setting_of(temperatures, args.settings[setting_temperature], row);
  if (temperature > 0.0f && isfinite(best.value)) {
    Logits<T, I, THREADS> kept = {logits, length, best.value, mass_rate(temperature), 0, member};
    const float top_k = setting_of(top_ks, args.settings[setting_top_k], row);
    const float top_p = setting_of(top_ps, args.settings[setting_top_p], row);
    if (top_k >= 1.0f && top_k < float(length)) kept.keep(scratch, top_k, false);
    if (top_p < 1.0f) kept.keep(scratch, top_p, true);
    const float min_p = setting_of(min_ps, args.settings[setting_min_p], row);
    const RandomBlock block = philox(state[0], state[1], uint64_t(row));
    token =
        kept.draw(scratch, half_of(block, 0), uint(fmin(fmax(min_p, 0.0f), 1.0f) * full_mass()));
  }
  if (member == 0) out[row] = token;
}
