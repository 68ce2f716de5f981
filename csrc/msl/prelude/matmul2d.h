// mpp::tensor_ops::matmul2d. Each thread works out its own elements, and sums in float or int.
#pragma once

#include "cooperative.h"
#include "numeric_limits.h"

namespace mpp {
namespace tensor_ops {

struct matmul2d_descriptor {
  enum class mode { multiply, multiply_accumulate };

  int m, n, k;
  bool transpose_left, transpose_right, relaxed_precision;
  mode matmul_mode;

  constexpr matmul2d_descriptor(int rows, int columns, int depth = -1, bool turns_left = false,
                                bool turns_right = false, bool is_relaxed = false,
                                mode how = mode::multiply)
      : m(rows),
        n(columns),
        k(depth),
        transpose_left(turns_left),
        transpose_right(turns_right),
        relaxed_precision(is_relaxed),
        matmul_mode(how) {}

  // C++17 takes no class as a template's argument, so it travels as a number.
  constexpr operator ulong() const {
    return ulong(m) << 48 | ulong(n) << 32 | ulong(k + 1) << 4 | ulong(matmul_mode) << 3 |
           relaxed_precision << 2 | transpose_right << 1 | transpose_left;
  }
  static constexpr matmul2d_descriptor msl_from(ulong code) {
    return {int(code >> 48), int(code >> 32 & 0xffff), int(uint(code) >> 4) - 1, bool(code & 1),
            bool(code & 2),  bool(code & 4),           mode(code >> 3 & 1)};
  }
};

template <ulong CODE, typename Scope, typename... Unused>
class matmul2d {
 public:
  static constexpr matmul2d_descriptor descriptor = matmul2d_descriptor::msl_from(CODE);
  using scope = Scope;

 private:
  static constexpr int M = descriptor.m, N = descriptor.n, K = descriptor.k;
  static constexpr bool turns_left = descriptor.transpose_left;
  static constexpr bool turns_right = descriptor.transpose_right;
  static constexpr bool adds =
      descriptor.matmul_mode == matmul2d_descriptor::mode::multiply_accumulate;

  template <typename Target, typename Source>
  static Target copied(const Source& source) {
    static_assert(metal::is_same_v<decltype(Target::msl_layout), decltype(Source::msl_layout)>,
                  "this cooperative tensor has another shape than the input");
    Target target;
    for (int i = 0; i < target.get_capacity(); ++i)
      target[i] = typename Target::value_type(source[i]);
    return target;
  }

  // Adds the product to `sums`, as far as the factors reach.
  template <typename Left, typename Right, typename Sums>
  static void add_product(const Left& a, const Right& b, Sums& sums) {
    using T = typename Sums::value_type;
    using Wide = metal::conditional_t<msl_detail::is_real<T>, float, int>;
    const long rows = turns_left ? a.msl_columns() : a.msl_rows();
    const long columns = turns_right ? b.msl_rows() : b.msl_columns();
    const long depth = K >= 0 ? K : turns_left ? a.msl_rows() : a.msl_columns();
    for (int i = 0; i < sums.get_capacity(); ++i) {
      const auto [row, column] = sums.msl_layout.cell(i);
      Wide sum = adds ? Wide(sums[i]) : Wide(0);
      const bool is_inside = row < M && row < rows && column < N && column < columns;
      for (long k = 0; is_inside && k < depth; ++k) {
        sum += Wide(turns_left ? a.msl_at(k, row) : a.msl_at(row, k)) *
               Wide(turns_right ? b.msl_at(column, k) : b.msl_at(k, column));
      }
      sums[i] = T(sum);
    }
    if (sums.msl_layout.own == 0) msl_detail::count_products(M * N * depth / 512);
  }

  static void meet(msl_detail::Site site) {
    if (Scope::msl_threads > 1) msl_detail::wait_for_simdgroup(site);
  }

