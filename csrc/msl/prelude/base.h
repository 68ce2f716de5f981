// What both targets' <metal_stdlib> start from: scalar names and type traits.
// The prelude includes no standard header, since each would add to every pipeline's compile time.
// Names that Apple's library lacks live in `msl_detail`.
#pragma once

#define __METAL_VERSION__ 310

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
typedef unsigned long size_t;
typedef long ptrdiff_t;

namespace metal {

template <typename A, typename B>
struct is_same {
  static constexpr bool value = false;
};
template <typename A>
struct is_same<A, A> {
  static constexpr bool value = true;
};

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

template <typename T>
struct is_signed {
  static constexpr bool value = T(-1) < T(0);
};

template <typename T>
struct numeric_limits {
  static_assert(T(1) / T(2) == T(0), "numeric_limits is supported for integers only");
  static constexpr T max() { return T(~0ul >> (64 - 8 * sizeof(T) + is_signed<T>::value)); }
  static constexpr T min() { return is_signed<T>::value ? T(-max() - 1) : T(0); }
  static constexpr T lowest() { return min(); }
};

template <typename T, int N>
struct vec;

template <typename T>
struct alignas(2 * sizeof(T)) vec<T, 2> {
  T x, y;
  vec() = default;
  constexpr vec(T all) : x(all), y(all) {}
  constexpr vec(T x, T y) : x(x), y(y) {}
};

template <typename T>
struct alignas(4 * sizeof(T)) vec<T, 3> {
  T x, y, z;
  vec() = default;
  constexpr vec(T all) : x(all), y(all), z(all) {}
  constexpr vec(T x, T y, T z) : x(x), y(y), z(z) {}
};

template <typename T>
struct alignas(4 * sizeof(T)) vec<T, 4> {
  T x, y, z, w;
  vec() = default;
  constexpr vec(T all) : x(all), y(all), z(all), w(all) {}
  constexpr vec(T x, T y, T z, T w) : x(x), y(y), z(z), w(w) {}
};

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2 };
enum memory_order { memory_order_relaxed };

template <typename T>
struct atomic {
  T stored;
};
using atomic_uint = atomic<uint>;

}  // namespace metal

using uint2 = metal::vec<uint, 2>;
using uint3 = metal::vec<uint, 3>;
using uint4 = metal::vec<uint, 4>;
using ulong2 = metal::vec<ulong, 2>;

template <typename To, typename From>
inline To as_type(From value) {
  static_assert(sizeof(To) == sizeof(From), "as_type needs two types of one size");
  To result;
  MSL_COPY_BYTES(&result, &value, sizeof(To));
  return result;
}

#define INFINITY (as_type<float>(0x7f800000u))
#define FLT_MAX 3.402823466e+38f
#define M_LOG2E_F 1.442695041f

// What a generated entry point uses to call a kernel.
namespace msl_detail {

template <typename Function, int INDEX>
struct ParameterOf;
template <typename First, typename... Rest>
struct ParameterOf<void (*)(First, Rest...), 0> {
  using type = First;
};
template <typename First, typename... Rest, int INDEX>
struct ParameterOf<void (*)(First, Rest...), INDEX> : ParameterOf<void (*)(Rest...), INDEX - 1> {};
template <typename Function, int INDEX>
using Parameter = typename ParameterOf<Function, INDEX>::type;

template <typename T>
struct Argument {
  static T from(uint3 position) { return T(position.x); }
};
template <typename T>
struct Argument<metal::vec<T, 2>> {
  static metal::vec<T, 2> from(uint3 position) { return {T(position.x), T(position.y)}; }
};
template <typename T>
struct Argument<metal::vec<T, 3>> {
  static metal::vec<T, 3> from(uint3 position) {
    return {T(position.x), T(position.y), T(position.z)};
  }
};
template <typename T>
struct Argument<T*> {
  using Referent = T;
  static T* from(const void* address) { return static_cast<T*>(const_cast<void*>(address)); }
};
template <typename T>
struct Argument<T&> {
  using Referent = T;
  static T& from(const void* address) { return *Argument<T*>::from(address); }
};

// Where a thread is. Each function is named after the attribute that asks for it.
struct Place {
  uint3 member, members, group, groups;

  uint3 thread_position_in_threadgroup() const { return member; }
  uint3 threads_per_threadgroup() const { return members; }
  uint3 threadgroup_position_in_grid() const { return group; }
  uint3 threadgroups_per_grid() const { return groups; }
  uint3 thread_position_in_grid() const {
    return {group.x * members.x + member.x, group.y * members.y + member.y,
            group.z * members.z + member.z};
  }
  uint3 threads_per_grid() const {
    return {groups.x * members.x, groups.y * members.y, groups.z * members.z};
  }
  uint3 thread_index_in_threadgroup() const {
    return (member.z * members.y + member.y) * members.x + member.x;
  }
  uint3 thread_index_in_simdgroup() const { return thread_index_in_threadgroup().x % 32; }
  uint3 simdgroup_index_in_threadgroup() const { return thread_index_in_threadgroup().x / 32; }
  uint3 threads_per_simdgroup() const { return 32; }
  uint3 simdgroups_per_threadgroup() const { return (members.x * members.y * members.z + 31) / 32; }
};

}  // namespace msl_detail
