// Reductions across the threads that share a piece of work. Each merges in a fixed order, so the
// bits never vary, and every thread of the threadgroup must make the call.
#pragma once

#include "lib/types.h"

inline float exchange(float value, ushort mask) { return simd_shuffle_xor(value, mask); }
inline int32_t exchange(int32_t value, ushort mask) { return simd_shuffle_xor(value, mask); }
inline uint32_t exchange(uint32_t value, ushort mask) { return simd_shuffle_xor(value, mask); }

// Metal shuffles no 64-bit type.
inline uint64_t exchange(uint64_t value, ushort mask) {
  const uint2 words = as_type<uint2>(value);
  return as_type<uint64_t>(simd_shuffle_xor(words, mask));
}
inline int64_t exchange(int64_t value, ushort mask) {
  return int64_t(exchange(uint64_t(value), mask));
}

struct Plus {
  static float of_none() { return 0.0f; }
  template <typename T>
  static T merge(T a, T b) {
    return a + b;
  }
};

// Passes over NaN.
struct Larger {
  static float of_none() { return -FLT_MAX; }
  static float merge(float a, float b) { return fmax(a, b); }
};

// Several states that are merged side by side, and so share their barriers.
template <typename State, int N>
struct Several {
  State at[N];
};

template <typename State, int N>
inline Several<State, N> exchange(Several<State, N> states, ushort mask) {
#pragma unroll
  for (int i = 0; i < N; ++i) states.at[i] = exchange(states.at[i], mask);
  return states;
}

template <typename Merger>
struct Each {
  template <typename State, int N>
  static Several<State, N> merge(Several<State, N> a, Several<State, N> b) {
#pragma unroll
    for (int i = 0; i < N; ++i) a.at[i] = Merger::merge(a.at[i], b.at[i]);
    return a;
  }
};

// Merges across each aligned run of `lanes` lanes, a power of two up to the SIMD width.
template <typename Merger, typename State>
inline State merge_lanes(State state, uint lanes) {
#pragma unroll
  for (uint mask = simd_width / 2; mask > 0; mask /= 2) {
    if (mask < lanes) state = Merger::merge(state, exchange(state, ushort(mask)));
  }
  return state;
}

// Merges across each aligned run of `lanes` threads, any power of two. `scratch` has an entry for
// each SIMD-group, and must not be written again before another barrier.
template <typename Merger, typename State>
inline State merge_team(State state, uint lanes, threadgroup State* scratch, uint member) {
  state = merge_lanes<Merger>(state, lanes);
  if (lanes <= simd_width) return state;
  const uint simds = lanes / simd_width;
  if (member % simd_width == 0) scratch[member / simd_width] = state;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  state = scratch[(member / simd_width & ~(simds - 1)) + (member & (simds - 1))];
  return merge_lanes<Merger>(state, simds);
}

template <typename State>
struct Scanned {
  State before;  // the merge of the earlier threads' states
  State total;
};

template <typename Merger, typename State>
inline Scanned<State> scan_lanes(State state, uint lanes, uint member) {
  Scanned<State> found = {Merger::identity(), state};
#pragma unroll
  for (uint mask = 1; mask < simd_width; mask *= 2) {
    if (mask >= lanes) break;
    const State other = exchange(found.total, ushort(mask));
    if ((member & mask) != 0) found.before = Merger::merge(other, found.before);
    found.total = Merger::merge(found.total, other);
  }
  return found;
}

// As merge_team, and it also tells each thread what comes before it.
template <typename Merger, typename State>
inline Scanned<State> scan_team(State state, uint lanes, threadgroup State* scratch, uint member) {
  const Scanned<State> own = scan_lanes<Merger>(state, lanes, member);
  if (lanes <= simd_width) return own;
  if (member % simd_width == 0) scratch[member / simd_width] = own.total;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  Scanned<State> found = {own.before, Merger::identity()};
  const uint first = (member & ~(lanes - 1)) / simd_width;
  for (uint simd = first; simd < first + lanes / simd_width; ++simd) {
    if (simd == member / simd_width) found.before = Merger::merge(found.total, own.before);
    const State total = scratch[simd];
    found.total = Merger::merge(found.total, total);
  }
  return found;
}

// Takes the threads as `lanes` rows of `width`, both powers of two, and merges down each column,
// for the first row's threads. `scratch` has an entry for each thread, and after another barrier
// holds that row's states too.
template <typename Merger, typename State>
inline State merge_columns(State state, uint width, uint lanes, threadgroup State* scratch,
                           uint member) {
  scratch[member] = state;
  for (uint reach = width * lanes / 2; reach >= width; reach /= 2) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (member < reach) {
      const State other = scratch[member + reach];
      state = Merger::merge(state, other);
      scratch[member] = state;
    }
  }
  return state;
}

// As merge_columns, for one output's states in partials[parts][outputs].
template <typename Merger, typename State, typename I>
inline State merge_partials(device const State* partials, I output, I outputs, I parts,
                            State identity, uint width, uint lanes, threadgroup State* scratch,
                            uint member) {
  constexpr int in_flight = 8;
  State state = identity;
  for (I first = I(member / width); output < outputs && first < parts;
       first += in_flight * I(lanes)) {
    State loaded[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      const I part = first + i * I(lanes);
      loaded[i] = identity;
      if (part < parts) loaded[i] = partials[part * outputs + output];
    }
#pragma unroll
    for (int i = 0; i < in_flight; ++i) state = Merger::merge(state, loaded[i]);
  }
  return merge_columns<Merger>(state, width, lanes, scratch, member);
}
