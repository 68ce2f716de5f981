// Arithmetic on the four bytes of each lane.
#pragma once

#include <array>

#include "backends/cpu/kernels/simd.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// With AVX-512 it takes VNNI, and the device uses another set's products where that is missing.
#if defined(__AVX512F__) && !defined(TINSMITH_SANITIZED)
inline constexpr bool dots_unsigned_codes = true;
#else
inline constexpr bool dots_unsigned_codes = false;
#endif

// Adds each lane's products of its bytes with the four of `factors`, which are from -127 to 127.
// Codes are signed, but for `dots_unsigned_codes`. Unless WIDE, they are from 0 to 127.
template <bool WIDE>
[[gnu::always_inline]] inline Ints add_byte_dots(Ints sums, Words codes, int32_t factors) {
  const Ints same = Ints{} + factors;
#if defined(__AVX512F__) && !defined(TINSMITH_SANITIZED)
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(same));
  return sums;
#elif defined(__AVX2__) && !defined(__AVX512F__)
  const auto left = as<__m256i>(codes);
  const auto right = as<__m256i>(same);
  const __m256i pairs =
      WIDE ? _mm256_maddubs_epi16(_mm256_abs_epi8(left), _mm256_sign_epi8(right, left))
           : _mm256_maddubs_epi16(left, right);
  return sums + as<Ints>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#elif defined(__ARM_FEATURE_DOTPROD)
  return as<Ints>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(codes), as<int8x16_t>(same)));
#else
  using Pairs = int16_t __attribute__((vector_size(sizeof(Ints))));
  using Bits = uint16_t __attribute__((vector_size(sizeof(Ints))));
  const auto low = [](auto bytes) { return as<Pairs>(as<Bits>(bytes) << 8) >> 8; };
  const auto pairs =
      as<Words>(low(codes) * low(same) + (as<Pairs>(codes) >> 8) * (as<Pairs>(same) >> 8));
  return sums + (as<Ints>(pairs << 16) >> 16) + (as<Ints>(pairs) >> 16);
#endif
}

// Each byte, which is below 16, becomes that byte of `table`. That repeats every 16 bytes.
inline Words looked_up(Words codes, Words table) {
#if defined(__AVX512F__)
  return as<Words>(_mm512_shuffle_epi8(as<__m512i>(table), as<__m512i>(codes)));
#elif defined(__AVX2__)
  return as<Words>(_mm256_shuffle_epi8(as<__m256i>(table), as<__m256i>(codes)));
#elif defined(__aarch64__)
  return as<Words>(vqtbl1q_u8(as<uint8x16_t>(table), as<uint8x16_t>(codes)));
#else
  auto bytes = as<std::array<uint8_t, sizeof(Words)> >(codes);
  for (uint8_t& byte : bytes) byte = as<std::array<uint8_t, sizeof(Words)> >(table)[byte];
  return as<Words>(bytes);
#endif
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