 public:
  template <typename A, typename B, typename C, typename Index = int>
  using cooperative_tensor_left_input_t =
      msl_detail::CooperativeMatrix<A, Index, turns_left ? K : M, turns_left ? M : K, Scope>;
  template <typename A, typename B, typename C, typename Index = int>
  using cooperative_tensor_right_input_t =
      msl_detail::CooperativeMatrix<B, Index, turns_right ? N : K, turns_right ? K : N, Scope>;
  template <typename Left, typename Right, typename C, typename Index = int>
  using cooperative_tensor_destination_t = msl_detail::CooperativeMatrix<C, Index, M, N, Scope>;
  template <typename Left, typename Right, typename C, typename Index = int>
  using cooperative_tensor_row_reduction_destination_t =
      msl_detail::CooperativeVector<C, Index, M, Scope>;
  template <typename Left, typename Right, typename C, typename Index = int>
  using cooperative_tensor_column_reduction_destination_t =
      msl_detail::CooperativeVector<C, Index, N, Scope>;

#define MSL_OPERAND(role)                                                                 \
  template <typename A, typename B, typename C, typename Index = int>                     \
  cooperative_tensor_##role##_t<A, B, C, Index> get_##role##_cooperative_tensor() const { \
    return {};                                                                            \
  }
#define MSL_INPUT(role)                                                                    \
  MSL_OPERAND(role)                                                                        \
  template <typename A, typename B, typename C, typename Index = int, typename Source>     \
  auto get_##role##_cooperative_tensor(const Source& source) const {                       \
    return copied<cooperative_tensor_##role##_t<A, B, C, Index>>(source);                  \
  }                                                                                        \
  template <typename A, typename B, typename C, typename Source>                           \
  bool is_compatible_as_##role(const Source&) const {                                      \
    return metal::is_same_v<decltype(Source::msl_layout),                                  \
                            decltype(cooperative_tensor_##role##_t<A, B, C>::msl_layout)>; \
  }
  MSL_INPUT(left_input)
  MSL_INPUT(right_input)
  MSL_OPERAND(destination)
  MSL_OPERAND(row_reduction_destination)
  MSL_OPERAND(column_reduction_destination)

  template <typename Left, typename Right, typename Destination>
  void run(Left& left, Right& right, Destination& destination,
           msl_detail::Site site = msl_detail::call_site()) const {
    static_assert(!msl_detail::is_cooperative<Left> || !msl_detail::is_cooperative<Right> ||
                      ((M == 16 || M == 32) && (N == 16 || N == 32) && (K == 16 || K == 32) &&
                       M + N + K > 48),
                  "with two cooperative inputs, M, N and K are 16 or 32, and one of them is 32");
    meet(site);
    const auto a = msl_detail::whole(left, site);
    const auto b = msl_detail::whole(right, site);
    if constexpr (msl_detail::is_cooperative<Destination>) {
      add_product(a, b, destination);
    } else {
      cooperative_tensor_destination_t<Left, Right, typename Destination::value_type> sums;
      if (adds) sums.load(destination);
      add_product(a, b, sums);
      sums.store(destination);
    }
    meet(site);
  }
};

enum class reduction_operation { sum, max, min };

template <typename T>
struct reduction_operation_identity {
  static constexpr T sum_identity = T(0);
  static constexpr T max_identity = metal::numeric_limits<T>::lowest();
  static constexpr T min_identity = metal::numeric_limits<T>::max();
};

template <bool ALONG_ROWS, typename Source, typename Target, typename T>
inline void msl_reduce(Source& source, Target& target, reduction_operation how, T identity,
                       msl_detail::Site site) {
  const auto all = msl_detail::whole(source, site);
  for (int i = 0; i < target.get_capacity(); ++i) {
    if (!target.is_valid_element(i)) continue;
    const int line = target.msl_layout.cell(i).column;
    T total = identity;
    for (long at = 0; at < (ALONG_ROWS ? all.msl_columns() : all.msl_rows()); ++at) {
      const T value = ALONG_ROWS ? all.msl_at(line, at) : all.msl_at(at, line);
      const bool replaces = how == reduction_operation::max ? value > total : value < total;
      total = how == reduction_operation::sum ? T(total + value) : replaces ? value : total;
    }
    target[i] = total;
  }
  msl_detail::wait_for_simdgroup(site);
}

#define MSL_REDUCTION(name, along_rows)                                                        \
  template <typename Source, typename Target, typename T = typename Source::value_type>        \
  inline void name(                                                                            \
      Source& source, Target& target, reduction_operation how = reduction_operation::sum,      \
      msl_detail::Given<T> identity = T(0), msl_detail::Site site = msl_detail::call_site()) { \
    msl_reduce<along_rows>(source, target, how, identity, site);                               \
  }
MSL_REDUCTION(reduce_rows, true)
MSL_REDUCTION(reduce_columns, false)

template <typename Source, typename Target>
inline bool is_iterator_compatible(const Source&, const Target&) {
  return metal::is_same_v<decltype(Source::msl_layout), decltype(Target::msl_layout)>;
}

}  // namespace tensor_ops
}  // namespace mpp
