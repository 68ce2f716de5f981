#include "backends/cpu/kernels/products.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

template <int ROWS>
void multiply_rows(float* sums, int64_t sums_pitch, FloatMatrix left, const float* panel,
                   int64_t panel_pitch, int64_t rows, int64_t depth) {
  for (; rows >= ROWS;
       rows -= ROWS, sums += ROWS * sums_pitch, left.data += ROWS * left.row_stride) {
    Floats low[ROWS] = {};
    Floats high[ROWS] = {};
    for (int64_t k = 0; k < depth; ++k) {
      const Floats panel_low = load(panel + k * panel_pitch);
      const Floats panel_high = load(panel + k * panel_pitch + lanes);
#pragma GCC unroll 12
      for (int row = 0; row < ROWS; ++row) {
        const float factor = left.data[row * left.row_stride + k * left.column_stride];
        low[row] += factor * panel_low;
        high[row] += factor * panel_high;
      }
    }
#pragma GCC unroll 12
    for (int row = 0; row < ROWS; ++row) {
      float* own = sums + row * sums_pitch;
      store(own, load(own) + low[row]);
      store(own + lanes, load(own + lanes) + high[row]);
    }
  }
  if constexpr (ROWS > 1)
    multiply_rows<ROWS / 2>(sums, sums_pitch, left, panel, panel_pitch, rows, depth);
}

// The rows are cut into ROWS stretches, and one row of each is read at a time: a core gets more
// from memory through several long streams, and they share each load of the vector.
template <int ROWS, typename T>
void dots(float* sums, const T* rows, int64_t pitch, int64_t count, int64_t length,
          const float* vector) {
  const int64_t gap = count / ROWS;
  for (int64_t first = 0; first < gap; ++first) {
    const T* own = rows + first * pitch;
    Floats partial[ROWS] = {};
    int64_t i = 0;
    for (; i + lanes <= length; i += lanes) {
      for (int row = 0; row < ROWS; ++row)
        partial[row] += load(own + row * gap * pitch + i) * load(vector + i);
    }
    if (i < length) {
      const Floats rest = load_some(vector + i, length - i);
#pragma GCC unroll 8
      for (int row = 0; row < ROWS; ++row)
        partial[row] += load_some(own + row * gap * pitch + i, length - i) * rest;
    }
#pragma GCC unroll 8
    for (int row = 0; row < ROWS; ++row)
      sums[first + row * gap] += merge_lanes(partial[row], plus)[0];
  }
  if constexpr (ROWS > 1) {
    const int64_t done = gap * ROWS;
    dots<ROWS / 2>(sums + done, rows + done * pitch, pitch, count - done, length, vector);
  }
}

// In stretches, as above. Rows and sums may all fall in one set of the cache, which has eight ways.
template <typename T, size_t... ROW>
void scaled_rows(float* sums, const T* rows, int64_t pitch, int64_t count, int64_t length,
                 const float* factors, std::index_sequence<ROW...>) {
  constexpr int64_t together = sizeof...(ROW);
  const int64_t gap = count / together;
  for (int64_t first = 0; first < gap; ++first) {
    const std::array own = {factors[first + int64_t{ROW} * gap]...};
    const auto add = [own](Floats sum, auto... row) { return sum + (... + (own[ROW] * row)); };
    transform(sums, length, add, static_cast<const float*>(sums),
              (rows + (first + int64_t{ROW} * gap) * pitch)...);
  }
  if constexpr (together > 1) {
    const int64_t done = gap * together;
    scaled_rows(sums, rows + done * pitch, pitch, count - done, length, factors + done,
                std::make_index_sequence<together / 2>());
  }
}

// For rows shorter than a vector, whose sums can stay in registers.
template <typename T>
void scaled_short_rows(float* sums, const T* rows, int64_t pitch, int64_t count, int64_t length,
                       const float* factors) {
  constexpr int chains = 4;
  Floats partial[chains] = {};
  int64_t row = 0;
  // Where rows lie end to end, a load may run on into the next ones, whose lanes are dropped.
  const int64_t whole = pitch == length ? count - lanes / length : 0;
  for (; row + chains <= whole; row += chains) {
#pragma GCC unroll 4
    for (int chain = 0; chain < chains; ++chain)
      partial[chain] += factors[row + chain] * load(rows + (row + chain) * pitch);
  }
  for (; row < count; ++row) partial[0] += factors[row] * load_some(rows + row * pitch, length);
  store_some(sums, length,
             load_some(sums, length) + ((partial[0] + partial[1]) + (partial[2] + partial[3])));
}

}  // namespace

void multiply_panel(float* sums, int64_t sums_pitch, FloatMatrix left, const float* panel,
                    int64_t panel_pitch, int64_t rows, int64_t depth) {
  multiply_rows<register_rows>(sums, sums_pitch, left, panel, panel_pitch, rows, depth);
}

void add_dots(float* sums, const Rows& rows, const float* vector) {
  with_float_type(rows.first.dtype, [&]<typename T>(Tag<T>) {
    dots<8>(sums, reinterpret_cast<const T*>(rows.first.data), rows.pitch, rows.count, rows.length,
            vector);
  });
}

void add_scaled_rows(float* sums, const Rows& rows, const float* factors) {
  with_float_type(rows.first.dtype, [&]<typename T>(Tag<T>) {
    const auto* first = reinterpret_cast<const T*>(rows.first.data);
    if (rows.length > 0 && rows.length < lanes)
      return scaled_short_rows(sums, first, rows.pitch, rows.count, rows.length, factors);
    scaled_rows(sums, first, rows.pitch, rows.count, rows.length, factors,
                std::make_index_sequence<6>());
  });
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
