// Vectors of the width that this build of the kernels is for, in GCC's and Clang's extensions.
// Everything in this folder lives in a namespace named after its instruction set.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

// Before a loop whose iterations touch different elements, though its arrays may be the same.
#ifdef __clang__
#define TINSMITH_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TINSMITH_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tinsmith::cpu::TINSMITH_ISA {

#if defined(__AVX512F__)
inline constexpr int64_t lanes = 16;
#elif defined(__AVX2__)
inline constexpr int64_t lanes = 8;
#else
inline constexpr int64_t lanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * lanes)));
using Ints = int32_t __attribute__((vector_size(4 * lanes)));
using Words = uint32_t __attribute__((vector_size(4 * lanes)));
using Shorts = uint16_t __attribute__((vector_size(2 * lanes)));

enum class Half : uint16_t {};
enum class BFloat : uint16_t {};

template <typename To, typename From>
To as(From value) {
  return __builtin_bit_cast(To, value);
}

// Subtracting zero keeps a negative zero, where adding would not.
inline Floats splat(float value) { return value - Floats{}; }

template <typename Vector>
Vector load_bits(const void* source) {
  Vector vector;
  std::memcpy(&vector, source, sizeof(vector));
  return vector;
}

template <typename Vector>
void store_bits(void* target, Vector vector) {
  std::memcpy(target, &vector, sizeof(vector));
}

inline constexpr int64_t cache_line = 64;

// Stores past the cache, which spares reading the line first. `target` must be aligned, whole lines
// should be written, and the thread pool orders them. Arm's cores find such runs by themselves.
inline void stream(void* target, Floats x) {
#if defined(__AVX512F__)
  _mm512_stream_ps(static_cast<float*>(target), x);
#elif defined(__AVX2__)
  _mm256_stream_ps(static_cast<float*>(target), x);
#elif defined(__x86_64__)
  _mm_stream_ps(static_cast<float*>(target), x);
#else
  store_bits(target, x);
#endif
}

inline void stream(void* target, Shorts x) {
#if defined(__AVX512F__)
  _mm256_stream_si256(static_cast<__m256i*>(target), as<__m256i>(x));
#elif defined(__AVX2__)
  _mm_stream_si128(static_cast<__m128i*>(target), as<__m128i>(x));
#else
  store_bits(target, x);
#endif
}

inline int64_t bytes_to_cache_line(const void* address) {
  return static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) % cache_line);
}

inline Words extend(Shorts shorts) {
#if defined(__AVX512F__)
  return as<Words>(_mm512_maskz_cvtepu16_epi32(0xffff, as<__m256i>(shorts)));
#elif defined(__AVX2__)
  return as<Words>(_mm256_cvtepu16_epi32(as<__m128i>(shorts)));
#else
  return __builtin_convertvector(shorts, Words);
#endif
}

// Each word must be below 2^16.
inline Shorts shorten(Words words) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const auto whole = as<__m256i>(words);
  return as<Shorts>(
      _mm_packus_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1)));
#else
  return __builtin_convertvector(words, Shorts);
#endif
}

inline Floats load(const float* source) { return load_bits<Floats>(source); }
inline Floats load(const BFloat* source) {
  return as<Floats>(extend(load_bits<Shorts>(source)) << 16);
}

inline Floats load(const Half* source) {
  const auto halves = load_bits<Shorts>(source);
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, as<__m256i>(halves));
#elif defined(__AVX2__)
  return _mm256_cvtph_ps(as<__m128i>(halves));
#elif defined(__aarch64__)
  return vcvt_f32_f16(as<float16x4_t>(halves));
#else
  const Words bits = extend(halves);
  const Words shifted = (bits & 0x7fff) << 13;
  const Words magnitude =
      shifted >= 0x0f800000 ? shifted | 0x7f800000 : as<Words>(as<Floats>(shifted) * 0x1p112F);
  return as<Floats>((bits & 0x8000) << 16 | magnitude);
#endif
}

// NOLINTNEXTLINE(misc-redundant-expression)
// GCC would load a value anew for each instruction that uses it. Nor can it join a product
// that passed through here with a sum.
inline Floats in_register(Floats x) {
#if defined(__x86_64__)
  asm("" : "+v"(x));
#else
  asm("" : "+w"(x));
#endif
  return x;
}

