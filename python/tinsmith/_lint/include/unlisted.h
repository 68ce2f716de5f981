// What Apple's library has and its specification leaves out. The source for each name is that the
// MSL of MLX or PyTorch uses it, or its _v form, which a test checks.
#pragma once

#define METAL_FUNC inline
#define __UNLISTED_MATRIX_MEMBERS vec<T, 2>& thread_elements();

namespace metal {

template <typename T, T VALUE>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = VALUE;
  constexpr operator T() const { return VALUE; }
};
template <bool VALUE>
using bool_constant = integral_constant<bool, VALUE>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <bool CONDITION, typename T = void>
struct enable_if {};
template <typename T>
struct enable_if<true, T> {
  using type = T;
};
template <bool CONDITION, typename T = void>
using enable_if_t = __if<CONDITION, T>;

template <bool CONDITION, typename Then, typename Else>
struct conditional {
  using type = Then;
};
template <typename Then, typename Else>
struct conditional<false, Then, Else> {
  using type = Else;
};
template <bool CONDITION, typename Then, typename Else>
using conditional_t = typename conditional<CONDITION, Then, Else>::type;

template <typename A, typename B>
struct is_same : bool_constant<__is_same(A, B)> {};
template <typename T>
struct is_integral : bool_constant<__is_integral(typename __shape<T>::element)> {};
template <typename T>
struct is_signed : bool_constant<__is_signed(typename __shape<T>::element)> {};

template <typename A, typename B>
constexpr bool is_same_v = __is_same(A, B);
template <typename From, typename To>
constexpr bool is_convertible_v =
    __is_convertible(From, To) &&
    !(__is_same(To, __bf16) && __is_floating_point(From) && !__is_same(From, To));
template <typename T>
constexpr bool is_integral_v = is_integral<T>::value;
template <typename T>
constexpr bool is_signed_v = is_signed<T>::value;
template <typename T>
constexpr bool is_floating_point_v = __is_floating_point(typename __shape<T>::element);
template <typename T>
constexpr bool is_unsigned_v = __is_unsigned(typename __shape<T>::element);
template <typename T>
constexpr bool is_scalar_v = __is_scalar(T);

template <typename... Traits>
struct _disjunction : bool_constant<(Traits::value || ...)> {};
template <typename T>
using remove_cv_t = __remove_cv(T);
template <typename T>
using remove_addrspace_t = T;
template <typename T>
T&& declval();

// Only the types of these matter.
template <typename T>
struct numeric_limits {
  static constexpr T min() { return T(); }
  static constexpr T max() { return T(); }
  static constexpr T lowest() { return T(); }
  static constexpr T epsilon() { return T(); }
  static constexpr T infinity() { return T(); }
  static constexpr T quiet_NaN() { return T(); }
#ifdef __LIMITS_SEEN_ELSEWHERE
  __LIMITS_SEEN_ELSEWHERE
#endif
};

}  // namespace metal
