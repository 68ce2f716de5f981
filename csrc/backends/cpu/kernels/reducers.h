// The reductions, on a compute type T. Each has a State with an identity, `of_run` to make one from
// elements whose positions go up by `step`, an associative and commutative `merge`, and `result`.
// Its `Columns` hold the states of neighbouring outputs, and take one element for each at a time.
#pragma once

#include <cmath>
#include <limits>
#include <numeric>

#include "backends/cpu/kernels/lines.h"
#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// The most outputs to a task.
inline constexpr int64_t widest = 4096;

template <typename Reducer, typename T, typename State>
struct PlainColumns {
  std::array<State, widest> states;

  void reset(int64_t count) { std::fill_n(states.data(), count, Reducer::identity()); }
  void add(const T* values, int64_t count, int64_t) {
    State* own = states.data();
    TINSMITH_INDEPENDENT
    for (int64_t i = 0; i < count; ++i)
      own[i] = Reducer::merge(own[i], static_cast<State>(values[i]));
  }
  [[nodiscard]] State at(int64_t column) const { return states.data()[column]; }
};

template <typename State, typename T, typename Merge>
State merge_run(const T* values, int64_t count, State identity, const Merge& merge) {
  if constexpr (std::is_same_v<T, float>) {
    const Floats start = splat(static_cast<float>(identity));
    return merge_lanes(fold(values, count, start, start, merge, merge), merge)[0];
  } else {
    for (int64_t i = 0; i < count; ++i) identity = merge(identity, static_cast<State>(values[i]));
    return identity;
  }
}

inline constexpr auto times = [](auto a, auto b) { return a * b; };

// Runs of floats are added in float, and their totals in double, so the error does not grow
// with the length.
template <typename T, bool MULTIPLIES>
struct Accumulation {
  static constexpr bool is_real = std::is_same_v<T, float>;
  static constexpr std::conditional_t<MULTIPLIES, decltype(times), decltype(plus)> merge = {};
  using State = std::conditional_t<is_real, double, uint64_t>;
  using Result = std::conditional_t<is_real, float, uint64_t>;
  using Columns = PlainColumns<Accumulation, T, State>;

  static State identity() { return MULTIPLIES ? 1 : 0; }
  static State of_run(const T* values, int64_t count, int64_t, int64_t) {
    return merge_run(values, count, identity(), merge);
  }
  static Result result(State state, int64_t) { return static_cast<Result>(state); }
};

template <typename T>
using Sum = Accumulation<T, false>;

// The exponent is kept apart: plain partial products could reach both zero and infinity, and so
// NaN.
struct RealProduct {
  struct State {
    double fraction;
    int64_t exponent;
  };
  using Result = float;

  static State identity() { return {1, 0}; }

  // Brings the fraction back to between 1 and 2, unless it is zero or not finite.
  static void multiply(double& fraction, int64_t& exponent, double factor) {
    const auto bits = as<uint64_t>(fraction * factor);
    const uint64_t biased = bits >> 52 & 0x7ff;
    const uint64_t shift = ((biased + 1) & 0x7fe) == 0 ? 0 : biased - 1023;
    fraction = as<double>(bits - (shift << 52));
    exponent += static_cast<int64_t>(shift);
  }

  static State merge(State a, State b) {
    multiply(a.fraction, a.exponent, b.fraction);
    return {a.fraction, a.exponent + b.exponent};
  }

  static Result result(State state, int64_t) {
    const int64_t biased = std::clamp<int64_t>(state.exponent, -200, 200) + 1023;
    return static_cast<float>(state.fraction * as<double>(biased << 52));
  }

  struct Columns {
    std::array<double, widest> fractions;
    std::array<int64_t, widest> exponents;

    void reset(int64_t count) {
      std::fill_n(fractions.data(), count, 1.0);
      std::fill_n(exponents.data(), count, 0);
    }
    void add(const float* values, int64_t count, int64_t) {
      TINSMITH_INDEPENDENT
      for (size_t i = 0; i < static_cast<size_t>(count); ++i)
        multiply(fractions[i], exponents[i], values[i]);
    }
    [[nodiscard]] State at(int64_t column) const {
      return {fractions.data()[column], exponents.data()[column]};
    }
  };

  static State of_run(const float* values, int64_t count, int64_t, int64_t) {
    const int64_t width = std::min<int64_t>(count, 32);
    Columns columns;
    columns.reset(width);
    for (int64_t i = 0; i < count; i += width)
      columns.add(values + i, std::min(width, count - i), 0);
    State state = identity();
    for (int64_t column = 0; column < width; ++column) state = merge(state, columns.at(column));
    return state;
  }
};

