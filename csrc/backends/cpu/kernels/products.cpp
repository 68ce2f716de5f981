#include "backends/cpu/kernels/products.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Two vectors of sums to a row, in all but a few of the registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int register_rows = 12;
#else
constexpr int register_rows = 6;
#endif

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

// Several rows at a time keep several streams of memory going, and share each load of the vector.
template <int ROWS, typename T>
void dots(float* sums, const T* rows, int64_t pitch, int64_t count, int64_t length,
          const float* vector) {
  for (; count >= ROWS; count -= ROWS, sums += ROWS, rows += ROWS * pitch) {
    Floats partial[ROWS] = {};
    int64_t i = 0;
    for (; i + lanes <= length; i += lanes) {
      for (int row = 0; row < ROWS; ++row)
        partial[row] += load(rows + row * pitch + i) * load(vector + i);
    }
    for (int row = 0; row < ROWS; ++row) {
      if (i < length)
        partial[row] +=
            load_some(rows + row * pitch + i, length - i) * load_some(vector + i, length - i);
      sums[row] += merge_lanes(partial[row], plus)[0];
    }
  }
  if constexpr (ROWS > 1) dots<1>(sums, rows, pitch, count, length, vector);
}

template <typename T>
void scaled_rows(float* sums, const T* rows, int64_t pitch, int64_t count, int64_t length,
                 const float* factors) {
  const float* so_far = sums;
  for (; count >= 4; count -= 4, factors += 4, rows += 4 * pitch) {
    const auto add_four = [f = std::array{factors[0], factors[1], factors[2], factors[3]}](
                              Floats sum, Floats a, Floats b, Floats c, Floats d) {
      return sum + (f[0] * a + f[1] * b + f[2] * c + f[3] * d);
    };
    transform(sums, length, add_four, so_far, rows, rows + pitch, rows + 2 * pitch,
              rows + 3 * pitch);
  }
  for (; count > 0; --count, ++factors, rows += pitch) {
    transform(
        sums, length, [factor = *factors](Floats sum, Floats x) { return sum + factor * x; },
        so_far, rows);
  }
}

}  // namespace

void multiply_panel(float* sums, int64_t sums_pitch, FloatMatrix left, const float* panel,
                    int64_t panel_pitch, int64_t rows, int64_t depth) {
  multiply_rows<register_rows>(sums, sums_pitch, left, panel, panel_pitch, rows, depth);
}

void add_dots(float* sums, const Rows& rows, const float* vector) {
  with_float_type(rows.first.dtype, [&]<typename T>(Tag<T>) {
    dots<4>(sums, reinterpret_cast<const T*>(rows.first.data), rows.pitch, rows.count, rows.length,
            vector);
  });
}

void add_scaled_rows(float* sums, const Rows& rows, const float* factors) {
  with_float_type(rows.first.dtype, [&]<typename T>(Tag<T>) {
    scaled_rows(sums, reinterpret_cast<const T*>(rows.first.data), rows.pitch, rows.count,
                rows.length, factors);
  });
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
