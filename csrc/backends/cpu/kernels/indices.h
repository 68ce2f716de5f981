#pragma once

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {

inline int64_t load_index(const Binding& indices, int64_t offset) {
  return with_integer_type(indices.dtype, [&]<typename T>(Tag<T>) {
    return static_cast<int64_t>(static_cast<const T*>(indices.host_address())[offset]);
  });
}

// The op has checked its indices, but another thread could have changed them since.
inline int64_t clamp_index(int64_t index, int64_t highest) {
  return std::clamp<int64_t>(index, 0, highest);
}

inline int64_t place_of(int64_t index, int64_t size) {
  return clamp_index(index < 0 ? index + size : index, size - 1);
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
