// The compute part of Apple's <metal_stdlib> at MSL 4.0, as declarations. Each group names its
// section of the Metal Shading Language Specification, version 4.1. Every name needs a source.
#pragma once

#include "seen_elsewhere.h"
#include "unlisted.h"

// 6.6, the tables of constants
#define MAXFLOAT 3.4028235e38f
#define HUGE_VALF __builtin_inff()
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_E_F 2.7182818f
#define M_LOG2E_F 1.4426950f
#define M_LOG10E_F 0.43429448f
#define M_LN2_F 0.69314718f
#define M_LN10_F 2.3025851f
#define M_PI_F 3.1415927f
#define M_PI_2_F 1.5707963f
#define M_PI_4_F 0.78539816f
#define M_1_PI_F 0.31830989f
#define M_2_PI_F 0.63661977f
#define M_2_SQRTPI_F 1.1283792f
#define M_SQRT2_F 1.4142136f
#define M_SQRT1_2_F 0.70710678f
#define MAXHALF 65504.0h
#define HUGE_VALH half(INFINITY)
#define M_E_H half(M_E_F)
#define M_LOG2E_H half(M_LOG2E_F)
#define M_LOG10E_H half(M_LOG10E_F)
#define M_LN2_H half(M_LN2_F)
#define M_LN10_H half(M_LN10_F)
#define M_PI_H half(M_PI_F)
#define M_PI_2_H half(M_PI_2_F)
#define M_PI_4_H half(M_PI_4_F)
#define M_1_PI_H half(M_1_PI_F)
#define M_2_PI_H half(M_2_PI_F)
#define M_2_SQRTPI_H half(M_2_SQRTPI_F)
#define M_SQRT2_H half(M_SQRT2_F)
#define M_SQRT1_2_H half(M_SQRT1_2_F)
#define MAXBFLOAT 3.3895314e38bf
#define HUGE_VALBF bfloat(INFINITY)
#define M_E_BF bfloat(M_E_F)
#define M_LOG2E_BF bfloat(M_LOG2E_F)
#define M_LOG10E_BF bfloat(M_LOG10E_F)
#define M_LN2_BF bfloat(M_LN2_F)
#define M_LN10_BF bfloat(M_LN10_F)
#define M_PI_BF bfloat(M_PI_F)
#define M_PI_2_BF bfloat(M_PI_2_F)
#define M_PI_4_BF bfloat(M_PI_4_F)
#define M_1_PI_BF bfloat(M_1_PI_F)
#define M_2_PI_BF bfloat(M_2_PI_F)
#define M_2_SQRTPI_BF bfloat(M_2_SQRTPI_F)
#define M_SQRT2_BF bfloat(M_SQRT2_F)
#define M_SQRT1_2_BF bfloat(M_SQRT1_2_F)
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MIN

// clang-format off
// Scalars get true overloads, so that a call which Apple's compiler finds ambiguous is so here.
#define __ON_VECTORS(declare, name) \
  template <typename E, int N>      \
  declare(name, vec<E, N>)
#define __ON_REALS(declare, name) declare(name, half) declare(name, float) __ON_VECTORS(declare, name)
#define __ON_INTEGERS(declare, name)                                                   \
  declare(name, char) declare(name, uchar) declare(name, short) declare(name, ushort) \
  declare(name, int8_t) declare(name, int) declare(name, uint) declare(name, long)     \
  declare(name, ulong) __ON_VECTORS(declare, name)
