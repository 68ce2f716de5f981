// Shifts and conversions of scalars, where C++ leaves a result undefined and a GPU does not.
#pragma once

#include "reals.h"

namespace msl_detail {

// A real number that an integer can't hold becomes the nearest that it can, and NaN becomes zero.
template <typename To, typename From>
constexpr To converted(From value) {
  if constexpr (is_real<From> && is_integer<To> && !metal::is_same_v<To, bool>) {
    constexpr To most = To(~0ul >> (64 - 8 * sizeof(To) + has_sign<To>));
    constexpr To least = To(~most);
    const float real = float(value);
    return real >= float(most) ? most : real > float(least) ? To(real) : real == real ? least : 0;
  } else {
    return To(value);
  }
}

template <typename To>
struct Converted {
  To value;
  template <typename From>
  constexpr explicit Converted(From from) : value(msl_detail::converted<To>(from)) {}
  constexpr operator To() const { return value; }
};

template <typename T, typename Plain = metal::remove_cv_t<metal::remove_reference_t<T>>>
using WholeOrVoid =
    metal::conditional_t<is_integer<Plain> && !metal::is_same_v<Plain, bool>, Plain, void>;

template <typename To, typename From>
using IfTruncated = If<is_real<From> && !metal::is_same_v<To, void>>;

template <typename To>
struct Saturating {
  template <typename From, IfTruncated<To, From> = 0>
  friend constexpr To operator,(Saturating, From value) {
    return msl_detail::converted<To>(value);
  }
};

// The translator turns `T t = x` into `T t = (Into<T>(), x)`, and so with each other conversion.
template <typename T>
using Into = Saturating<WholeOrVoid<T>>;

template <typename Real>
struct RealOperand {
  Real value;

#define MSL_SATURATING_UPDATE(op, assign)                                       \
  template <typename T>                                                         \
  friend constexpr T& operator assign(T& target, RealOperand by) {              \
    target = msl_detail::converted<metal::remove_cv_t<T>>(+target op by.value); \
    return target;                                                              \
  }
  MSL_SATURATING_UPDATE(+, +=)
  MSL_SATURATING_UPDATE(-, -=)
  MSL_SATURATING_UPDATE(*, *=)
  MSL_SATURATING_UPDATE(/, /=)
};

template <typename To>
struct Updating {
  template <typename From, IfTruncated<To, From> = 0>
  friend constexpr RealOperand<From> operator,(Updating, From value) {
    return {value};
  }
};

// And `t += x` into `t += (UpdateOf<T>(), x)`.
template <typename T>
using UpdateOf = Updating<WholeOrVoid<T>>;

// The translator turns `(T)x` into `(T)(Cast<T>)x`.
template <typename T, typename Plain = metal::remove_cv_t<T>>
using Cast =
    metal::conditional_t<is_integer<Plain> && !metal::is_same_v<Plain, bool>, Converted<Plain>, T>;

// A shift takes its count modulo the width of what is shifted.
template <typename T>
constexpr int shift_count(T count) {
  return int(count & (8 * sizeof(T) - 1));
}

// An enum class has only the operators that its author gave it.
template <typename T>
constexpr bool has_plain_shifts = is_integer_or_enum<T> && converts<T, long>;

template <typename Value, typename Count>
constexpr auto masked_count(Count count) {
  if constexpr (has_plain_shifts<Count>) {
    return msl_detail::shift_count(decltype(+Value())(count));
  } else {
    return count;
  }
}

template <typename T>
struct Shifted {
  T value;

  template <typename Count>
  constexpr auto operator<<(Count count) const {
    return value << msl_detail::masked_count<T>(count);
  }
  template <typename Count>
  constexpr auto operator>>(Count count) const {
    return value >> msl_detail::masked_count<T>(count);
  }
};

// The translator turns `a << b` into `a << Shift() << b`, which needs no knowledge of where the
// operands end. Anything but an integer passes through.
struct Shift {
#define MSL_SHIFT_OPERAND(op)                                                            \
  template <typename T, If<has_plain_shifts<T>> = 0>                                     \
  friend constexpr Shifted<T> operator op(T value, Shift) {                              \
    return {value};                                                                      \
  }                                                                                      \
  template <typename T,                                                                  \
            If<!has_plain_shifts<metal::remove_cv_t<metal::remove_reference_t<T>>>> = 0> \
  friend constexpr T&& operator op(T&& value, Shift) {                                   \
    return static_cast<T&&>(value);                                                      \
  }
  MSL_SHIFT_OPERAND(<<)
  MSL_SHIFT_OPERAND(>>)
};

template <typename Value>
struct Masking {
  template <typename Count, If<has_plain_shifts<Count> && !metal::is_same_v<Value, void>> = 0>
  friend constexpr int operator,(Masking, Count count) {
    return msl_detail::masked_count<Value>(count);
  }
};

// And `a <<= b` into `a <<= (ShiftOf<A>(), b)`.
template <typename T>
using ShiftOf = Masking<WholeOrVoid<T>>;

}  // namespace msl_detail
