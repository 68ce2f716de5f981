// Reading index tensors, and reporting an index that is out of range.
#pragma once

#include "args/index.h"
#include "lib/types.h"

template <typename T, typename I>
inline T load_as(device const uint8_t* bytes, I offset) {
  return reinterpret_cast<device const T*>(bytes)[offset];
}

// Its bits, which nothing waits for until they are received.
template <typename I>
inline uint64_t request_index(device const uint8_t* indices, I offset, constant IndexType& type) {
  if (type.bytes == 8) return load_as<uint64_t>(indices, offset);
  if (type.bytes == 4) return load_as<uint32_t>(indices, offset);
  return type.bytes == 2 ? load_as<uint16_t>(indices, offset) : indices[offset];
}

inline int64_t receive_index(uint64_t bits, constant IndexType& type) {
  const uint spare = (64 - 8 * type.bytes) % 64;
  if (type.is_signed != 0) return int64_t(bits << spare) >> spare;
  return int64_t(bits) >= 0 ? int64_t(bits) : numeric_limits<int64_t>::max();
}

template <typename I>
inline int64_t load_index(device const uint8_t* indices, I offset, constant IndexType& type) {
  return receive_index(request_index(indices, offset, type), type);
}

// The host looks at the flag at its next wait.
inline void report_bad_index(device atomic_uint* fault) {
  atomic_store_explicit(fault, 1u, memory_order_relaxed);
}