#define __ONE(name, ...) __VA_ARGS__ name(__VA_ARGS__);
#define __TWO(name, ...) __VA_ARGS__ name(__VA_ARGS__, __same<__VA_ARGS__>);
#define __THREE(name, ...) __VA_ARGS__ name(__VA_ARGS__, __same<__VA_ARGS__>, __same<__VA_ARGS__>);
#define __SPLIT(name, ...) __VA_ARGS__ name(__VA_ARGS__, __VA_ARGS__&);
#define __SCALE(name, ...) __VA_ARGS__ name(__VA_ARGS__, __like<__VA_ARGS__, int>);
#define __EXPONENT(name, ...) __VA_ARGS__ name(__VA_ARGS__, __like<__VA_ARGS__, int>&);
#define __LOGARITHM(name, ...) __like<__VA_ARGS__, int> name(__VA_ARGS__);
#define __DISTANCE(name, ...) make_unsigned_t<__VA_ARGS__> name(__VA_ARGS__, __VA_ARGS__);
#define __BITS(name, ...) __VA_ARGS__ name(__VA_ARGS__, uint, uint);
#define __INSERT(name, ...) __VA_ARGS__ name(__VA_ARGS__, __VA_ARGS__, uint, uint);
#define __TEST(name, ...) __like<__VA_ARGS__, bool> name(__VA_ARGS__);
#define __COMPARE(name, ...) __like<__VA_ARGS__, bool> name(__VA_ARGS__, __VA_ARGS__);
#define __SELECT(name, ...) __VA_ARGS__ name(__VA_ARGS__, __VA_ARGS__, __like<__VA_ARGS__, bool>);
// clang-format on

