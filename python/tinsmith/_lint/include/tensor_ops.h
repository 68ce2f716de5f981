// What <MetalPerformancePrimitives/MetalPerformancePrimitives.h> has for matmul2d, as declarations.
#pragma once

#include "stdlib.h"

namespace mpp {
namespace tensor_ops {

// clang-format off
struct matmul2d_descriptor {
  enum class mode { multiply, multiply_accumulate };
  int m, n, k;
  constexpr matmul2d_descriptor(int m, int n, int k = -1, bool = false, bool = false, bool = false, mode = mode::multiply)
      : m(m), n(n), k(k) {}
  // Apple's compiler takes the class itself as a template's argument.
  constexpr operator int() const { return 0; }
};

#define __OPERAND(role, RANK) \
  template <typename A, typename B, typename C, typename Index = int> \
  using cooperative_tensor_##role##_t = metal::cooperative_tensor<__ELEMENT, metal::dextents<Index, RANK>, Scope>; \
  template <typename A, typename B, typename C, typename Index = int, typename... Source> \
  cooperative_tensor_##role##_t<A, B, C, Index> get_##role##_cooperative_tensor(const Source&...) const;
template <int DESCRIPTOR, typename Scope, typename... Unused>
struct matmul2d {
  using scope = Scope;
  static constexpr matmul2d_descriptor descriptor = {0, 0};
#define __ELEMENT A
  __OPERAND(left_input, 2)
#define __ELEMENT B
  __OPERAND(right_input, 2)
#define __ELEMENT C
  __OPERAND(destination, 2) __OPERAND(row_reduction_destination, 1) __OPERAND(column_reduction_destination, 1)
  template <typename A, typename B, typename C, typename Source> bool is_compatible_as_left_input(const Source&) const;
  template <typename A, typename B, typename C, typename Source> bool is_compatible_as_right_input(const Source&) const;
  template <typename Left, typename Right, typename Destination> void run(Left&, Right&, Destination&) const;
};

enum class reduction_operation { sum, max, min };
template <typename T>
struct reduction_operation_identity { static constexpr T sum_identity = T(), max_identity = T(), min_identity = T(); };
template <typename Source, typename Target>
void reduce_rows(Source&, Target&, reduction_operation = {}, typename Source::value_type = {});
template <typename Source, typename Target>
void reduce_columns(Source&, Target&, reduction_operation = {}, typename Source::value_type = {});
template <typename Source, typename Target> bool is_iterator_compatible(const Source&, const Target&);
// clang-format on

}  // namespace tensor_ops
}  // namespace mpp
