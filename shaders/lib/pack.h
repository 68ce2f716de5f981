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

// A pack that is loaded now and read later. 16-bit elements stay two to a word until then: taking
// them apart at once would wait for the load, and need twice the registers.
template <typename T, int N, bool IN_WORDS = (sizeof(T) == 2 && N > 1)>
struct Fetched {
  Pack<T, N> pack;

  void load(device const T* source) thread { pack = load_pack<N>(source); }
  void set(Pack<T, N> values) thread { pack = values; }
  T at(int i) const thread { return pack.at[i]; }
  void disguise(uint) thread {}
};

template <typename T, int N>
struct Fetched<T, N, true> {
  Pack<uint, N / 2> words;

  void load(device const T* source) thread {
    words = load_pack<N / 2>(reinterpret_cast<device const uint*>(source));
  }
  void set(Pack<T, N> values) thread {
#pragma unroll
    for (int i = 0; i < N; i += 2) {
      words.at[i / 2] =
          uint(as_type<ushort>(values.at[i])) | uint(as_type<ushort>(values.at[i + 1])) << 16;
    }
  }
  T at(int i) const thread { return as_type<T>(ushort(words.at[i / 2] >> (i % 2 * 16))); }
  // Adds a zero that the compiler can't see through, so that it keeps nothing it has worked out.
  void disguise(uint zero) thread {
#pragma unroll
    for (int i = 0; i < N / 2; ++i) words.at[i] += zero;
  }
};

template <int N, typename T>
inline Fetched<T, N> fetch(device const T* source) {
  Fetched<T, N> fetched;
  fetched.load(source);
  return fetched;
}

template <int N, typename T>
inline Fetched<T, N> filled(T value) {
  Pack<T, N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) values.at[i] = value;
  Fetched<T, N> fetched;
  fetched.set(values);
  return fetched;
}

// As load_chunk.
template <int N, typename T, typename I>
inline Fetched<T, N> fetch_chunk(device const T* source, I stride, I valid, bool packed) {
  if (packed && valid >= N) return fetch<N>(source);
  Fetched<T, N> fetched;
  fetched.set(load_chunk<N>(source, stride, valid, false));
  return fetched;
}
