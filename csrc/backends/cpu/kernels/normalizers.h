// How a piece of a row is measured, for each op of shaders/lib/row_formulas.h.
// A piece is either one row, or, if ABREAST, a row in each lane.
#pragma once

#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {

#include "lib/row_formulas.h"

template <bool ABREAST>
struct Piece {
  static constexpr int64_t block = 512 * lanes;

  const float* values;
  int64_t size;

  [[nodiscard]] float count() const { return static_cast<float>(ABREAST ? size / lanes : size); }

  template <typename Merge>
  static Floats per_row(Floats per_lane, const Merge& merge) {
    return ABREAST ? per_lane : merge_lanes(per_lane, merge);
  }

  // `padding` must be a value whose term is zero. It goes by blocks, since the roundings of many
  // like terms all go one way.
  template <typename Term>
  [[nodiscard, gnu::always_inline]] Floats sum_of(const Term& term,
                                                  Floats padding = Floats{}) const {
    const auto add = [&](Floats sum, Floats x) { return sum + term(x); };
    const float* rest = values;
    Floats earlier{};
    for (; values + size - rest > block; rest += block)
      earlier += fold(rest, block, Floats{}, padding, add, plus);
    return per_row(earlier + fold(rest, values + size - rest, Floats{}, padding, add, plus), plus);
  }

  // It stays finite, so that a piece of all -inf sums to zero and not to NaN.
  [[nodiscard]] Floats largest() const {
    const Floats lowest = splat(std::numeric_limits<float>::lowest());
    return per_row(fold(values, size, lowest, lowest, larger, larger), larger);
  }

  [[nodiscard]] Floats largest_magnitude(Floats least) const {
    const auto step = [](Floats most, Floats x) { return larger(most, fabs(x)); };
    return per_row(fold(values, size, least, Floats{}, step, larger), larger);
  }

  // `room` may be where the values lie.
  [[nodiscard]] Piece times(Floats unit, float* room) const {
    transform(room, size, [unit](Floats x) { return x * unit; }, values);
    return {room, size};
  }

  [[nodiscard]] RowStats stats(Floats center, Floats offset, Floats spread) const {
    return {center, offset, spread, splat(1), count()};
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

template <bool ABREAST>
RowStats measure_once(Softmax, const Piece<ABREAST>& piece, Upcoming) {
  const Floats top = piece.largest();
  const auto power = [&](Floats x) { return exp_nonpositive(x - top); };
  return piece.stats(top, Floats{}, piece.sum_of(power, splat(-infinity)));
}

// The same, and writes exp(x - the largest). Memory would be idle meanwhile, so it is asked for
// what comes next.
template <bool ABREAST>
RowStats exponentiate(float* out, const Piece<ABREAST>& row, Upcoming next) {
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
  return row.stats(top, Floats{}, Piece<ABREAST>{out, size}.sum_of([](Floats x) { return x; }));
}

template <bool ABREAST>
RowStats measure_once(LogSoftmax, const Piece<ABREAST>& piece, Upcoming) {
  const Floats top = piece.largest();
  Floats maxima{};
  const auto lesser_power = [&](Floats x) {
    const Ints is_top = x - top == 0.0F;
    maxima += is_top ? splat(1) : Floats{};
    return is_top ? Floats{} : exp_nonpositive(x - top);
  };
  const Floats rest = piece.sum_of(lesser_power, splat(-infinity));
  return piece.stats(top, rest, rest + piece.per_row(maxima, plus));
}

template <bool ABREAST>
RowStats measure_once(RmsNorm, const Piece<ABREAST>& piece, Upcoming) {
  return piece.stats(Floats{}, Floats{}, piece.sum_of([](Floats x) { return x * x; }));
}

// The sums of the values' distances from `center`, and of their squares, by blocks as in `sum_of`.
// Memory would be idle meanwhile, so it is asked for what comes next.
template <bool ABREAST>
[[gnu::always_inline]] inline std::array<Floats, 2> distances(const Piece<ABREAST>& piece,
                                                              Floats center, Upcoming next) {
  constexpr int64_t block = Piece<ABREAST>::block;
  std::array<Floats, 2> totals{};
  for (int64_t first = 0; first < piece.size; first += block) {
    const int64_t end = std::min(first + block, piece.size);
    Floats sums[4] = {};
    Floats squares[4] = {};
    const auto add = [&](int chain, Floats x) {
      sums[chain] += x - center;
      squares[chain] += (x - center) * (x - center);
    };
    int64_t i = first;
    for (; i + 4 * lanes <= end; i += 4 * lanes) {
      if (next.element_size != 0) next.prefetch(i, 4 * lanes);
      for (int chain = 0; chain < 4; ++chain) add(chain, load(piece.values + i + chain * lanes));
    }
    for (; i + lanes <= end; i += lanes) add(0, load(piece.values + i));
    if (i < end) add(1, load_some(piece.values + i, end - i, center));
    totals[0] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    totals[1] += (squares[0] + squares[1]) + (squares[2] + squares[3]);
  }
  return {piece.per_row(totals[0], plus), piece.per_row(totals[1], plus)};
}

template <bool ABREAST>
RowStats measure_once(LayerNorm, const Piece<ABREAST>& piece, Upcoming next) {
  Floats center = piece.sum_of([](Floats x) { return x; }) * (1 / piece.count());
  for (bool is_final = false;; is_final = true) {
    const auto [sum, squares] = distances(piece, center, next);
    const Floats offset = sum / piece.count();
    // A long sum of like values is many steps off, and the squares about that would cancel.
    const Ints cancels = 16.0F * sum * offset > squares;
    if (is_final || !any_lane(cancels)) [[likely]]
      return piece.stats(center, offset, at_least(squares - sum * offset, 0.0F));
    center = cancels ? center + offset : center;
  }
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
