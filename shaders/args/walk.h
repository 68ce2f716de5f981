// The index space of a launch. Every header in this folder is read by both the host and the
// shaders, so its structs are plain and hold only fixed-width types.
#pragma once

#ifdef __METAL_VERSION__
#include <metal_stdlib>
#else
#include <cstdint>
#endif

namespace tinsmith {

enum : int32_t { max_rank = 16, simd_width = 32, pack_bytes = 16 };

// For 0 <= n < 2^31, n / value == (mulhi(n, magic) + n) >> shift.
struct Divisor {
  int64_t value;
  uint32_t magic;
  uint32_t shift;
};

template <int OPERANDS>
struct Axis {
  Divisor size;
  int64_t strides[OPERANDS];
};

// Maps a flat index to an element offset in each operand. Axes go innermost first.
// A buffer is bound at its lowest element, and `origins` lead from there to index 0, so that no
// offset is negative even where strides are.
template <int OPERANDS, int CAPACITY = max_rank>
struct Walk {
  int64_t count;
  int64_t rank;
  int64_t origins[OPERANDS];
  Axis<OPERANDS> axes[CAPACITY];
};

}  // namespace tinsmith
