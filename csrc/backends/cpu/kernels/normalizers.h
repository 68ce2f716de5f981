// softmax, log_softmax, rms_norm and layer_norm, as in the shaders: each can `measure` a piece of a
// row, `merge` the stats of two pieces, and make the function that rescales the row.
// A piece is either one row, or, if ABREAST, a row in each lane.
#pragma once

#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {

struct Stats {
  Floats center;
  Floats offset;
  Floats spread;
  float count;
};

template <bool ABREAST>
struct Piece {
  const float* values;
  int64_t size;

  [[nodiscard]] float count() const { return static_cast<float>(ABREAST ? size / lanes : size); }

  template <typename Merge>
  static Floats per_row(Floats per_lane, const Merge& merge) {
    return ABREAST ? per_lane : merge_lanes(per_lane, merge);
  }

  // `padding` must be a value whose term is zero.
  template <typename Term>
  [[nodiscard]] Floats sum_of(const Term& term, Floats padding = Floats{}) const {
    const auto add = [&](Floats sum, Floats x) { return sum + term(x); };
    return per_row(fold(values, size, Floats{}, padding, add, plus), plus);
  }

  // It stays finite, so that a piece of all -inf sums to zero and not to NaN.
  [[nodiscard]] Floats largest() const {
    const Floats lowest = splat(std::numeric_limits<float>::lowest());
    return per_row(fold(values, size, lowest, lowest, larger, larger), larger);
  }
};

// A row that will be read soon.
struct Upcoming {
  uintptr_t address = 0;
  int64_t element_size = 0;

  void prefetch(int64_t first, int64_t count) const {
    const uintptr_t start = address + static_cast<uintptr_t>(first * element_size);
    for (uintptr_t i = 0; i < static_cast<size_t>(count) * sizeof(float); i += cache_line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(start + i), 0, 2);
    }
  }
};

struct Exponentials {
  template <bool ABREAST>
  static Stats measure(const Piece<ABREAST>& piece) {
    const Floats top = piece.largest();
    return {top, Floats{},
            piece.sum_of([&](Floats x) { return exp_nonpositive(x - top); }, splat(-infinity)),
            piece.count()};
  }

  static Stats merge(const Stats& a, const Stats& b) {
    const Floats top = larger(a.center, b.center);
    return {top, Floats{},
            a.spread * exp_nonpositive(a.center - top) + b.spread * exp_nonpositive(b.center - top),
            a.count + b.count};
  }
};

struct Softmax : Exponentials {
  static auto rescaler(const Stats& stats, float) {
    return [top = stats.center, scale = 1.0F / stats.spread](Floats x) {
      return exp_nonpositive(x - top) * scale;
    };
  }

  // Measures, and writes exp(x - the largest). Memory would be idle meanwhile, so it is asked for
  // what comes next.
  template <bool ABREAST>
  static Stats exponentiate(float* out, const Piece<ABREAST>& row, Upcoming next) {
    const Floats top = row.largest();
    const auto [values, size] = row;
    int64_t i = 0;
    for (; i + 2 * lanes <= size; i += 2 * lanes) {
      if (next.element_size != 0) next.prefetch(i, 2 * lanes);
      for (int half = 0; half < 2; ++half) {
        store(out + i + half * lanes, exp_nonpositive(load(values + i + half * lanes) - top));
      }
    }
    transform(out + i, size - i, [top](Floats x) { return exp_nonpositive(x - top); }, values + i);
    return {top, Floats{}, Piece<ABREAST>{out, size}.sum_of([](Floats x) { return x; }),
            row.count()};
  }
};

struct LogSoftmax : Exponentials {
  static auto rescaler(const Stats& stats, float) {
    return
        [top = stats.center, log_sum = log(stats.spread)](Floats x) { return x - top - log_sum; };
  }
};

inline Floats inverse_deviation(const Stats& stats, float eps) {
  return 1.0F / sqrt(stats.spread / stats.count + eps);
}

struct RmsNorm {
  template <bool ABREAST>
  static Stats measure(const Piece<ABREAST>& piece) {
    return {Floats{}, Floats{}, piece.sum_of([](Floats x) { return x * x; }), piece.count()};
  }
  static Stats merge(const Stats& a, const Stats& b) {
    return {Floats{}, Floats{}, a.spread + b.spread, a.count + b.count};
  }
  static auto rescaler(const Stats& stats, float eps) {
    return [scale = inverse_deviation(stats, eps)](Floats x) { return x * scale; };
  }
};

struct LayerNorm {
  template <bool ABREAST>
  static Stats measure(const Piece<ABREAST>& piece) {
    const Floats center = piece.sum_of([](Floats x) { return x; }) / piece.count();
    const Floats residue = piece.sum_of([&](Floats x) { return x - center; }, center);
    const Floats squares =
        piece.sum_of([&](Floats x) { return (x - center) * (x - center); }, center);
    const Floats offset = residue / piece.count();
    return {center, offset, maximum(squares - residue * offset, Floats{}), piece.count()};
  }

  static Stats merge(const Stats& a, const Stats& b) {
    const float count = a.count + b.count;
    const Floats gap = (b.center - a.center) + (b.offset - a.offset);
    const Floats shift = gap * (b.count / count);
    return {a.center, a.offset + shift, a.spread + b.spread + gap * shift * a.count, count};
  }

  static auto rescaler(const Stats& stats, float eps) {
    return [center = stats.center, offset = stats.offset, scale = inverse_deviation(stats, eps)](
               Floats x) { return (x - center - offset) * scale; };
  }
};

}  // namespace tinsmith::cpu::TINSMITH_ISA
