// Vector loads and stores.
#pragma once

#include "lib/types.h"

template <typename T, int N>
struct alignas(sizeof(T) * N < pack_bytes ? sizeof(T) * N : pack_bytes) Pack {
  T at[N];
};

template <int N, typename T>
inline Pack<T, N> load_pack(device const T* source) {
  return *reinterpret_cast<device const Pack<T, N>*>(source);
}

template <int N, typename T>
inline void store_pack(device T* target, Pack<T, N> pack) {
  *reinterpret_cast<device Pack<T, N>*>(target) = pack;
}

// Reads `valid` elements, N at most, and leaves the rest zero.
// `packed` promises that the stride is 1 and the address aligned.
template <int N, typename T, typename I>
inline Pack<T, N> load_chunk(device const T* source, I stride, I valid, bool packed) {
  if (packed && valid >= N) return load_pack<N>(source);
  Pack<T, N> pack = {};
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (i < valid) pack.at[i] = source[i * stride];
  }
  return pack;
}

template <int N, typename T, typename I>
inline void store_chunk(device T* target, I stride, I valid, bool packed, Pack<T, N> pack) {
  if (packed && valid >= N) return store_pack(target, pack);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (i < valid) target[i * stride] = pack.at[i];
  }
}
