// array and uniform.
#pragma once

#include "base.h"

namespace metal {

template <typename T, size_t N>
struct array {
  using msl_element = T;
  using value_type = T;
  T msl_elements[N > 0 ? N : 1];

  constexpr auto& msl_contents() { return msl_elements; }
  constexpr size_t size() const { return N; }
  constexpr bool empty() const { return N == 0; }

#define MSL_ARRAY_ACCESS(qualifier)                                       \
  constexpr qualifier T& operator[](size_t i) qualifier {                 \
    return msl_elements[msl_detail::within(i, N, "an array")];            \
  }                                                                       \
  constexpr qualifier T& front() qualifier { return msl_elements[0]; }    \
  constexpr qualifier T& back() qualifier { return msl_elements[N - 1]; } \
  constexpr qualifier T* data() qualifier { return msl_elements; }        \
  constexpr qualifier T* begin() qualifier { return msl_elements; }       \
  constexpr qualifier T* end() qualifier { return msl_elements + N; }
  MSL_ARRAY_ACCESS()
  MSL_ARRAY_ACCESS(const)
};

// Only a hint to Apple's compiler.
template <typename T>
using uniform = T;
template <typename T>
constexpr T make_uniform(T value) {
  return value;
}

}  // namespace metal
