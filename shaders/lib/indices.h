// Reading index tensors, and reporting an index that is out of range.
#pragma once

#include "args/index.h"
#include "lib/types.h"

template <typename T, typename I>
inline T load_as(device const uint8_t* bytes, I offset) {
  return reinterpret_cast<device const T*>(bytes)[offset];
}

template <typename I>
inline int64_t load_index(device const uint8_t* indices, I offset, constant IndexType& type) {
  const bool has_sign = type.is_signed != 0;
  if (type.bytes == 8) {
    const int64_t index = load_as<int64_t>(indices, offset);
    return has_sign || index >= 0 ? index : numeric_limits<int64_t>::max();
  }
  if (type.bytes == 4) {
    const uint32_t index = load_as<uint32_t>(indices, offset);
    return has_sign ? int64_t(int32_t(index)) : int64_t(index);
  }
  if (type.bytes == 2) {
    const uint16_t index = load_as<uint16_t>(indices, offset);
    return has_sign ? int64_t(int16_t(index)) : int64_t(index);
  }
  return has_sign ? int64_t(int8_t(indices[offset])) : int64_t(indices[offset]);
}

// The host looks at the flag at its next wait.
inline void report_bad_index(device atomic_uint* fault) {
  atomic_store_explicit(fault, 1u, memory_order_relaxed);
}
