// softmax, log_softmax and the norms, for the shaders and the CPU kernels alike, and so
// written as elementwise.h is. Each can `merge` the stats of two pieces of a row, `finish` a whole
// row's stats, and `apply` them. Each side has its own way to measure a piece.
#pragma once

// What is known of a row, or of a piece of one.
struct RowStats {
  Real center;  // the softmaxes: the maximum; layer_norm: the mean, roughly
  Real offset;  // log_softmax: `spread` without the maxima; layer_norm: the true mean less `center`
  Real spread;  // the sum of exponentials, or of squares
  Real unit;    // a power of two, by which the values were multiplied first
  float count;
};

// Whether a norm's squares neither vanished nor came near overflowing. If not, it measures again in
// another unit.
inline Truth<Real> is_in_range(RowStats stats, float eps) {
  const Real level = stats.spread + eps;
  return level > 1e-19f && level + stats.center * stats.center < 1e24f;
}

// The unit that brings the largest magnitude near 1.
inline Real unit_for(Real largest) {
  return inverse_power(at_most(at_least(largest, 1.2e-38f), 1e38f));
}

// It stays above zero, so that a constant row gives 0 and not NaN.
inline Real eps_in(Real unit, float eps, float root_eps) {
  const Real usual = Real{} + eps;
  if (!any_lane(unit != 1.0f) || eps == 0.0f) return usual;
  return unit == 1.0f ? usual : at_least((root_eps * unit) * (root_eps * unit), 1.2e-38f);
}

// In the unit of whichever has the larger values.
inline RowStats in_common_unit(RowStats stats, RowStats other) {
  const Real unit = at_most(stats.unit, other.unit);
  const Real ratio = unit * inverse_power(stats.unit);
  return {stats.center * ratio, stats.offset * ratio, stats.spread * ratio * ratio, unit,
          stats.count};
}

struct Softmax {
  enum { sums_squares = 0, takes_weight = 0, takes_bias = 0 };

  static RowStats merge(RowStats a, RowStats b) {
    const Real top = at_least(a.center, b.center);
    const Real sum =
        a.spread * exp_nonpositive(a.center - top) + b.spread * exp_nonpositive(b.center - top);
    return {top, Real{}, sum, a.unit, a.count + b.count};
  }

  static Real finish(RowStats stats, Real) { return 1.0f / stats.spread; }
  static Real apply(Real x, RowStats stats, Real scale) {
    return exp_nonpositive(x - stats.center) * scale;
  }
};

struct LogSoftmax {
  enum { sums_squares = 0, takes_weight = 0, takes_bias = 0 };

  static RowStats merge(RowStats a, RowStats b) {
    RowStats both = Softmax::merge(a, b);
    const Real lower = exp_nonpositive(-fabs(a.center - b.center));
    both.offset = (a.center < b.center ? a.spread * lower : a.offset) +
                  (b.center < a.center ? b.spread * lower : b.offset);
    return both;
  }

  // A sum near 1 has lost the small terms, which are all of its logarithm: 2 atanh(s).
  static Real finish(RowStats stats, Real) {
    const Real s = stats.offset / (2.0f + stats.offset);
    const Real t = s * s;
    const Real near =
        s * (2.0f + t * (2.0f / 3 + t * (2.0f / 5 + t * (2.0f / 7 + t * (2.0f / 9)))));
    return stats.spread >= 1.0f && stats.spread < 1.5f ? near : precise::log(stats.spread);
  }
  static Real apply(Real x, RowStats stats, Real log_sum) { return x - stats.center - log_sum; }
};

// The mean is kept in two floats, so a row far from zero loses nothing to its rounding. For
// group_norm, CHANNELS is the most that a GPU's chunk lies in.
template <int CHANNELS>
struct Standardize {
  enum { sums_squares = 1, takes_weight = 1, takes_bias = 1 };

  static RowStats merge(RowStats first, RowStats second) {
    if (first.count == 0.0f) return second;
    if (second.count == 0.0f) return first;
    const RowStats a = in_common_unit(first, second);
    const RowStats b = in_common_unit(second, first);
    const float count = a.count + b.count;
    const Real gap = (b.center - a.center) + (b.offset - a.offset);
    const Real shift = gap * (b.count / count);
    return {a.center, a.offset + shift, a.spread + b.spread + gap * shift * a.count, a.unit, count};
  }

  static Real finish(RowStats stats, Real eps) {
    return precise::rsqrt(stats.spread / stats.count + eps);
  }
  static Real apply(Real x, RowStats stats, Real scale) {
    return (x - stats.center - stats.offset) * scale;
  }
};

using LayerNorm = Standardize<0>;
using GroupNorm = Standardize<1>;
using StraddlingGroupNorm = Standardize<2>;

struct RmsNorm {
  enum { sums_squares = 1, takes_weight = 1, takes_bias = 0 };

  static RowStats merge(RowStats first, RowStats second) {
    if (first.count == 0.0f) return second;
    if (second.count == 0.0f) return first;
    const RowStats a = in_common_unit(first, second);
    const RowStats b = in_common_unit(second, first);
    return {Real{}, Real{}, a.spread + b.spread, a.unit, a.count + b.count};
  }

  static Real finish(RowStats stats, Real eps) { return LayerNorm::finish(stats, eps); }
  static Real apply(Real x, RowStats, Real scale) { return x * scale; }
};
