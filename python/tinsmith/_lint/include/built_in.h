// What MSL has without an include, as declarations. Each group names its section of the Metal
// Shading Language Specification, version 4.1. Names that start with two underscores are helpers.
#pragma once

// 2.1
typedef unsigned char uchar, uint8_t;
typedef unsigned short ushort, uint16_t;
typedef unsigned int uint, uint32_t;
typedef unsigned long ulong, uint64_t, size_t, uintptr_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t, ptrdiff_t, intptr_t;
typedef _Float16 half;
#if __METAL_VERSION__ >= 310
typedef __bf16 bfloat;
#endif

namespace metal {

template <bool CONDITION, typename T = void>
struct __only_if {};
template <typename T>
struct __only_if<true, T> {
  using type = T;
};
template <bool CONDITION, typename T = int>
using __if = typename __only_if<CONDITION, T>::type;

template <typename T, int N>
struct vec;

template <typename T>
struct __shape {
  using element = T;
  enum : int { width = __is_arithmetic(T) || __is_enum(T), is_vector = false };
};
template <typename T, int N>
struct __shape<vec<T, N>> {
  using element = T;
  enum : int { width = N, is_vector = true };
};

template <typename... Parts>
constexpr int __total_width() {
  const int widths[] = {0, __shape<Parts>::width...};
  int total = 0;
  for (const int width : widths) total += width;
  return total;
}

template <typename T, int N>
struct __components;
template <typename T>
struct __components<T, 2> {
  T x, y;
};
template <typename T>
struct __components<T, 3> {
  T x, y, z;
};
template <typename T>
struct __components<T, 4> {
  T x, y, z, w;
};

// 2.2, 2.24 and 3.1. A scalar widens by itself, and another vector converts only by a cast.
template <typename T, int N>
struct alignas(sizeof(T) * (N == 3 ? 4 : N)) vec : __components<T, N> {
  vec() = default;
  template <typename Scalar, __if<__is_convertible(Scalar, T)> = 0>
  constexpr vec(Scalar) : __components<T, N>{} {}
  template <typename Other>
  constexpr explicit vec(vec<Other, N>) : __components<T, N>{} {}
  template <typename... Parts, __if<(sizeof...(Parts) > 1 && __total_width<Parts...>() == N)> = 0>
  constexpr vec(Parts...) : __components<T, N>{} {}

  LINT_SWIZZLES

  T& operator[](int);
  const T& operator[](int) const;
  vec operator-() const;
  vec operator~() const;
  vec<bool, N> operator!() const;

#define __ARITHMETIC(op)                                           \
  friend constexpr vec operator op(vec left, vec) { return left; } \
  vec& operator op## = (vec);
#define __COMPARISON(op) \
  friend constexpr vec<bool, N> operator op(vec, vec) { return {}; }
  // clang-format off
  __ARITHMETIC(+) __ARITHMETIC(-) __ARITHMETIC(*) __ARITHMETIC(/) __ARITHMETIC(%)
  __ARITHMETIC(&) __ARITHMETIC(|) __ARITHMETIC(^) __ARITHMETIC(<<) __ARITHMETIC(>>)
  __COMPARISON(==) __COMPARISON(!=) __COMPARISON(<) __COMPARISON(>) __COMPARISON(<=)
  __COMPARISON(>=) __COMPARISON(&&) __COMPARISON(||)
  // clang-format on
};

// 2.2.3
template <typename T, int N>
struct packed_vec : __components<T, N> {
  packed_vec() = default;
  packed_vec(vec<T, N>);
  template <typename... Parts, __if<sizeof...(Parts) == N> = 0>
  packed_vec(Parts...);
  operator vec<T, N>() const;
  T& operator[](int);
  const T& operator[](int) const;
};

}  // namespace metal

#define __VECTORS(name, T)                          \
  typedef metal::vec<T, 2> name##2;                 \
  typedef metal::vec<T, 3> name##3;                 \
  typedef metal::vec<T, 4> name##4;                 \
  typedef metal::packed_vec<T, 2> packed_##name##2; \
  typedef metal::packed_vec<T, 3> packed_##name##3; \
  typedef metal::packed_vec<T, 4> packed_##name##4;
// clang-format off
#if __METAL_VERSION__ >= 310
#define __BFLOAT_VECTORS __VECTORS(bfloat, bfloat)
#else
#define __BFLOAT_VECTORS
#endif
#define __ALL_VECTORS                                                                         \
  __VECTORS(bool, bool) __VECTORS(char, char) __VECTORS(uchar, uchar) __VECTORS(short, short) \
  __VECTORS(ushort, ushort) __VECTORS(int, int) __VECTORS(uint, uint) __VECTORS(long, long)   \
  __VECTORS(ulong, ulong) __VECTORS(half, half) __VECTORS(float, float) __BFLOAT_VECTORS
__ALL_VECTORS
namespace metal { __ALL_VECTORS }
// clang-format on

// 2.23
template <typename To, typename From>
constexpr To as_type(From value) {
  static_assert(metal::__shape<To>::width > 0 && metal::__shape<From>::width > 0,
                "as_type is for scalars and vectors");
  return __builtin_bit_cast(To, value);
}
