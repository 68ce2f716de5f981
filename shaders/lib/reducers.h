// The reductions. Each has a State with an identity, `lift` to make one from an element and its
// position, an associative and commutative `merge`, and `result`.
#pragma once

#include "lib/elementwise.h"
#include "lib/team.h"

struct Sum;
struct Prod;
struct Mean;
struct Variance;
struct LogSumExp;
struct Max;
struct Min;
template <typename Op>
struct PositionOf;
using ArgMax = PositionOf<Max>;
using ArgMin = PositionOf<Min>;

template <typename Op, typename T, typename I, typename Family = Compute<T>>
struct Reduction;

// T's values in a type that SIMD shuffles take.
template <typename T>
using Comparable = conditional_t<is_same<Compute<T>, float>::value || sizeof(T) == 8, Compute<T>,
                                 conditional_t<is_signed<Compute<T>>::value, int32_t, uint32_t>>;

template <typename T>
struct Bounds {
  static T lowest() { return numeric_limits<T>::min(); }
  static T highest() { return numeric_limits<T>::max(); }
};
template <>
struct Bounds<float> {
  static float lowest() { return -INFINITY; }
  static float highest() { return INFINITY; }
};

template <typename T, typename I, typename Family>
struct Reduction<Sum, T, I, Family> {
  using State = uint64_t;
  static State identity() { return State(0); }
  static State lift(T value, I) { return State(widen(value)); }
  static State merge(State a, State b) { return a + b; }
  static State result(State state, int64_t) { return state; }
};

// A sum, and the same over 2^64, which stands in for it if it overflowed on the way.
struct alignas(8) RealTotal {
  float plain;
  float shrunk;
};

constant constexpr float two_to_the_64 = 18446744073709551616.0f;

inline RealTotal exchange(RealTotal total, ushort mask) {
  return {exchange(total.plain, mask), exchange(total.shrunk, mask)};
}

template <typename T, typename I>
struct Reduction<Sum, T, I, float> {
  using State = RealTotal;
  static State identity() { return {0.0f, 0.0f}; }
  static State lift(T value, I) { return {widen(value), widen(value) * (1.0f / two_to_the_64)}; }
  static State merge(State a, State b) { return {a.plain + b.plain, a.shrunk + b.shrunk}; }
  static float result(State state, int64_t) {
    return isfinite(state.plain) ? state.plain : state.shrunk * two_to_the_64;
  }
};

template <typename T, typename I, typename Family>
struct Reduction<Prod, T, I, Family> {
  using State = uint64_t;
  static State identity() { return State(1); }
  static State lift(T value, I) { return State(widen(value)); }
  static State merge(State a, State b) { return a * b; }
  static State result(State state, int64_t) { return state; }
};

// fraction * 2^exponent. Plain partial products could reach both zero and infinity, and so NaN.
struct Scaled {
  float fraction;
  int32_t exponent;
};

inline Scaled exchange(Scaled scaled, ushort mask) {
  return {exchange(scaled.fraction, mask), exchange(scaled.exponent, mask)};
}

// Brings a normal fraction to between 1 and 2.
inline Scaled rescaled(float fraction, int32_t exponent) {
  const uint bits = as_type<uint>(fraction);
  const int biased = int(bits >> 23) & 0xff;
  const int shift = biased == 0 || biased == 0xff ? 0 : biased - 127;
  return {as_type<float>(bits - (uint(shift) << 23)),
          max(min(exponent + shift, 1 << 29), -(1 << 29))};
}

template <typename T, typename I>
struct Reduction<Prod, T, I, float> {
  using State = Scaled;
  static State identity() { return {1.0f, 0}; }
  static State lift(T stored, I) {
    const float value = widen(stored);
    return fabs(value) < 1.0f ? rescaled(value * 16777216.0f, -24) : rescaled(value, 0);
  }
  static State merge(State a, State b) {
    return rescaled(a.fraction * b.fraction, a.exponent + b.exponent);
  }
  static float result(State state, int64_t) {
    const int exponent = max(min(state.exponent, 200), -200);
    return state.fraction * as_type<float>(uint(exponent / 2 + 127) << 23) *
           as_type<float>(uint(exponent - exponent / 2 + 127) << 23);
  }
};

// A 128-bit sum, which no integers overflow.
struct ExactTotal {
  uint64_t low;
  uint64_t high;
};

