// The order in which a thread merges its chunks, which fused kernels keep too.
#pragma once

#include "lib/pack.h"
#include "lib/reducers.h"

// Loads that a thread issues before it uses the first.
constant constexpr int loads_in_flight = 4;

template <typename Reducer, typename T, int W, typename I>
inline typename Reducer::State fold_chunk(Fetched<T, W> chunk, I valid, I position, I step) {
  typename Reducer::State state = Reducer::lift(chunk.at(0), position);
#pragma unroll
  for (int i = 1; i < W; ++i) {
    if (i < valid)
      state = merge_in_order<Reducer>(state, Reducer::lift(chunk.at(i), position + i * step));
  }
  return state;
}

// Whole chunks, `step` apart. Where order is free it goes across them first: chunk by chunk, the
// compiler puts loads off, and their waits add up.
template <typename Reducer, typename T, int W, int N, typename I>
inline typename Reducer::State fold_chunks(thread const Fetched<T, W> (&chunks)[N], I first,
                                           I step) {
  constexpr bool in_order = HasPosition<typename Reducer::State>::value;
  typename Reducer::State state = Reducer::lift(chunks[0].at(0), first);
#pragma unroll
  for (int next = 1; next < N * W; ++next) {
    const int chunk = in_order ? next / W : next % N, i = in_order ? next % W : next / N;
    state = merge_in_order<Reducer>(state,
                                    Reducer::lift(chunks[chunk].at(i), first + chunk * step + i));
  }
  return state;
}
