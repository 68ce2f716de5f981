// softmax, log_softmax, rms_norm and layer_norm. Each can `measure` values that a team holds,
// `merge` the stats of two pieces of a row, `finish` a whole row's stats, and `apply` them.
#pragma once

#include "args/normalize.h"
#include "lib/team.h"

// LANES threads that hold a row, or a piece of one, between them.
template <int LANES>
struct Team {
  threadgroup float* scratch;
  uint member;
  uint simds;

  // Each call takes fresh scratch, which saves it a barrier.
  template <typename Merger>
  float merge(float value) {
    value = merge_team<Merger>(value, LANES, scratch, member);
    if (LANES > simd_width) scratch += simds;
    return value;
  }

  Several<float, 2> add_both(Several<float, 2> values) {
    values = merge_team<Each<Plus>>(
        values, LANES, reinterpret_cast<threadgroup Several<float, 2>*>(scratch), member);
    if (LANES > simd_width) scratch += 2 * simds;
    return values;
  }
};

// Beside RowStats, where a template that merges it looks.
namespace tinsmith {
inline RowStats exchange(RowStats stats, ushort mask) {
  return {simd_shuffle_xor(stats.center, mask), simd_shuffle_xor(stats.offset, mask),
          simd_shuffle_xor(stats.spread, mask), simd_shuffle_xor(stats.count, mask)};
}
}  // namespace tinsmith

// The most values that a `measure` merges across its team.
constant constexpr int merges_per_row = 3;

// What a pass over a row takes of each value.
struct Itself {
  float of(float x) const { return x; }
};
struct Square {
  float of(float x) const { return x * x; }
};
struct Exponential {
  float maximum;
  float of(float x) const { return exp_nonpositive(x - maximum); }
};
struct DeviationAndSquare {
  float center;
  Several<float, 2> of(float x) const { return {{x - center, (x - center) * (x - center)}}; }
};

struct Softmax {
  enum { takes_weight = 0, takes_bias = 0 };

  // The maximum stays finite, so that a piece of all -inf sums to zero and not to NaN.
  template <typename Share, int LANES>
  static RowStats measure(thread Share& share, float count, Team<LANES> team) {
    const float maximum =
        team.template merge<Larger>(share.template fold<Larger>(-FLT_MAX, Itself{}));
    const float sum = share.template fold<Plus>(0.0f, Exponential{maximum});
    return {maximum, 0.0f, team.template merge<Plus>(sum), count};
  }

  static RowStats identity() { return {-FLT_MAX, 0.0f, 0.0f, 0.0f}; }

  static RowStats merge(RowStats a, RowStats b) {
    const float maximum = fmax(a.center, b.center);
    const float sum = a.spread * exp_nonpositive(a.center - maximum) +
                      b.spread * exp_nonpositive(b.center - maximum);
    return {maximum, 0.0f, sum, a.count + b.count};
  }

  static float finish(RowStats stats, float) { return 1.0f / stats.spread; }
  static float apply(float x, RowStats stats, float scale) {
    return exp_nonpositive(x - stats.center) * scale;
  }
};

struct LogSoftmax {
  enum { takes_weight = 0, takes_bias = 0 };
  template <typename Share, int LANES>
  static RowStats measure(thread Share& share, float count, Team<LANES> team) {
    return Softmax::measure(share, count, team);
  }
  static RowStats identity() { return Softmax::identity(); }
  static RowStats merge(RowStats a, RowStats b) { return Softmax::merge(a, b); }
  static float finish(RowStats stats, float) { return precise::log(stats.spread); }
  static float apply(float x, RowStats stats, float log_sum) { return x - stats.center - log_sum; }
};

struct RmsNorm {
  enum { takes_weight = 1, takes_bias = 0 };

  template <typename Share, int LANES>
  static RowStats measure(thread Share& share, float count, Team<LANES> team) {
    const float squares = share.sum(Square{});
    return {0.0f, 0.0f, team.template merge<Plus>(squares), count};
  }

  static RowStats identity() { return {0.0f, 0.0f, 0.0f, 0.0f}; }
  static RowStats merge(RowStats a, RowStats b) {
    return {0.0f, 0.0f, a.spread + b.spread, a.count + b.count};
  }
  static float finish(RowStats stats, float eps) {
    return precise::rsqrt(stats.spread / stats.count + eps);
  }
  static float apply(float x, RowStats, float scale) { return x * scale; }
};

// The mean is kept in two floats, so a row far from zero loses nothing to its rounding.
struct LayerNorm {
  enum { takes_weight = 1, takes_bias = 1 };

  template <typename Share, int LANES>
  static RowStats measure(thread Share& share, float count, Team<LANES> team) {
    const float share_of_one = 1.0f / fmax(count, 1.0f);
    const float center = team.template merge<Plus>(share.sum(Itself{})) * share_of_one;
    const Several<float, 2> sums = team.add_both(
        share.template fold<Each<Plus>>(Several<float, 2>{}, DeviationAndSquare{center}));
    const float offset = sums.at[0] * share_of_one;
    const float spread = sums.at[1] - sums.at[0] * offset;
    return {center, offset, spread < 0.0f ? 0.0f : spread, count};
  }

  static RowStats identity() { return {0.0f, 0.0f, 0.0f, 0.0f}; }

  static RowStats merge(RowStats a, RowStats b) {
    if (a.count == 0.0f) return b;
    if (b.count == 0.0f) return a;
    const float count = a.count + b.count;
    const float gap = (b.center - a.center) + (b.offset - a.offset);
    const float shift = gap * (b.count / count);
    return {a.center, a.offset + shift, a.spread + b.spread + gap * shift * a.count, count};
  }

  static float finish(RowStats stats, float eps) { return RmsNorm::finish(stats, eps); }
  static float apply(float x, RowStats stats, float scale) {
    return (x - stats.center - stats.offset) * scale;
  }
};