namespace metal {

template <typename T>
using __same = __if<true, T>;

// clang-format off
// 6.3 and 6.6. None takes a bfloat, which widens to float on the way in.
#define __MATH(on) \
  on(__ONE, acos) on(__ONE, acosh) on(__ONE, asin) on(__ONE, asinh) on(__ONE, atan) \
  on(__ONE, atanh) on(__ONE, ceil) on(__ONE, cos) on(__ONE, cosh) on(__ONE, cospi) on(__ONE, exp) \
  on(__ONE, exp2) on(__ONE, exp10) on(__ONE, fabs) on(__ONE, abs) on(__ONE, floor) \
  on(__ONE, fract) on(__ONE, log) on(__ONE, log2) on(__ONE, log10) on(__ONE, rint) \
  on(__ONE, round) on(__ONE, rsqrt) on(__ONE, sin) on(__ONE, sinh) on(__ONE, sinpi) \
  on(__ONE, sqrt) on(__ONE, tan) on(__ONE, tanh) on(__ONE, tanpi) on(__ONE, trunc) \
  on(__ONE, saturate) on(__TWO, atan2) on(__TWO, copysign) on(__TWO, divide) on(__TWO, fdim) \
  on(__TWO, fmax) on(__TWO, max) on(__TWO, fmin) on(__TWO, min) on(__TWO, fmod) on(__TWO, pow) \
  on(__TWO, powr) on(__THREE, fma) on(__THREE, fmax3) on(__THREE, max3) on(__THREE, fmin3) \
  on(__THREE, min3) on(__THREE, fmedian3) on(__THREE, median3) on(__THREE, clamp) \
  on(__SPLIT, modf) on(__SPLIT, sincos) on(__SCALE, ldexp) on(__EXPONENT, frexp) \
  on(__LOGARITHM, ilogb)
#define __ON_FLOATS(declare, name) \
  declare(name, float) template <int N> declare(name, vec<float, N>)
__MATH(__ON_REALS)
namespace fast { __MATH(__ON_FLOATS) }
namespace precise { __MATH(__ON_FLOATS) }
__ON_REALS(__ONE, sign) __ON_REALS(__TWO, step) __ON_REALS(__THREE, mix)
__ON_REALS(__THREE, smoothstep)
#if __METAL_VERSION__ >= 310
__ON_REALS(__TWO, nextafter)
#endif

// 6.4
__ON_INTEGERS(__ONE, abs) __ON_INTEGERS(__ONE, clz) __ON_INTEGERS(__ONE, ctz)
__ON_INTEGERS(__ONE, popcount) __ON_INTEGERS(__ONE, reverse_bits) __ON_INTEGERS(__TWO, addsat)
__ON_INTEGERS(__TWO, subsat) __ON_INTEGERS(__TWO, hadd) __ON_INTEGERS(__TWO, rhadd)
__ON_INTEGERS(__TWO, max) __ON_INTEGERS(__TWO, min) __ON_INTEGERS(__TWO, mulhi)
__ON_INTEGERS(__TWO, rotate) __ON_INTEGERS(__THREE, clamp) __ON_INTEGERS(__THREE, madhi)
__ON_INTEGERS(__THREE, madsat) __ON_INTEGERS(__THREE, max3) __ON_INTEGERS(__THREE, min3)
__ON_INTEGERS(__THREE, median3) __ON_INTEGERS(__BITS, extract_bits)
__ON_INTEGERS(__INSERT, insert_bits) __ON_INTEGERS(__DISTANCE, absdiff)
__TWO(mul24, int) __TWO(mul24, uint) __THREE(mad24, int) __THREE(mad24, uint)

// 6.5
#if __METAL_VERSION__ >= 310
#define __ON_ALL_REALS(declare, name) __ON_REALS(declare, name) declare(name, bfloat)
#else
#define __ON_ALL_REALS __ON_REALS
#endif
__ON_ALL_REALS(__TEST, isfinite) __ON_ALL_REALS(__TEST, isinf) __ON_ALL_REALS(__TEST, isnan)
__ON_ALL_REALS(__TEST, isnormal) __ON_ALL_REALS(__TEST, signbit)
__ON_ALL_REALS(__COMPARE, isordered) __ON_ALL_REALS(__COMPARE, isunordered)
__ON_ALL_REALS(__SELECT, select) __ON_INTEGERS(__SELECT, select) __SELECT(select, bool)
bool all(bool);
bool any(bool);
template <int N> bool all(vec<bool, N>);
template <int N> bool any(vec<bool, N>);

// 6.9
template <typename T, int N> T dot(vec<T, N>, vec<T, N>);
template <typename T, int N> T distance(vec<T, N>, vec<T, N>);
template <typename T, int N> T length(vec<T, N>);
template <typename T, int N> T length_squared(vec<T, N>);
template <typename T, int N> vec<T, N> normalize(vec<T, N>);
template <typename T> vec<T, 3> cross(vec<T, 3>, vec<T, 3>);
template <typename T, int N> T distance_squared(vec<T, N>, vec<T, N>);
template <typename T, int N> vec<T, N> faceforward(vec<T, N>, vec<T, N>, vec<T, N>);
template <typename T, int N> vec<T, N> reflect(vec<T, N>, vec<T, N>);
template <typename T, int N> vec<T, N> refract(vec<T, N>, vec<T, N>, __same<T>);
namespace fast { using metal::distance; using metal::length; using metal::normalize; }
namespace precise { using metal::distance; using metal::length; using metal::normalize; }

// 2.3 and 6.7
template <typename T, int COLUMNS, int ROWS = COLUMNS>
struct matrix {
  matrix() = default;
  explicit matrix(T diagonal);
  template <typename Other> explicit matrix(matrix<Other, COLUMNS, ROWS>);
  template <typename... Parts, __if<sizeof...(Parts) == COLUMNS || sizeof...(Parts) == COLUMNS * ROWS> = 0>
  matrix(Parts...);
  vec<T, ROWS>& operator[](int);
  const vec<T, ROWS>& operator[](int) const;
  matrix& operator+=(matrix);
  matrix& operator-=(matrix);
  matrix& operator*=(T);
  matrix& operator*=(matrix<T, COLUMNS, COLUMNS>);
  friend matrix operator+(matrix left, matrix) { return left; }
  friend matrix operator-(matrix left, matrix) { return left; }
  friend matrix operator*(matrix left, T) { return left; }
  friend matrix operator*(T, matrix right) { return right; }
  friend vec<T, ROWS> operator*(matrix, vec<T, COLUMNS>) { return {}; }
  friend vec<T, COLUMNS> operator*(vec<T, ROWS>, matrix) { return {}; }
  template <int N> friend matrix<T, N, ROWS> operator*(matrix, matrix<T, N, COLUMNS>) { return {}; }
  vec<T, ROWS> columns[COLUMNS];
};
#define __MATRICES(T, N) \
  typedef matrix<T, N, 2> T##N##x2; typedef matrix<T, N, 3> T##N##x3; typedef matrix<T, N, 4> T##N##x4;
__MATRICES(half, 2) __MATRICES(half, 3) __MATRICES(half, 4)
__MATRICES(float, 2) __MATRICES(float, 3) __MATRICES(float, 4)
template <typename T, int N> T determinant(matrix<T, N, N>);
template <typename T, int COLUMNS, int ROWS> matrix<T, ROWS, COLUMNS> transpose(matrix<T, COLUMNS, ROWS>);

// 2.10
enum class coord { normalized, pixel };
enum class filter { nearest, linear };
enum class mag_filter { nearest, linear };
enum class min_filter { nearest, linear };
enum class mip_filter { none, nearest, linear };
#define __MODES(name) enum class name { clamp_to_edge, clamp_to_zero, clamp_to_border, repeat, mirrored_repeat };
__MODES(address) __MODES(s_address) __MODES(t_address) __MODES(r_address)
enum class border_color { transparent_black, opaque_black, opaque_white };
enum class reduction { weighted_average, minimum, maximum };
struct max_anisotropy { constexpr explicit max_anisotropy(int) {} };
struct lod_clamp { constexpr lod_clamp(float, float) {} };
struct sampler { template <typename... Options> constexpr explicit sampler(Options...) {} };

// 2.9 and 6.13
enum class access { sample, read, write, read_write };
enum memory_coherence { memory_coherence_threadgroup, memory_coherence_device };
enum class component { x, y, z, w };
struct level { explicit level(float); };
#define __SAMPLES(...) \
  vec<T, 4> sample(sampler, __VA_ARGS__, int2 = 0) const; \
  vec<T, 4> sample(sampler, __VA_ARGS__, level, int2 = 0) const; \
  vec<T, 4> gather(sampler, __VA_ARGS__, int2 = 0, component = component::x) const;
#define __TEXELS(Index, ...) \
  vec<T, 4> read(vec<Index, 2>, __VA_ARGS__ = 0) const; \
  void write(vec<T, 4>, vec<Index, 2>, __VA_ARGS__ = 0) const;
#define __TEXTURE_QUERIES \
  uint get_width(uint = 0) const; uint get_height(uint = 0) const; uint get_num_mip_levels() const; \
  void fence() const;
template <typename T, access = access::sample, memory_coherence = memory_coherence_threadgroup>
struct texture2d { __TEXELS(uint, uint) __TEXELS(ushort, ushort) __TEXTURE_QUERIES __SAMPLES(float2) };
template <typename T, access = access::sample, memory_coherence = memory_coherence_threadgroup>
struct texture2d_array {
  __TEXELS(uint, uint, uint) __TEXELS(ushort, ushort, ushort) __TEXTURE_QUERIES __SAMPLES(float2, uint)
  uint get_array_size() const;
};

// 6.15
#define __PACKED(T, N, Word, packed, unpacked) \
  Word pack_##T##_to_##packed(vec<T, N>); vec<T, N> unpack_##unpacked##_to_##T(Word);
#define __FORMATS(T) \
  __PACKED(T, 4, uint, unorm4x8, unorm4x8) __PACKED(T, 4, uint, snorm4x8, snorm4x8) \
  __PACKED(T, 2, uint, unorm2x16, unorm2x16) __PACKED(T, 2, uint, snorm2x16, snorm2x16) \
  __PACKED(T, 4, uint, unorm10a2, unorm10a2) __PACKED(T, 3, ushort, unorm565, unorm565) \
  __PACKED(T, 4, uint, srgb_unorm4x8, unorm4x8_srgb)
__FORMATS(half) __FORMATS(float)

// 6.10.1
enum class mem_flags { mem_none, mem_device, mem_threadgroup, mem_texture };
mem_flags operator|(mem_flags, mem_flags);
void threadgroup_barrier(mem_flags);
void simdgroup_barrier(mem_flags);

// 6.10.2 and 6.10.3: no bool, no bfloat, and nothing of 64 bits.
template <typename T, typename E = typename __shape<T>::element>
using __lane = __if<__is_arithmetic(E) && sizeof(E) <= 4 && !__is_same(E, bool) && !__is_same(E, __bf16), T>;
template <typename T>
using __integer_lane = __if<__is_integral(typename __shape<T>::element), __lane<T>>;
#define __ACROSS(group) \
  template <typename T> __lane<T> group##_broadcast(T, ushort); \
  template <typename T> __lane<T> group##_broadcast_first(T); \
  template <typename T> __lane<T> group##_shuffle(T, ushort); \
  template <typename T> __lane<T> group##_shuffle_up(T, ushort); \
  template <typename T> __lane<T> group##_shuffle_down(T, ushort); \
  template <typename T> __lane<T> group##_shuffle_xor(T, ushort); \
  template <typename T> __lane<T> group##_shuffle_rotate_up(T, ushort); \
  template <typename T> __lane<T> group##_shuffle_rotate_down(T, ushort); \
  template <typename T> __lane<T> group##_shuffle_and_fill_up(T, T, ushort, ushort = 32); \
  template <typename T> __lane<T> group##_shuffle_and_fill_down(T, T, ushort, ushort = 32); \
  template <typename T> __lane<T> group##_sum(T); \
  template <typename T> __lane<T> group##_product(T); \
  template <typename T> __lane<T> group##_min(T); \
  template <typename T> __lane<T> group##_max(T); \
  template <typename T> __lane<T> group##_prefix_inclusive_sum(T); \
  template <typename T> __lane<T> group##_prefix_exclusive_sum(T); \
  template <typename T> __lane<T> group##_prefix_inclusive_product(T); \
  template <typename T> __lane<T> group##_prefix_exclusive_product(T); \
  template <typename T> __integer_lane<T> group##_and(T); \
  template <typename T> __integer_lane<T> group##_or(T); \
  template <typename T> __integer_lane<T> group##_xor(T); \
  struct group##_vote { using vote_t = ulong; explicit group##_vote(vote_t); explicit operator vote_t() const; bool all() const; bool any() const; }; \
  group##_vote group##_ballot(bool); \
  group##_vote group##_active_threads_mask(); \
  bool group##_all(bool); \
  bool group##_any(bool); \
  bool group##_is_first();
__ACROSS(simd)
__ACROSS(quad)
// clang-format on

// 2.4 and 6.8
template <typename T, int COLUMNS, int ROWS = COLUMNS>
struct simdgroup_matrix {
  static_assert(__is_floating_point(T) && COLUMNS == 8 && ROWS == 8,
                "a simdgroup_matrix holds 8 by 8 of half, bfloat or float");
  simdgroup_matrix() = default;
  explicit simdgroup_matrix(T diagonal);
  friend simdgroup_matrix operator*(simdgroup_matrix left, simdgroup_matrix) { return left; }
  __UNLISTED_MATRIX_MEMBERS
};
typedef simdgroup_matrix<half, 8, 8> simdgroup_half8x8;
typedef simdgroup_matrix<float, 8, 8> simdgroup_float8x8;
#if __METAL_VERSION__ >= 310
typedef simdgroup_matrix<bfloat, 8, 8> simdgroup_bfloat8x8;
#endif

template <typename T, int COLUMNS, int ROWS = COLUMNS>
simdgroup_matrix<T, COLUMNS, ROWS> make_filled_simdgroup_matrix(T);
template <typename R, typename A, typename B>
void simdgroup_multiply(simdgroup_matrix<R, 8>&, simdgroup_matrix<A, 8>, simdgroup_matrix<B, 8>);
template <typename R, typename A, typename B, typename C>
void simdgroup_multiply_accumulate(simdgroup_matrix<R, 8>&, simdgroup_matrix<A, 8>,
                                   simdgroup_matrix<B, 8>, simdgroup_matrix<C, 8>);

// 2.6 and 6.16
#if __METAL_VERSION__ >= 320
enum memory_order { memory_order_relaxed, memory_order_seq_cst };
enum thread_scope {
  thread_scope_thread,
  thread_scope_simdgroup,
  thread_scope_threadgroup,
  thread_scope_device
};
void atomic_thread_fence(mem_flags, memory_order, thread_scope = thread_scope_device);
#else
enum memory_order { memory_order_relaxed };
#endif
template <typename T>
struct atomic {
  atomic() = default;
  atomic(const atomic&) = delete;