inline Ints is_nan(Floats x) { return x != x; }

inline void store(float* target, Floats x) { store_bits(target, x); }

inline void store(BFloat* target, Floats x) {
  const auto bits = as<Words>(x);
  store_bits(target,
             shorten((is_nan(x) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16));
}

inline void store(Half* target, Floats x) {
#if defined(__AVX512F__)
  store_bits(target, _mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
  store_bits(target, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  store_bits(target, vcvt_f16_f32(x));
#else
  const Words magnitude = as<Words>(x) & 0x7fffffff;
  Words bits = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Below 2^-14, adding 0.5 rounds to a multiple of 2^-24, which is half's smallest step.
  bits = magnitude < 0x38800000 ? as<Words>(as<Floats>(magnitude) + 0.5F) & 0x7ff : bits;
  bits = magnitude >= 0x47800000 ? (is_nan(x) ? Words{} + 0x7e00 : Words{} + 0x7c00) : bits;
  store_bits(target, shorten((as<Words>(x) >> 16 & 0x8000) | bits));
#endif
}

inline Ints lane_numbers() {
  Ints numbers{};
  for (int lane = 0; lane < lanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// The ends of arrays, where count < lanes, and nothing past them may be touched. Without masks that
// is many instructions, which would take most of the build's time if they were inlined.
template <typename T>
[[gnu::noinline]] Floats load_one_by_one(const T* source, int64_t count, Floats padding) {
  T some[lanes] = {};
  for (int64_t i = 0; i < lanes; ++i) {
    if (i < count) some[i] = source[i];
  }
  return lane_numbers() < static_cast<int32_t>(count) ? load(some) : padding;
}

template <typename T>
[[gnu::noinline]] void store_one_by_one(T* target, int64_t count, Floats x) {
  T all[lanes];
  store(all, x);
  for (int64_t i = 0; i < lanes; ++i) {
    if (i < count) target[i] = all[i];
  }
}

// ASan does not see AVX2's masked loads.
template <typename T>
Floats load_some(const T* source, int64_t count, Floats padding = Floats{}) {
#if defined(__AVX512F__) && !defined(TINSMITH_SANITIZED)
  const auto wanted = static_cast<__mmask16>((1U << count) - 1);
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_mask_loadu_ps(padding, wanted, source);
  } else {
    T some[lanes];
    store_bits(some, _mm256_maskz_loadu_epi16(wanted, source));
    return _mm512_mask_mov_ps(padding, wanted, load(some));
  }
#elif defined(__AVX2__) && !defined(TINSMITH_SANITIZED)
  if constexpr (std::is_same_v<T, float>) {
    const Ints wanted = lane_numbers() < static_cast<int32_t>(count);
    return wanted ? _mm256_maskload_ps(source, as<__m256i>(wanted)) : padding;
  }
#endif
  return load_one_by_one(source, count, padding);
}

template <typename T>
void store_some(T* target, int64_t count, Floats x) {
#if defined(__AVX512F__) && !defined(TINSMITH_SANITIZED)
  const auto wanted = static_cast<__mmask16>((1U << count) - 1);
  if constexpr (std::is_same_v<T, float>) return _mm512_mask_storeu_ps(target, wanted, x);
  T all[lanes];
  store(all, x);
  return _mm256_mask_storeu_epi16(target, wanted, load_bits<__m256i>(all));
#elif defined(__AVX2__) && !defined(TINSMITH_SANITIZED)
  if constexpr (std::is_same_v<T, float>)
    return _mm256_maskstore_ps(target, as<__m256i>(lane_numbers() < static_cast<int32_t>(count)),
                               x);
#endif
  store_one_by_one(target, count, x);
}

// target[i] = function(sources[i]...), a vector at a time. `target` may be one of the sources.
template <typename Out, typename Function, typename... In>
[[gnu::always_inline]] inline void transform(Out* target, int64_t count, const Function& function,
                                             const In*... sources) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) store(target + i, function(load(sources + i)...));
  if (i < count) store_some(target + i, count - i, function(load_some(sources + i, count - i)...));
}

// The same, with the whole cache lines of `target` streamed.
template <typename Function, typename... In>
[[gnu::always_inline]] inline void transform_streaming(float* target, int64_t count,
                                                       const Function& function,
                                                       const In*... sources) {
  constexpr int64_t line = cache_line / sizeof(float);
  int64_t i = std::min(count, bytes_to_cache_line(target) / int64_t{sizeof(float)});
  transform(target, i, function, sources...);
  for (const int64_t end = count - (count - i) % line; i < end; i += lanes)
    stream(target + i, function(load(sources + i)...));
  transform(target + i, count - i, function, (sources + i)...);
}

template <int REACH, size_t... LANE>
Floats swap_lanes(Floats x, std::index_sequence<LANE...>) {
#ifdef __clang__
  return __builtin_shufflevector(x, x, (LANE ^ REACH)...);
#else
  return __builtin_shuffle(x, Ints{(LANE ^ REACH)...});
#endif
}

// Merges all lanes, and leaves the result in each.
template <int REACH = lanes / 2, typename Merge>
Floats merge_lanes(Floats x, const Merge& merge) {
  x = merge(x, swap_lanes<REACH>(x, std::make_index_sequence<lanes>()));
  if constexpr (REACH > 1) x = merge_lanes<REACH / 2>(x, merge);
  return x;
}

// state = step(state, element) in each lane, over four chains that are merged at the end.
template <typename Step, typename Merge>
[[gnu::always_inline]] inline Floats fold(const float* source, int64_t count, Floats start,
                                          Floats padding, const Step& step, const Merge& merge) {
  Floats states[4] = {start, start, start, start};
  int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    for (int chain = 0; chain < 4; ++chain)
      states[chain] = step(states[chain], load(source + i + chain * lanes));
  }
  for (; i + lanes <= count; i += lanes) states[0] = step(states[0], load(source + i));
  if (i < count) states[1] = step(states[1], load_some(source + i, count - i, padding));
  return merge(merge(states[0], states[1]), merge(states[2], states[3]));
}

inline constexpr auto plus = [](auto a, auto b) { return a + b; };
// Keeps `a` where `b` is NaN.
inline constexpr auto larger = [](auto a, auto b) { return b > a ? b : a; };

// These give `a` if either is NaN, or both are zero. GCC would make two instructions of each.
inline Floats at_least(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, b, a);
#elif defined(__AVX2__)
  return _mm256_max_ps(b, a);
#else
  return a < b ? b : a;
#endif
}
inline Floats at_most(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_maskz_min_ps(0xffff, b, a);
#elif defined(__AVX2__)
  return _mm256_min_ps(b, a);
#else
  return a > b ? b : a;
#endif
}
inline float at_least(float a, float b) { return a < b ? b : a; }
inline float at_most(float a, float b) { return a > b ? b : a; }
inline Floats at_least(Floats x, float low) { return at_least(x, splat(low)); }
inline Floats at_most(Floats x, float high) { return at_most(x, splat(high)); }

template <typename T>
using BitsOf = std::conditional_t<std::is_same_v<T, float>, uint32_t, Words>;

// As IEEE 754's maximum: NaN passes, and +0 is above -0. It takes vectors and scalars alike.
inline constexpr auto maximum = []<typename T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return std::max(a, b);
  } else {
    const auto one = as<BitsOf<T>>(at_least(a, b));
    const auto other = as<BitsOf<T>>(at_least(b, a));
    return as<T>((one | other) ^ ((one ^ other) & 0x80000000));
  }
};
inline constexpr auto minimum = []<typename T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return std::min(a, b);
  } else {
    return as<T>(as<BitsOf<T>>(at_most(a, b)) | as<BitsOf<T>>(at_most(b, a)));
  }
};

inline bool any_lane(Ints truths) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(as<__m512i>(truths)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(as<__m256>(truths)) != 0;
#elif defined(__x86_64__)
  return _mm_movemask_ps(as<__m128>(truths)) != 0;
#else
  return vmaxvq_u32(as<uint32x4_t>(truths)) != 0;
#endif
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
