// The shaders' random number generator, for the CPU.
#pragma once

#include "backends/cpu/kernels/vector_math.h"

namespace tinsmith::cpu::TINSMITH_ISA {

inline uint32_t high_word(uint32_t a, uint32_t b) {
  return static_cast<uint32_t>(uint64_t{a} * b >> 32);
}
inline uint64_t high_half(uint64_t a, uint64_t b) {
  return static_cast<uint64_t>(__uint128_t{a} * b >> 64);
}
#define TINSMITH_UNROLLED _Pragma("GCC unroll 10")

#include "lib/random.h"

}  // namespace tinsmith::cpu::TINSMITH_ISA