 private:
  T __stored;
};
typedef atomic<int> atomic_int;
typedef atomic<uint> atomic_uint;
typedef atomic<bool> atomic_bool;
typedef atomic<ulong> atomic_ulong;
typedef atomic<float> atomic_float;

template <typename T>
using __word = __if<sizeof(T) <= 4, T>;

// clang-format off
#define __UPDATE(space, name) \
  template <typename T> T atomic_##name##_explicit(volatile space atomic<T>*, __word<T>, memory_order);
#define __IN_MEMORY(space) \
  template <typename T> void simdgroup_load(simdgroup_matrix<T, 8>&, const space T*, ulong = 8, ulong2 = 0, bool = false); \
  template <typename T> void simdgroup_store(simdgroup_matrix<T, 8>, space T*, ulong = 8, ulong2 = 0, bool = false); \
  template <typename T> void atomic_store_explicit(volatile space atomic<T>*, __word<T>, memory_order); \
  template <typename T> __word<T> atomic_load_explicit(const volatile space atomic<T>*, memory_order); \
  template <typename T> bool atomic_compare_exchange_weak_explicit(volatile space atomic<T>*, T*, __word<T>, memory_order, memory_order); \
  __UPDATE(space, exchange) __UPDATE(space, fetch_add) __UPDATE(space, fetch_sub) \
  __UPDATE(space, fetch_and) __UPDATE(space, fetch_or) __UPDATE(space, fetch_xor) \
  __UPDATE(space, fetch_min) __UPDATE(space, fetch_max)
__IN_MEMORY(device)
__IN_MEMORY(threadgroup)
void atomic_min_explicit(volatile device atomic_ulong*, ulong, memory_order);
void atomic_max_explicit(volatile device atomic_ulong*, ulong, memory_order);
// clang-format on

// 2.14
template <typename T>
using uniform = T;
template <typename T>
constexpr T make_uniform(T value) {
  return value;
}

// 2.12
template <typename T, size_t N>
struct array {
  T __elements[N];
  constexpr T& operator[](size_t index) { return __elements[index]; }
  constexpr const T& operator[](size_t index) const { return __elements[index]; }
  constexpr size_t size() const { return N; }
  using value_type = T;
  bool empty() const;
  T& front();
  T& back();
  T* data();
  T* begin();
  T* end();
};

// Logging
#if __METAL_VERSION__ >= 320
// clang-format off
#define __LEVEL(name) \
  template <typename... Values> void name(constant char*, Values...) const thread; \
  template <typename... Values> void name(constant char*, Values...) const constant;
struct os_log {
  constexpr os_log(constant char*, constant char*) {}
  __LEVEL(log) __LEVEL(log_debug) __LEVEL(log_info) __LEVEL(log_error) __LEVEL(log_fault)
};
// clang-format on
extern constant os_log os_log_default;
#endif

}  // namespace metal

#if __METAL_VERSION__ >= 400
#include "tensors.h"
#endif