template <typename T>
using Prod = std::conditional_t<std::is_same_v<T, float>, RealProduct, Accumulation<T, true>>;

template <typename T>
struct Mean {
  static constexpr auto merge = plus;
  using State = double;
  using Result = float;
  using Columns = PlainColumns<Mean, T, State>;

  static State identity() { return 0; }
  static State of_run(const T* values, int64_t count, int64_t, int64_t) {
    using Partial = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 8, int64_t, double>;
    return static_cast<State>(merge_run(values, count, Partial{0}, plus));
  }
  static Result result(State state, int64_t count) {
    return static_cast<float>(state / static_cast<double>(count));
  }
};

// Sums of distances from one of the values, in double, which has bits to spare for what cancels.
struct Variance {
  struct State {
    double count;
    double mean;
    double squares;
  };
  using Result = float;

  static State identity() { return {0, 0, 0}; }

  static State of_sums(double count, double center, double sum, double squares) {
    return count == 0 ? identity()
                      : State{count, center + sum / count, squares - sum * sum / count};
  }

  static State merge(State a, State b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const double shift = (b.mean - a.mean) * (b.count / (a.count + b.count));
    return {a.count + b.count, a.mean + shift,
            a.squares + b.squares + (b.mean - a.mean) * shift * a.count};
  }

  static State of_run(const float* values, int64_t count, int64_t, int64_t) {
    constexpr int64_t width = 2 * lanes;
    const double center = values[0];
    std::array<double, width> sums{};
    std::array<double, width> squares{};
    const auto add = [&](const float* some, int64_t length) {
      for (size_t i = 0; i < static_cast<size_t>(length); ++i) {
        sums[i] += some[i] - center;
        squares[i] += (some[i] - center) * (some[i] - center);
      }
    };
    int64_t first = 0;
    for (; first + width <= count; first += width) add(values + first, width);
    add(values + first, count - first);
    const auto total = [&](const auto& terms) {
      return std::accumulate(terms.begin(), terms.begin() + std::min(count, width), 0.0);
    };
    return of_sums(static_cast<double>(count), center, total(sums), total(squares));
  }

  static Result result(State state, int64_t) {
    return static_cast<float>(std::abs(state.squares) / state.count);
  }

  struct Columns {
    std::array<float, widest> centers;
    std::array<double, widest> sums;
    std::array<double, widest> squares;
    std::array<double, widest> counts;

    void reset(int64_t count) {
      for (auto* each : {&sums, &squares, &counts}) std::fill_n(each->data(), count, 0.0);
      std::fill_n(centers.data(), count, 0.0F);
    }
    void add(const float* values, int64_t count, int64_t) {
      TINSMITH_INDEPENDENT
      for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
        const float value = values[i];
        const float center = centers[i];
        centers[i] = counts[i] == 0 ? value : center;
        const double distance = double{value} - centers[i];
        sums[i] += distance;
        squares[i] += distance * distance;
        counts[i] += 1;
      }
    }
    [[nodiscard]] State at(int64_t column) const {
      const auto i = static_cast<size_t>(column);
      return of_sums(counts[i], centers[i], sums[i], squares[i]);
    }
  };
};

// The sum of e^(value - top). `top` stays finite, so that infinities make no NaN.
struct LogSumExp {
  struct State {
    double top;
    double sum;
  };
  using Result = float;
  static constexpr float most = std::numeric_limits<float>::max();

  static State identity() { return {-most, 0}; }

  static State merge(State a, State b) {
    if (a.top < b.top) std::swap(a, b);
    return {a.top, a.sum + b.sum * std::exp(b.top - a.top)};
  }

  // Only infinity lies above the top.
  static Floats power(Floats x, Floats top) { return x > top ? x : exp_nonpositive(x - top); }

  static State of_run(const float* values, int64_t count, int64_t, int64_t) {
    const Floats lowest = splat(-most);
    const Floats top =
        at_most(merge_lanes(fold(values, count, lowest, lowest, larger, larger), larger), most);
    const auto add = [top](Floats sum, Floats x) { return sum + power(x, top); };
    return {top[0],
            merge_lanes(fold(values, count, Floats{}, splat(-INFINITY), add, plus), plus)[0]};
  }

  static Result result(State state, int64_t) {
    return static_cast<float>(state.top + std::log(state.sum));
  }

  struct Columns {
    std::array<float, widest> tops;
    std::array<double, widest> sums;

