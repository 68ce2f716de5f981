// half and bfloat, and as_type. An operation computes in float and rounds its result, which for
// + - * and / gives the correctly rounded value.
#pragma once

#include "traits.h"

namespace msl_detail {

struct FromBits {};

// A number that stood alone in braces. It acts as that number, but to a vector's braces.
template <typename T, bool IS_CLASS = is_one_of<T, half, bfloat>>
struct Lone {
  T msl_value;
  constexpr operator T() const { return msl_value; }
};
template <typename T>
struct Lone<T, true> : T {};

// Whether an operation on an A and a B is one of type Real. With a float it is C++'s own.
template <typename Real, typename A, typename B>
constexpr bool computes_in = (metal::is_same_v<A, Real> || is_integer_or_enum<A>) &&
                             (metal::is_same_v<B, Real> || is_integer_or_enum<B>);

template <typename From, typename Real, typename = Real>
constexpr bool has_conversion = false;
template <typename From, typename Real>
constexpr bool has_conversion<From, Real, decltype(metal::declval<From>().operator Real())> = true;

// A class that converts to a built-in number reaches a 16-bit real that way, if it has no other.
template <typename From, typename Real, bool IS_NUMBER = is_number<From>>
constexpr bool rounds_to = !metal::is_same_v<From, Real>;
template <typename From, typename Real>
constexpr bool rounds_to<From, Real, false> = converts<From, float> && !has_conversion<From, Real>;

}  // namespace msl_detail

namespace msl_builtin {

template <typename Real>
struct Real16 {
  ushort msl_bits;

#define MSL_REAL_ARITHMETIC(op, assign)                                                      \
  template <typename A, typename B, msl_detail::If<msl_detail::computes_in<Real, A, B>> = 0> \
  friend constexpr Real operator op(A a, B b) {                                              \
    return Real(float(Real(a)) op float(Real(b)));                                           \
  }                                                                                          \
  template <typename B, msl_detail::If<msl_detail::converts<B, float>> = 0>                  \
  friend constexpr Real& operator assign(Real& a, B b) {                                     \
    return a = Real(a op b);                                                                 \
  }                                                                                          \
  template <typename A, typename B,                                                          \
            msl_detail::If<msl_detail::is_integer<A> && metal::is_same_v<B, Real>> = 0>      \
  friend constexpr A& operator assign(A& a, B b) {                                           \
    return a = A(a op b);                                                                    \
  }
#define MSL_REAL_COMPARISON(op)                                                              \
  template <typename A, typename B, msl_detail::If<msl_detail::computes_in<Real, A, B>> = 0> \
  friend constexpr bool operator op(A a, B b) {                                              \
    return float(Real(a)) op float(Real(b));                                                 \
  }
  MSL_REAL_ARITHMETIC(+, +=)
  MSL_REAL_ARITHMETIC(-, -=)
  MSL_REAL_ARITHMETIC(*, *=)
  MSL_REAL_ARITHMETIC(/, /=)
  MSL_REAL_COMPARISON(==)
  MSL_REAL_COMPARISON(!=)
  MSL_REAL_COMPARISON(<)
  MSL_REAL_COMPARISON(>)
  MSL_REAL_COMPARISON(<=)
  MSL_REAL_COMPARISON(>=)

  constexpr Real operator+() const { return Real(msl_detail::FromBits(), msl_bits); }
  constexpr Real operator-() const { return Real(msl_detail::FromBits(), msl_bits ^ 0x8000); }
  friend constexpr Real& operator++(Real& a) { return a += 1; }
  friend constexpr Real& operator--(Real& a) { return a -= 1; }
  friend constexpr Real operator++(Real& a, int) {
    const Real before = a;
    return ++a, before;
  }
  friend constexpr Real operator--(Real& a, int) {
    const Real before = a;
    return --a, before;
  }
};

struct half : Real16<half> {
  half() = default;
  constexpr half(msl_detail::FromBits, ushort bits) : Real16{bits} {}
  template <typename T,
            msl_detail::If<msl_detail::rounds_to<T, half> && !metal::is_same_v<T, bfloat>> = 0>
  constexpr half(T value) : Real16{msl_detail::float_to_half(float(value))} {}
  template <typename T, msl_detail::If<metal::is_same_v<T, bfloat>> = 0>
  constexpr explicit half(T value) : half(float(value)) {}

  constexpr operator float() const { return msl_detail::half_to_float(msl_bits); }
};

struct bfloat : Real16<bfloat> {
  bfloat() = default;
  constexpr bfloat(msl_detail::FromBits, ushort bits) : Real16{bits} {}
  template <typename T, msl_detail::If<msl_detail::is_integer_or_enum<T>> = 0>
  constexpr bfloat(T value) : bfloat(msl_detail::sticky_float(value)) {}
  template <typename T, msl_detail::If<msl_detail::is_integer_or_enum<T>> = 0>
  constexpr bfloat(msl_detail::Lone<T> lone) : bfloat(lone.msl_value) {}
  template <typename T, msl_detail::If<msl_detail::rounds_to<T, bfloat> &&
                                       !msl_detail::is_integer_or_enum<T>> = 0>
  constexpr explicit bfloat(T value) : Real16{msl_detail::float_to_bfloat(float(value))} {}

  constexpr operator float() const { return msl_detail::float_of_bits(uint(msl_bits) << 16); }
};

}  // namespace msl_builtin

// A constant expression between scalars.
template <typename To, typename From>
constexpr To as_type(From value) {
  static_assert(sizeof(To) == sizeof(From), "as_type needs two types of one size");
  using Plain = metal::remove_cv_t<To>;
  if constexpr (!msl_detail::is_number<From> || !msl_detail::is_number<Plain>) {
    return msl_detail::copy_bits<Plain>(value);
  } else if constexpr (metal::is_same_v<From, float>) {
    return as_type<To>(msl_detail::bits_of_float(value));
  } else if constexpr (msl_detail::is_one_of<From, half, bfloat>) {
    return as_type<To>(value.msl_bits);
  } else if constexpr (metal::is_same_v<Plain, float>) {
    return msl_detail::float_of_bits(uint(value));
  } else if constexpr (msl_detail::is_one_of<Plain, half, bfloat>) {
    return To(msl_detail::FromBits(), ushort(value));
  } else {
    return To(value);
  }
}
