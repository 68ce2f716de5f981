#include "backends/cpu/kernels/thin_products.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

constexpr int dot_columns = 4;
constexpr int dot_rows = register_rows / 2;

// Calls pass(constant, first row) on even shares of the rows, with up to MOST in each.
template <int MOST, typename Pass>
[[gnu::always_inline]] inline void in_passes(int64_t rows, const Pass& pass) {
  for (int64_t first = 0, left = ceil_div(rows, MOST); left > 0; --left) {
    const int64_t count = ceil_div(rows - first, left);
    [&]<int... ROWS>(std::integer_sequence<int, ROWS...>) {
      ((count == ROWS + 1 ? pass(std::integral_constant<int, ROWS + 1>(), first) : void()), ...);
    }(std::make_integer_sequence<int, MOST>());
    first += count;
  }
}

// Lanes REACH apart are added: those of `a` into the lower one, and those of `b` into the upper.
template <int REACH>
Floats interleave_sums(Floats a, Floats b) {
  const Ints is_upper = (lane_numbers() & REACH) != 0;
  return (is_upper ? b : a) +
         swap_lanes<REACH>(is_upper ? a : b, std::make_index_sequence<lanes>());
}

// Memory that will be needed next, asked for at an even pace while there is arithmetic to do.
struct Ahead {
  const std::byte* place;
  int64_t pace;
};

template <int ROWS, typename T>
[[gnu::noinline]] void dot_block(float* sums, int64_t pitch, const float* left, int64_t left_pitch,
                                 const T* columns, int64_t gap, int64_t length, Ahead& ahead,
                                 int64_t ahead_gap) {
  Floats partial[ROWS][dot_columns] = {};
  const auto add = [&](int64_t i, const auto& load_column) __attribute__((always_inline)) {
    Floats rows[ROWS];
#pragma GCC unroll 6
    for (int row = 0; row < ROWS; ++row) rows[row] = load(left + row * left_pitch + i);
#pragma GCC unroll 4
    for (int column = 0; column < dot_columns; ++column) {
      const Floats values = in_register(load_column(columns + column * gap + i));
#pragma GCC unroll 6
      for (int row = 0; row < ROWS; ++row) partial[row][column] += rows[row] * values;
    }
  };
  auto [place, pace] = ahead;
  int64_t i = 0;
  for (; i + lanes <= length; i += lanes, place += pace) {
#pragma GCC unroll 4
    for (int column = 0; column < dot_columns; ++column)
      __builtin_prefetch(place + column * ahead_gap, 0, 2);
    add(i, [](const T* values) { return load(values); });
  }
  ahead.place = place;
  if (i < length) add(i, [&](const T* values) { return load_some(values, length - i); });
#pragma GCC unroll 6
  for (int row = 0; row < ROWS; ++row) {
    const Floats* own = partial[row];
    Floats four =
        interleave_sums<2>(interleave_sums<1>(own[0], own[1]), interleave_sums<1>(own[2], own[3]));
    if constexpr (lanes > 8) four += swap_lanes<lanes / 2>(four, std::make_index_sequence<lanes>());
    if constexpr (lanes > 4) four += swap_lanes<4 % lanes>(four, std::make_index_sequence<lanes>());
    for (int column = 0; column < dot_columns; ++column) sums[row * pitch + column] += four[column];
  }
}

template <typename T>
void thin_dots(float* sums, int64_t pitch, ThinRows left, const Rows& columns) {
  const auto* first = reinterpret_cast<const T*>(columns.first.data);
  const int64_t bytes = columns.pitch * int64_t{sizeof(T)};
  const int64_t whole = columns.count / dot_columns * dot_columns;
  for (int64_t column = 0; column < whole; column += dot_columns) {
    Ahead ahead = {columns.first.data + (column + dot_columns) * bytes,
                   ceil_div(lanes * int64_t{sizeof(T)}, ceil_div(left.count, dot_rows))};
    in_passes<dot_rows>(left.count, [&](auto rows, int64_t row) {
      dot_block<rows()>(sums + row * pitch + column, pitch, left.data + row * left.pitch,
                        left.pitch, first + column * columns.pitch, columns.pitch, columns.length,
                        ahead, bytes);
    });
  }
  const Rows rest = {columns.first.moved(whole * columns.pitch), columns.pitch,
                     columns.count - whole, columns.length};
  for (int64_t row = 0; row < left.count && rest.count > 0; ++row)
    add_dots(sums + row * pitch + whole, rest, left.data + row * left.pitch);
}

// The first pass over a strip reads it in place, and KEEPS a copy for the others: its rows may all
// fall in one set of the cache.
template <int ROWS, bool KEEPS, typename T>
[[gnu::noinline]] void strip_block(float* sums, int64_t pitch, const float* left, const T* strip,
                                   int64_t gap, int64_t depth, float* copy) {
  constexpr int64_t reach = 4 * cache_line / sizeof(T);
  Floats low[ROWS] = {};
  Floats high[ROWS] = {};
  for (int64_t k = 0; k < depth; ++k, strip += gap) {
    const Floats strip_low = load(strip);
    const Floats strip_high = load(strip + lanes);
    if constexpr (KEEPS) {
      for (int64_t column = 0; column < panel_width; column += cache_line / sizeof(T))
        __builtin_prefetch(strip + reach + column, 0, 2);
      store(copy + k * panel_width, strip_low);
      store(copy + k * panel_width + lanes, strip_high);
    }
#pragma GCC unroll 12
    for (int row = 0; row < ROWS; ++row) {
      const float factor = left[row * strip_depth + k];
      low[row] += factor * strip_low;
      high[row] += factor * strip_high;
    }
  }
#pragma GCC unroll 12
  for (int row = 0; row < ROWS; ++row) {
    float* own = sums + row * pitch;
    store(own, load(own) + low[row]);
    store(own + lanes, load(own + lanes) + high[row]);
  }
}

template <typename T>
void thin_strips(float* sums, int64_t pitch, ThinRows left, const Rows& rows) {
  alignas(cache_line) std::array<float, strip_depth * panel_width> copy;
  for (int64_t column = 0; column < rows.length; column += panel_width) {
    const T* strip = reinterpret_cast<const T*>(rows.first.data) + column;
    const int64_t width = rows.length - column;
    if (width < panel_width) {
      copy.fill(0);
      read_matrix(copy.data(), panel_width, rows.first.from(column), rows.pitch, rows.count, width);
    }
    in_passes<register_rows>(left.count, [&](auto count, int64_t row) {
      float* own = sums + row * pitch + column;
      const float* factors = left.data + row * strip_depth;
      if (row == 0 && width >= panel_width) {
        strip_block<count(), true>(own, pitch, factors, strip, rows.pitch, rows.count, copy.data());
      } else {
        strip_block<count(), false>(own, pitch, factors, copy.data(), panel_width, rows.count,
                                    nullptr);
      }
    });
  }
}

}  // namespace

void add_thin_dots(float* sums, int64_t pitch, ThinRows left, const Rows& columns) {
  with_float_type(columns.first.dtype,
                  [&]<typename T>(Tag<T>) { thin_dots<T>(sums, pitch, left, columns); });
}

void add_thin_strips(float* sums, int64_t pitch, ThinRows left, const Rows& rows) {
  with_float_type(rows.first.dtype,
                  [&]<typename T>(Tag<T>) { thin_strips<T>(sums, pitch, left, rows); });
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
