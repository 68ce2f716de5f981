// The order in which a thread merges its chunks, which fused kernels keep too.
#pragma once

#include "lib/pack.h"
#include "lib/reducers.h"

// Loads that a thread issues before it uses the first.
constant constexpr int loads_in_flight = 4;

template <typename Reducer>
struct Folding {
  using State = typename Reducer::State;

  // Of N values, of which value `n` lies at `first + n / W * step + n % W`. Where order is free it
  // goes across the chunks first: chunk by chunk, the compiler puts loads off, and their waits add
  // up.
  template <int W, typename T, int N, typename I>
  static State of(thread const T (&values)[N], I first, I step) {
    constexpr bool in_order = HasPosition<State>::value;
    State state = Reducer::lift(values[0], first);
#pragma unroll
    for (int next = 1; next < N; ++next) {
      const int chunk = in_order ? next / W : next % (N / W);
      const int i = in_order ? next % W : next / (N / W);
      state = merge_in_order<Reducer>(
          state, Reducer::lift(values[chunk * W + i], first + chunk * step + i));
    }
    return state;
  }
};

// Two passes over values at hand are far quicker than merging them one by one. Each term is divided
// before it is added, so that nothing overflows unless the variance does.
template <typename T, typename I>
struct Folding<Reduction<Variance, T, I>> {
  template <int W, int N>
  static Moments of(thread const T (&values)[N], I, I) {
    const float center = 0.25f * widen(values[0]);
    float offset = 0.0f, variance = 0.0f;
#pragma unroll
    for (int i = 1; i < N; ++i)
      offset = fma(fma(0.25f, widen(values[i]), -center), 1.0f / N, offset);
    // A power of two whose square is at most 16 / N, so that no sum overflows early.
    constexpr float unit = N <= 4 ? 2.0f : N <= 16 ? 1.0f : 0.5f;
    static_assert(N <= 64, "the unit is too large");
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const float gap = fma(fma(0.25f, widen(values[i]), -center), unit, -unit * offset);
      variance = fma(gap, gap, variance);
    }
    return {center, offset, variance * (16.0f / N / (unit * unit)), float(N)};
  }
};

template <typename T, typename I>
struct Folding<Reduction<LogSumExp, T, I>> {
  template <int W, int N>
  static Powers of(thread const T (&values)[N], I, I) {
    float top = -FLT_MAX, sum = 0.0f;
#pragma unroll
    for (int i = 0; i < N; ++i) top = fmax(top, widen(values[i]));
    top = fmin(top, FLT_MAX);
#pragma unroll
    for (int i = 0; i < N; ++i) sum += exp_nonpositive(widen(values[i]) - top);
    return {top, sum};
  }
};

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

// Whole chunks, `step` apart.
template <typename Reducer, typename T, int W, int N, typename I>
inline typename Reducer::State fold_chunks(thread const Fetched<T, W> (&chunks)[N], I first,
                                           I step) {
  T values[N * W];
#pragma unroll
  for (int i = 0; i < N * W; ++i) values[i] = chunks[i / W].at(i % W);
  return Folding<Reducer>::template of<W>(values, first, step);
}