inline ExactTotal exchange(ExactTotal total, ushort mask) {
  return {exchange(total.low, mask), exchange(total.high, mask)};
}

template <typename T, typename I, typename Family>
struct Reduction<Mean, T, I, Family> {
  using State = ExactTotal;
  static State identity() { return {0, 0}; }
  static State lift(T value, I) {
    const bool negative = is_signed<Family>::value && int64_t(widen(value)) < 0;
    return {uint64_t(widen(value)), negative ? ~uint64_t(0) : uint64_t(0)};
  }
  static State merge(State a, State b) {
    const uint64_t low = a.low + b.low;
    return {low, a.high + b.high + uint64_t(low < a.low)};
  }
  static float result(State state, int64_t count) {
    const bool negative = int64_t(state.high) < 0;
    if (negative) state = merge({~state.low, ~state.high}, {1, 0});
    const float magnitude = float(state.high) * two_to_the_64 + float(state.low);
    return (negative ? -magnitude : magnitude) / float(count);
  }
};

template <typename T, typename I>
struct Reduction<Mean, T, I, float> {
  using Total = Reduction<Sum, T, I>;
  using State = RealTotal;
  static State identity() { return Total::identity(); }
  static State lift(T value, I position) { return Total::lift(value, position); }
  static State merge(State a, State b) { return Total::merge(a, b); }
  static float result(State state, int64_t count) {
    if (isfinite(state.plain)) return state.plain / float(count);
    const float mean = state.shrunk / float(count) * two_to_the_64;
    return isfinite(state.shrunk) ? clamp(mean, -FLT_MAX, FLT_MAX) : mean;
  }
};

// The mean is kept in two floats, so that values far from zero lose nothing to its rounding. It is
// that of the values' quarters, whose differences can't overflow.
struct alignas(16) Moments {
  float center;
  float offset;
  float variance;
  float count;
};

inline Moments exchange(Moments moments, ushort mask) {
  return {exchange(moments.center, mask), exchange(moments.offset, mask),
          exchange(moments.variance, mask), exchange(moments.count, mask)};
}

template <typename T, typename I>
struct Reduction<Variance, T, I, float> {
  using State = Moments;
  static State identity() { return {0.0f, 0.0f, 0.0f, 0.0f}; }
  static State lift(T value, I) { return {0.25f * widen(value), 0.0f, 0.0f, 1.0f}; }
  static State merge(State a, State b) {
    if (a.count == 0.0f) return b;
    if (b.count == 0.0f) return a;
    const float count = a.count + b.count;
    const float first_share = quick_quotient(a.count, count);
    const float second_share = quick_quotient(b.count, count);
    const float gap = (b.center - a.center) + (b.offset - a.offset);
    const float shift = gap * second_share;
    return {a.center, a.offset + shift,
            a.variance * first_share + b.variance * second_share +
                (4.0f * shift) * (4.0f * first_share * gap),
            count};
  }
  static float result(State state, int64_t) {
    return isfinite(state.center) && isfinite(state.offset) ? state.variance : NAN;
  }
};

// The sum of e^(value - top). `top` stays finite, so that infinities make no NaN.
struct alignas(8) Powers {
  float top;
  float sum;
};

inline Powers exchange(Powers powers, ushort mask) {
  return {exchange(powers.top, mask), exchange(powers.sum, mask)};
}

template <typename T, typename I>
struct Reduction<LogSumExp, T, I, float> {
  using State = Powers;
  static State identity() { return {-FLT_MAX, 0.0f}; }
  static State lift(T value, I) {
    const float top = fmin(fmax(widen(value), -FLT_MAX), FLT_MAX);
    return {top, exp_nonpositive(widen(value) - top)};
  }
  static State merge(State a, State b) {
    const float lower = exp_nonpositive(-fabs(a.top - b.top));
    return a.top < b.top ? State{b.top, a.sum * lower + b.sum}
                         : State{a.top, b.sum * lower + a.sum};
  }
  static float result(State state, int64_t) { return state.top + precise::log(state.sum); }
};

template <typename T>
inline bool is_nan(T) {
  return false;
}
inline bool is_nan(float value) { return isnan(value); }

template <typename T, typename I, typename Family>
struct Reduction<Max, T, I, Family> {
  using State = Comparable<T>;
  static State identity() { return Bounds<State>::lowest(); }
  static State lift(T value, I) { return State(widen(value)); }
  static State merge(State a, State b) { return Maximum::apply(a, b); }
  static State result(State state, int64_t) { return state; }
  static bool beats(State a, State b) { return !(a <= b) && !is_nan(b); }
};

