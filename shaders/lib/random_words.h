// lib/random.h, with what it needs of MSL.
#pragma once

#include "lib/types.h"

inline uint32_t high_word(uint32_t a, uint32_t b) { return mulhi(a, b); }
inline uint64_t high_half(uint64_t a, uint64_t b) { return mulhi(a, b); }
#define TINSMITH_UNROLLED _Pragma("unroll")

#include "lib/random.h"

inline uint64_t half_of(RandomBlock block, int which) {
  return uint64_t(block.words[2 * which + 1]) << 32 | block.words[2 * which];
}