    void reset(int64_t count) {
      std::fill_n(tops.data(), round_up(count, lanes), -most);
      std::fill_n(sums.data(), round_up(count, lanes), 0.0);
    }
    void add(const float* values, int64_t count, int64_t) {
      for (int64_t first = 0; first < count; first += lanes) {
        const Floats x = first + lanes <= count
                             ? load(values + first)
                             : load_some(values + first, count - first, splat(-INFINITY));
        const Floats old = load(tops.data() + first);
        // Steps up are seldom, so that their roundings don't add up.
        const Floats top = x > old + 1.0F ? at_most(x, most) : old;
        const Floats kept = exp_nonpositive(old - top);
        const Floats added = exp(x - top);
        store(tops.data() + first, top);
        double* own = sums.data() + first;
        for (int lane = 0; lane < lanes; ++lane) own[lane] = own[lane] * kept[lane] + added[lane];
      }
    }
    [[nodiscard]] State at(int64_t column) const {
      return {tops.data()[column], sums.data()[column]};
    }
  };
};

// A sum or mean of floats all in double, for where a run of them overflowed.
struct WideSum {
  using State = double;
  using Columns = PlainColumns<WideSum, float, State>;

  static State identity() { return 0; }
  static State merge(State a, State b) { return a + b; }
  static State of_run(const float* values, int64_t count, int64_t, int64_t) {
    std::array<double, 2 * lanes> sums{};
    for (int64_t first = 0; first < count; first += std::ssize(sums)) {
      for (int64_t i = 0; i < std::min<int64_t>(sums.size(), count - first); ++i)
        sums.data()[i] += values[first + i];
    }
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }
};

template <typename T, bool IS_MAX>
struct Extreme {
  static constexpr std::conditional_t<IS_MAX, decltype(maximum), decltype(minimum)> merge = {};
  using State = T;
  using Result = T;
  using Columns = PlainColumns<Extreme, T, State>;

  static T identity() {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) return IS_MAX ? -Limits::infinity() : Limits::infinity();
    return IS_MAX ? Limits::min() : Limits::max();
  }
  static T of_run(const T* values, int64_t count, int64_t, int64_t) {
    return merge_run(values, count, identity(), merge);
  }
  static T result(T state, int64_t) { return state; }
  // NOLINTNEXTLINE(misc-redundant-expression)
  static bool beats(T a, T b) { return (IS_MAX ? a > b : a < b) | ((a != a) & (b == b)); }
};

template <typename T>
using Max = Extreme<T, true>;
template <typename T>
using Min = Extreme<T, false>;

template <typename T, typename Order>
struct PositionOf {
  struct State {
    T value;
    int64_t position;
  };
  using Result = int64_t;

  static State identity() { return {Order::identity(), std::numeric_limits<int64_t>::max()}; }

  static bool yields(T value, int64_t position, T rival, int64_t rival_position) {
    // Without short circuits, which would keep the loops from vectorising.
    const bool loses = Order::beats(rival, value);
    const bool wins = Order::beats(value, rival);
    return loses | (!wins & (rival_position < position));
  }
  static State merge(State a, State b) {
    return yields(a.value, a.position, b.value, b.position) ? b : a;
  }

  static State of_run(const T* values, int64_t count, int64_t position, int64_t step) {
    const T best = Order::of_run(values, count, 0, 0);
    // A minimum over all the indices vectorises, where a search that stops early would not.
    const auto length = static_cast<int32_t>(count);
    int32_t first = length;
    for (int32_t i = 0; i < length; ++i) {
      const int32_t loses = -static_cast<int32_t>(Order::beats(best, values[i]));
      first = std::min(first, i | (loses & INT32_MAX));
    }
    return {best, position + first * step};
  }
  static Result result(State state, int64_t) { return state.position; }

  struct Columns {
    std::array<T, widest> best;
    std::array<int64_t, widest> positions;

    void reset(int64_t count) {
      std::fill_n(best.data(), count, identity().value);
      std::fill_n(positions.data(), count, identity().position);
    }
    void add(const T* values, int64_t count, int64_t position) {
      TINSMITH_INDEPENDENT
      for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
        const T held = best[i];
        const T rival = values[i];
        const int64_t held_position = positions[i];
        const bool replaced = yields(held, held_position, rival, position);
        best[i] = replaced ? rival : held;
        positions[i] = replaced ? position : held_position;
      }
    }
    [[nodiscard]] State at(int64_t column) const {
      return {best.data()[column], positions.data()[column]};
    }
  };
};

template <typename T>
using ArgMax = PositionOf<T, Max<T>>;
template <typename T>
using ArgMin = PositionOf<T, Min<T>>;

}  // namespace tinsmith::cpu::TINSMITH_ISA
