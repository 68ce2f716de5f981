// simdgroup_matrix, on the target's MatrixShare. Products are summed in float.
#pragma once

#include "lanes.h"

namespace metal {

template <typename T, int COLUMNS, int ROWS = COLUMNS>
struct simdgroup_matrix {
  static_assert(msl_detail::is_real<T> && COLUMNS == 8 && ROWS == 8,
                "a simdgroup_matrix holds 8 by 8 of half, bfloat or float");
  msl_detail::MatrixShare<T> msl_share = {};

  simdgroup_matrix() = default;

  template <typename Scalar, msl_detail::If<msl_detail::is_number<Scalar>> = 0>
  explicit simdgroup_matrix(Scalar diagonal, msl_detail::Site site = msl_detail::call_site()) {
    const uint2 place = msl_detail::first_held_place(site);
    if (place.x == place.y) thread_elements()[0] = T(diagonal);
    if (place.x + 1 == place.y) thread_elements()[1] = T(diagonal);
  }

  auto& msl_contents() { return msl_share.held; }
  auto& thread_elements() { return msl_share.held; }
  const auto& thread_elements() const { return msl_share.held; }

  friend simdgroup_matrix operator*(const simdgroup_matrix& a, const simdgroup_matrix& b) {
    simdgroup_matrix product;
    simdgroup_multiply(product, a, b);
    return product;
  }
};

using simdgroup_half8x8 = simdgroup_matrix<half, 8, 8>;
using simdgroup_bfloat8x8 = simdgroup_matrix<bfloat, 8, 8>;
using simdgroup_float8x8 = simdgroup_matrix<float, 8, 8>;

template <typename T, int COLUMNS, int ROWS = COLUMNS, typename Scalar>
inline simdgroup_matrix<T, COLUMNS, ROWS> make_filled_simdgroup_matrix(Scalar value) {
  simdgroup_matrix<T, COLUMNS, ROWS> filled;
  filled.thread_elements()[0] = filled.thread_elements()[1] = T(value);
  return filled;
}

template <typename T>
inline void simdgroup_load(simdgroup_matrix<T, 8, 8>& target, const T* source, ulong pitch = 8,
                           ulong2 origin = 0, bool is_transposed = false,
                           msl_detail::Site site = msl_detail::call_site()) {
  msl_detail::load_matrix<T>(target.msl_share,
                             {source + (origin.y * pitch + origin.x), pitch, is_transposed}, site);
}

template <typename T>
inline void simdgroup_store(const simdgroup_matrix<T, 8, 8>& source, T* target, ulong pitch = 8,
                            ulong2 origin = 0, bool is_transposed = false,
                            msl_detail::Site site = msl_detail::call_site()) {
  msl_detail::store_matrix<T>(source.msl_share,
                              {target + (origin.y * pitch + origin.x), pitch, is_transposed}, site);
}

template <typename T, typename A, typename B, typename C>
inline void simdgroup_multiply_accumulate(simdgroup_matrix<T, 8, 8>& result,
                                          const simdgroup_matrix<A, 8, 8>& a,
                                          const simdgroup_matrix<B, 8, 8>& b,
                                          const simdgroup_matrix<C, 8, 8>& c,
                                          msl_detail::Site site = msl_detail::call_site()) {
  const float2 sums = msl_detail::add_product({c.thread_elements()[0], c.thread_elements()[1]},
                                              a.msl_share, b.msl_share, site);
  result.thread_elements()[0] = T(sums.x);
  result.thread_elements()[1] = T(sums.y);
}

template <typename T, typename A, typename B>
inline void simdgroup_multiply(simdgroup_matrix<T, 8, 8>& result,
                               const simdgroup_matrix<A, 8, 8>& a,
                               const simdgroup_matrix<B, 8, 8>& b,
                               msl_detail::Site site = msl_detail::call_site()) {
  metal::simdgroup_multiply_accumulate(result, a, b, simdgroup_float8x8(), site);
}

}  // namespace metal
