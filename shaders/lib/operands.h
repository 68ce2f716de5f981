// What an element-wise functor is given.
#pragma once

#include "lib/convert.h"

template <typename T>
inline T from_bits(uint64_t bits) {
  return T(bits);
}
template <>
inline float from_bits<float>(uint64_t bits) {
  return as_type<float>(uint(bits));
}
template <>
inline Float64 from_bits<Float64>(uint64_t bits) {
  return {bits};
}

template <typename T>
struct OperandCast {
  static T of(T value) { return value; }
  template <typename From>
  static T of(From value) {
    return convert<T>(value);
  }
};

// In the compute type of T. A bool goes by way of a Flag, so that any value but zero is true.
template <typename T, typename From>
inline Compute<T> as_operand(From value) {
  return widen(OperandCast<conditional_t<is_same<T, Flag>::value, Flag, Compute<T>>>::of(value));
}
