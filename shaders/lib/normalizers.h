// softmax, log_softmax, rms_norm and layer_norm. Each can `measure` values that a team holds,
// `merge` the stats of two pieces of a row, `finish` a whole row's stats, and `apply` them.
#pragma once

#include "args/normalize.h"
#include "lib/team.h"

// A thread's share of a row: the first `valid` values, and then the op's padding.
template <int N>
struct RowShare {
  float at[N];
  int valid;
};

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
};

// The most calls of Team::merge that a `measure` makes.
constant constexpr int merges_per_row = 3;

struct Softmax {
  enum { is_affine = 0 };
  static float padding() { return -INFINITY; }

  // The maximum stays finite, so that a piece of all -inf sums to zero and not to NaN.
  template <int N, int LANES>
  static RowStats measure(thread const RowShare<N>& share, float count, Team<LANES> team) {
    float maximum = -FLT_MAX;
#pragma unroll
    for (int i = 0; i < N; ++i) maximum = fmax(maximum, share.at[i]);
    maximum = team.template merge<Larger>(maximum);
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < N; ++i) sum += exp_nonpositive(share.at[i] - maximum);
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
  enum { is_affine = 0 };
  static float padding() { return Softmax::padding(); }
  template <int N, int LANES>
  static RowStats measure(thread const RowShare<N>& share, float count, Team<LANES> team) {
    return Softmax::measure(share, count, team);
  }
  static RowStats identity() { return Softmax::identity(); }
  static RowStats merge(RowStats a, RowStats b) { return Softmax::merge(a, b); }
  static float finish(RowStats stats, float) { return precise::log(stats.spread); }
  static float apply(float x, RowStats stats, float log_sum) { return x - stats.center - log_sum; }
};

struct RmsNorm {
  enum { is_affine = 1 };
  static float padding() { return 0.0f; }

  template <int N, int LANES>
  static RowStats measure(thread const RowShare<N>& share, float count, Team<LANES> team) {
    float squares = 0.0f;
#pragma unroll
    for (int i = 0; i < N; ++i) squares += share.at[i] * share.at[i];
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
  enum { is_affine = 1 };
  static float padding() { return 0.0f; }

  template <int N, int LANES>
  static RowStats measure(thread const RowShare<N>& share, float count, Team<LANES> team) {
    const float share_of_one = 1.0f / fmax(count, 1.0f);
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < N; ++i) sum += share.at[i];
    const float center = team.template merge<Plus>(sum) * share_of_one;
    float residue = 0.0f;
    float squares = 0.0f;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const float deviation = i < share.valid ? share.at[i] - center : 0.0f;
      residue += deviation;
      squares += deviation * deviation;
    }
    residue = team.template merge<Plus>(residue);
    squares = team.template merge<Plus>(squares);
    const float offset = residue * share_of_one;
    const float spread = squares - residue * offset;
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
