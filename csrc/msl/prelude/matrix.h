// floatNxM and halfNxM, which have N columns of M rows.
#pragma once

#include "vector.h"

namespace msl_builtin {

template <typename T, int ROWS, typename ColumnIndices>
struct Columns;

template <typename T, int ROWS, int... C>
struct Columns<T, ROWS, msl_detail::Indices<C...>> {
  vec<T, ROWS> columns[sizeof...(C)];

  Columns() = default;
  constexpr Columns(metal::enable_if_t<(C >= 0), vec<T, ROWS>>... given) : columns{given...} {}
};

}  // namespace msl_builtin

namespace metal {

template <typename T, int COLUMNS, int ROWS = COLUMNS>
struct matrix : msl_builtin::Columns<T, ROWS, msl_detail::IndicesBelow<COLUMNS>> {
  using msl_element = T;
  using msl_columns = msl_builtin::Columns<T, ROWS, msl_detail::IndicesBelow<COLUMNS>>;
  using msl_columns::columns;
  using msl_columns::msl_columns;

  matrix() = default;
  constexpr auto& msl_contents() { return columns; }

  template <typename Scalar, msl_detail::If<msl_detail::is_number<Scalar>> = 0>
  constexpr matrix(Scalar diagonal) : msl_columns() {
    for (int i = 0; i < COLUMNS && i < ROWS; ++i) columns[i].msl_at(i) = T(diagonal);
  }

  template <typename... Scalars, msl_detail::If<sizeof...(Scalars) == COLUMNS * ROWS> = 0>
  constexpr matrix(Scalars... scalars) : msl_columns() {
    const T given[] = {T(scalars)...};
    for (int i = 0; i < COLUMNS * ROWS; ++i) columns[i / ROWS].msl_at(i % ROWS) = given[i];
  }

  template <typename Other>
  constexpr explicit matrix(const matrix<Other, COLUMNS, ROWS>& other) : msl_columns() {
    for (int i = 0; i < COLUMNS; ++i) columns[i] = vec<T, ROWS>(other[i]);
  }

  constexpr vec<T, ROWS>& operator[](int column) {
    return columns[msl_detail::within(column, COLUMNS, "a matrix")];
  }
  constexpr const vec<T, ROWS>& operator[](int column) const {
    return columns[msl_detail::within(column, COLUMNS, "a matrix")];
  }

  friend constexpr matrix operator+(matrix a, const matrix& b) {
    for (int i = 0; i < COLUMNS; ++i) a[i] += b[i];
    return a;
  }
  friend constexpr matrix operator-(const matrix& a, const matrix& b) { return a + -b; }
  friend constexpr matrix operator-(const matrix& a) { return a * -1; }

  template <typename Scalar, msl_detail::If<msl_detail::is_number<Scalar>> = 0>
  friend constexpr matrix operator*(matrix a, Scalar factor) {
    for (int i = 0; i < COLUMNS; ++i) a[i] *= factor;
    return a;
  }
  template <typename Scalar, msl_detail::If<msl_detail::is_number<Scalar>> = 0>
  friend constexpr matrix operator*(Scalar factor, const matrix& a) {
    return a * factor;
  }
  template <typename Scalar, msl_detail::If<msl_detail::is_number<Scalar>> = 0>
  friend constexpr matrix operator/(matrix a, Scalar divisor) {
    for (int i = 0; i < COLUMNS; ++i) a[i] /= divisor;
    return a;
  }

  friend constexpr vec<T, ROWS> operator*(const matrix& a, vec<T, COLUMNS> column) {
    vec<T, ROWS> total = a[0] * column.msl_at(0);
    for (int i = 1; i < COLUMNS; ++i) total += a[i] * column.msl_at(i);
    return total;
  }
  friend constexpr vec<T, COLUMNS> operator*(vec<T, ROWS> row, const matrix& a) {
    vec<T, COLUMNS> total = 0;
    for (int i = 0; i < COLUMNS * ROWS; ++i)
      total.msl_at(i / ROWS) += row.msl_at(i % ROWS) * a[i / ROWS].msl_at(i % ROWS);
    return total;
  }
  template <int N>
  friend constexpr matrix<T, N, ROWS> operator*(const matrix& a, const matrix<T, N, COLUMNS>& b) {
    matrix<T, N, ROWS> product = {};
    for (int i = 0; i < N; ++i) product[i] = a * b[i];
    return product;
  }

  constexpr matrix& operator+=(const matrix& other) { return *this = *this + other; }
  constexpr matrix& operator-=(const matrix& other) { return *this = *this - other; }
  template <typename Factor>
  constexpr matrix& operator*=(const Factor& factor) {
    return *this = *this * factor;
  }
  template <typename Scalar>
  constexpr matrix& operator/=(Scalar divisor) {
    return *this = *this / divisor;
  }
};

template <typename T, int COLUMNS, int ROWS>
constexpr matrix<T, ROWS, COLUMNS> transpose(const matrix<T, COLUMNS, ROWS>& a) {
  matrix<T, ROWS, COLUMNS> turned = {};
  for (int i = 0; i < COLUMNS * ROWS; ++i)
    turned[i % ROWS].msl_at(i / ROWS) = a[i / ROWS].msl_at(i % ROWS);
  return turned;
}

template <typename T, int N>
constexpr T determinant(const matrix<T, N, N>& a) {
  if constexpr (N == 2) {
    return float(a[0].x) * float(a[1].y) - float(a[1].x) * float(a[0].y);
  } else {
    float total = 0;
    for (int left_out = 0; left_out < N; ++left_out) {
      matrix<float, N - 1, N - 1> rest = {};
      for (int i = 0; i < N - 1; ++i) {
        for (int j = 0; j < N - 1; ++j) rest[i].msl_at(j) = a[i + (i >= left_out)].msl_at(j + 1);
      }
      total += (left_out % 2 == 0 ? 1.0f : -1.0f) * a[left_out].x * metal::determinant(rest);
    }
    return total;
  }
}

#define MSL_MATRICES_OF(T, COLUMNS)             \
  using T##COLUMNS##x2 = matrix<T, COLUMNS, 2>; \
  using T##COLUMNS##x3 = matrix<T, COLUMNS, 3>; \
  using T##COLUMNS##x4 = matrix<T, COLUMNS, 4>;
MSL_MATRICES_OF(half, 2)
MSL_MATRICES_OF(half, 3)
MSL_MATRICES_OF(half, 4)
MSL_MATRICES_OF(float, 2)
MSL_MATRICES_OF(float, 3)
MSL_MATRICES_OF(float, 4)

}  // namespace metal
