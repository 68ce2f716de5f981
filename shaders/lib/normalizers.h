// How a team of threads measures the values that it holds, for each op of row_formulas.h.
#pragma once

#include "args/normalize.h"
#include "lib/team.h"

#include "lib/row_formulas.h"

static_assert(sizeof(RowStats) == row_stats_bytes, "the host allocates these");

// LANES threads that hold a row, or a piece of one, between them. They are in GROUPS threadgroups.
template <int LANES, int GROUPS = 1>
struct Team;

template <int LANES>
struct Team<LANES, 1> {
  threadgroup float* scratch;
  uint member;
  uint simds;

  // After `merged` values, each of which took scratch for `simds` SIMD-groups.
  static Team of(threadgroup float* scratch, uint member, uint simds, uint merged) {
    return {scratch + merged * simds, member, simds};
  }

  void assemble() const thread {}

  // Each call takes fresh scratch, which saves it a barrier.
  template <typename Merger>
  float merge(float value) thread {
    value = merge_team<Merger>(value, LANES, scratch, member);
    if (LANES > simd_width) scratch += simds;
    return value;
  }

  Several<float, 2> add_both(Several<float, 2> values) thread {
    values = merge_team<Each<Plus>>(
        values, LANES, reinterpret_cast<threadgroup Several<float, 2>*>(scratch), member);
    if (LANES > simd_width) scratch += 2 * simds;
    return values;
  }

  // The threads of a SIMD-group must take the same way to their next shuffle.
  bool all(bool holds) const thread {
    return LANES > 1 && LANES <= simd_width ? simd_all(holds) : holds;
  }
};

inline RowStats exchange(RowStats stats, ushort mask) {
  return {exchange(stats.center, mask), exchange(stats.offset, mask), exchange(stats.spread, mask),
          exchange(stats.unit, mask), exchange(stats.count, mask)};
}

inline RowStats stats_of_nothing() { return {-FLT_MAX, 0.0f, 0.0f, 1.0f, 0.0f}; }

// The most values that a `measure` merges across its team.
constant constexpr int merges_per_row = 3;
// The floats of scratch that each SIMD-group needs, to measure a row and then again in its own
// unit.
constant constexpr int row_scratch = 2 * merges_per_row + 1;

// What a pass over a row takes of each value.
struct Itself {
  float of(float x) const thread { return x; }
};
struct Magnitude {
  float of(float x) const thread { return fabs(x); }
};
struct Square {
  float of(float x) const thread { return x * x; }
};
struct Exponential {
  float maximum;
  float of(float x) const thread { return exp_nonpositive(x - maximum); }
};
struct ExponentialAndLesser {
  float maximum;
  Several<float, 2> of(float x) const thread {
    const float power = exp_nonpositive(x - maximum);
    return {{power, x == maximum ? 0.0f : power}};
  }
};
struct DeviationAndSquare {
  float center;
  Several<float, 2> of(float x) const thread { return {{x - center, (x - center) * (x - center)}}; }
};

// It stays finite, so that a piece of all -inf sums to zero and not to NaN.
template <typename Share, typename Members>
inline float maximum_of(thread Share& share, thread Members& team) {
  return team.template merge<Larger>(share.template fold<Larger>(-FLT_MAX, Itself{}));
}

template <typename Share, typename Members>
inline RowStats measure(Softmax, thread Share& share, float count, Members team) {
  const float maximum = maximum_of(share, team);
  const float sum = share.template fold<Plus>(0.0f, Exponential{maximum});
  return {maximum, 0.0f, team.template merge<Plus>(sum), 1.0f, count};
}

template <typename Share, typename Members>
inline RowStats measure(LogSoftmax, thread Share& share, float count, Members team) {
  const float maximum = maximum_of(share, team);
  const Several<float, 2> sums = team.add_both(
      share.template fold<Each<Plus>>(Several<float, 2>{}, ExponentialAndLesser{maximum}));
  return {maximum, sums.at[1], sums.at[0], 1.0f, count};
}

template <typename Share, typename Members>
inline RowStats measure(RmsNorm, thread Share& share, float count, Members team) {
  return {0.0f, 0.0f, team.template merge<Plus>(share.sum(Square{})), 1.0f, count};
}

template <int CHANNELS, typename Share, typename Members>
inline RowStats measure(Standardize<CHANNELS>, thread Share& share, float count, Members team) {
  const float share_of_one = 1.0f / fmax(count, 1.0f);
  const float center = team.template merge<Plus>(share.sum(Itself{})) * share_of_one;
  const Several<float, 2> sums = team.add_both(
      share.template fold<Each<Plus>>(Several<float, 2>{}, DeviationAndSquare{center}));
  // Corrected, since the offset of a constant row must be exact.
  const float rough = sums.at[0] * share_of_one;
  const float offset = fma(fma(-rough, count, sums.at[0]), share_of_one, rough);
  return {center, offset, at_least(sums.at[1] - sums.at[0] * offset, 0.0f), 1.0f, count};
}

// Whether a norm must measure again in another unit. float32 always holds the squares of halves.
template <typename Op, typename T>
inline bool is_out_of_range(RowStats stats, constant NormalizeArgs& args) {
  return Op::sums_squares && !is_same<T, half>::value && !is_in_range(stats, args.eps);
}

template <typename Op, typename Share, typename Members>
inline RowStats measure_in_own_unit(Share share, float count, Members team,
                                    constant NormalizeArgs& args) {
  share.unit = unit_for(
      team.template merge<Larger>(share.template fold<Larger>(args.root_eps, Magnitude{})));
  RowStats stats = measure(Op{}, share, count, team);
  stats.unit = share.unit;
  return stats;
}
