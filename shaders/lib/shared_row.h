// Stands for a pointer into a row in threadgroup memory, which is written and read in whole chunks.
#pragma once

#include "lib/splice.h"

template <typename T, int W>
struct SharedRow {
  threadgroup Fetched<T, W>* chunks;
  uint index;
  bool stores;  // several threads may work out one chunk

  template <typename I>
  SharedRow operator+(I offset) const thread {
    return {chunks, index + uint(offset), stores};
  }
};

template <int N, typename T, int W>
inline Fetched<T, W> fetch(SharedRow<T, W> source) {
  const Fetched<T, W> chunk = source.chunks[source.index / W];
  return chunk;
}

template <int N, typename T, int W>
inline Nothing prepare(SharedRow<T, W>) {
  return {};
}

template <int N, typename T, int W>
inline void store_result(SharedRow<T, W> target, Nothing, Fetched<T, W>, Pack<T, W> result) {
  Fetched<T, W> chunk;
  chunk.set(result);
  if (target.stores) target.chunks[target.index / W] = chunk;
}

// For the ragged ends, which such a row never has.
template <int N, typename T, int W>
inline void store_result(SharedRow<T, W>, Nothing, Fetched<T, 1>, Pack<T, 1>) {}