template <typename T, typename I, typename Family>
struct Reduction<Min, T, I, Family> {
  using State = Comparable<T>;
  static State identity() { return Bounds<State>::highest(); }
  static State lift(T value, I) { return State(widen(value)); }
  static State merge(State a, State b) { return Minimum::apply(a, b); }
  static State result(State state, int64_t) { return state; }
  static bool beats(State a, State b) { return !(a >= b) && !is_nan(b); }
};

// Floats as integers in the same order, with -0 below +0 and every NaN above infinity. That is
// quicker than testing for both at each step. SIGN turns the order round.
template <typename T, typename I, uint32_t SIGN>
struct RealExtreme {
  using State = int32_t;
  enum : uint32_t { nans = 0x7fffff };  // the negative ones, which wrap round to the top

  static uint32_t flipped(uint32_t bits) { return bits ^ (uint32_t(int32_t(bits) >> 31) >> 1); }
  static State identity() { return numeric_limits<State>::min(); }
  static State lift(T value, I) {
    return State(flipped(as_type<uint32_t>(widen(value)) ^ SIGN) - nans);
  }
  static State merge(State a, State b) { return max(a, b); }
  static float result(State state, int64_t) {
    return as_type<float>(flipped(uint32_t(state) + nans) ^ SIGN);
  }
};

#ifdef TINSMITH_TRANSLATED
// The same, where the GPU has an instruction for it.
template <typename T, typename I, uint32_t SIGN>
struct NativeExtreme {
  using State = float;
  static State identity() { return -INFINITY; }
  static State lift(T value, I) { return SIGN != 0 ? -widen(value) : widen(value); }
  static State merge(State a, State b) { return msl_detail::maximum(a, b); }
  static float result(State state, int64_t) { return SIGN != 0 ? -state : state; }
};

template <typename T, typename I, uint32_t SIGN>
using QuickestExtreme =
    conditional_t<msl_detail::has_maximum, NativeExtreme<T, I, SIGN>, RealExtreme<T, I, SIGN>>;
#else
template <typename T, typename I, uint32_t SIGN>
using QuickestExtreme = RealExtreme<T, I, SIGN>;
#endif

template <typename Op, typename T, typename I>
using ReducerOf = conditional_t<
    is_same<Compute<T>, float>::value && (is_same<Op, Max>::value || is_same<Op, Min>::value),
    QuickestExtreme<T, I, is_same<Op, Max>::value ? 0u : 0x80000000u>, Reduction<Op, T, I>>;

template <typename Op, typename T, typename I>
using StateOf = typename ReducerOf<Op, T, I>::State;

template <typename Value, typename I>
struct Candidate {
  Value value;
  I position;
};

template <typename State>
struct HasPosition {
  enum { value = 0 };
};
template <typename Value, typename I>
struct HasPosition<Candidate<Value, I>> {
  enum { value = 1 };
};

template <typename Value, typename I>
inline Candidate<Value, I> exchange(Candidate<Value, I> candidate, ushort mask) {
  return {exchange(candidate.value, mask), exchange(candidate.position, mask)};
}

template <typename Op, typename T, typename I, typename Family>
struct Reduction<PositionOf<Op>, T, I, Family> {
  using Extreme = Reduction<Op, T, I>;
  using State = Candidate<Comparable<T>, I>;
  static State identity() { return {Extreme::identity(), numeric_limits<I>::max()}; }
  static State lift(T value, I position) { return {Extreme::lift(value, position), position}; }
  static State merge(State a, State b) {
    const bool take_b = b.position < a.position ? !Extreme::beats(a.value, b.value)
                                                : Extreme::beats(b.value, a.value);
    return {take_b ? b.value : a.value, take_b ? b.position : a.position};
  }
  static I result(State state, int64_t) { return state.position; }
};

// As `merge`, where `later` is known to lie after `first`, which saves comparing their positions.
template <typename Reducer, typename State>
inline State merge_in_order(State first, State later) {
  return Reducer::merge(first, later);
}

template <typename Reducer, typename Value, typename I>
inline Candidate<Value, I> merge_in_order(Candidate<Value, I> first, Candidate<Value, I> later) {
  const bool take = Reducer::Extreme::beats(later.value, first.value);
  return {take ? later.value : first.value, take ? later.position : first.position};
}
