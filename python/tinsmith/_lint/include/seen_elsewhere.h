// What neither the specification nor MLX nor PyTorch names, but other public MSL does, such as
// ANGLE's, candle's and Apple's own tensor operations. No test checks these sources. A trait that
// was seen in one of its forms (the class, _t or _v) is taken to have C++'s others.
#pragma once

#define __LIMITS_SEEN_ELSEWHERE                                                 \
  static constexpr T denorm_min() { return T(); }                               \
  static constexpr int digits = 1, min_exponent = 0, max_exponent = 0;          \
  static constexpr bool is_specialized = true, is_integer = is_integral_v<T>,   \
                        is_signed = is_signed_v<T>, has_infinity = !is_integer, \
                        has_quiet_NaN = !is_integer;

#include "limit_macros.h"
#include "unlisted.h"

#define assert(condition) ((void)0)

namespace metal {

// clang-format off
#define __TYPE_TRAIT(name, ...) \
  template <typename T> struct name { using type = __VA_ARGS__; }; \
  template <typename T> using name##_t = typename name<T>::type;
__TYPE_TRAIT(remove_const, __remove_const(T))
__TYPE_TRAIT(remove_volatile, __remove_volatile(T))
__TYPE_TRAIT(remove_pointer, __remove_pointer(T))
__TYPE_TRAIT(remove_reference, __remove_reference_t(T))
template <typename T> struct remove_cv { using type = remove_cv_t<T>; };

template <typename T, typename Element>
using __like = conditional_t<__shape<T>::is_vector, vec<Element, __shape<T>::width>, Element>;
__TYPE_TRAIT(make_signed, __like<T, __make_signed(typename __shape<T>::element)>)
__TYPE_TRAIT(make_unsigned, __like<T, __make_unsigned(typename __shape<T>::element)>)

template <typename T> constexpr bool is_arithmetic_v = is_integral_v<T> || is_floating_point_v<T>;
template <typename T> constexpr bool is_pointer_v = __is_pointer(T);
template <typename T> struct vec_elements : integral_constant<int, __shape<T>::is_vector * __shape<T>::width> {};
#define __CLASS_FORM(name) template <typename... T> struct name : bool_constant<name##_v<T...>> {};
__CLASS_FORM(is_arithmetic) __CLASS_FORM(is_convertible) __CLASS_FORM(is_floating_point)
__CLASS_FORM(is_pointer) __CLASS_FORM(is_scalar) __CLASS_FORM(is_unsigned)
    // clang-format on

    template <typename T, typename = void>
    struct _numeric_limits_impl {
  static constexpr bool is_specialized = true, is_signed = is_signed_v<T>,
                        has_infinity = !is_integral_v<T>, has_quiet_NaN = has_infinity;
};

}  // namespace metal
