// What the library needs of CUDA between threads. A SIMD-group is a warp.
#pragma once

#include "abi.h"
#include "lanes.h"

namespace msl_detail {

// Only the simulator wants to know where a call is.
struct Site {};
constexpr Site call_site() { return {}; }

// Not %laneid: the compiler could not relate that to a shader's own indices, and would merge fewer
// loads.
inline uint thread_index() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
inline uint lane_index() { return thread_index() % 32; }

#ifdef MSL_WHOLE_SIMDGROUPS
constexpr uint active_lanes() { return all_lanes; }
#else
inline uint active_lanes() { return __activemask(); }
#endif

inline void wait_for_threadgroup(uint, Site) { __syncthreads(); }
inline void wait_for_simdgroup(Site) { __syncwarp(active_lanes()); }

inline void order_memory(uint, bool reaches_device) {
  reaches_device ? __threadfence() : __threadfence_block();
}

constexpr bool has_other_layout() { return false; }
inline void count_products(long) {}
inline void write_log(msl_abi::LogRecord& record);

// Sends each component through `move`, which takes a 32-bit word.
template <typename T, typename Move>
inline T move_words(T value, Move move) {
  if constexpr (Shape<T>::is_vector) {
    return msl_detail::componentwise<T>([=](auto x) { return msl_detail::move_words(x, move); },
                                        value);
  } else {
    return as_type<T>(Unsigned<T>(move(uint(as_type<Unsigned<T>>(value)))));
  }
}

template <typename T>
inline T value_in_lane(uint active, T value, uint source) {
  return move_words(value, [=](uint word) { return __shfl_sync(active, word, source); });
}

template <typename T>
inline T value_in_flipped_lane(uint active, T value, uint mask) {
  return move_words(value, [=](uint word) { return __shfl_xor_sync(active, word, mask); });
}

// Lets each lane of a whole SIMD-group read an array of every other.
template <typename T, int N>
struct LaneArrays {
  T of_lane[32][N];

  LaneArrays(const T (&array)[N], Site) {
#pragma unroll 1
    for (uint lane = 0; lane < 32; ++lane) {
      for (int i = 0; i < N; ++i) of_lane[lane][i] = value_in_lane(all_lanes, array[i], lane);
    }
  }
};

template <Route ROUTE, typename T>
inline T shuffle_lanes(T value, T filling, uint amount, uint width, Site) {
  const uint active = active_lanes();
  if constexpr (ROUTE == Route::flipped) {
    return value_in_flipped_lane(active, value, amount);
  } else {
    const uint lane = lane_index();
    return value_in_lane(active, wraps_round<ROUTE>(lane, amount, width) ? filling : value,
                         source_lane<ROUTE>(lane, amount, width, active));
  }
}

inline Poll poll_lanes(bool vote, Site) {
  const uint active = active_lanes();
  return {__ballot_sync(active, vote), active, lane_index()};
}

// Before each step, every active lane has the total of its run of `span` lanes.
template <Merge MERGE, uint WIDTH, bool IS_WHOLE, typename T>
inline Fold<T> fold_active(uint active, Fold<T> fold) {
  const uint lane = lane_index();
#pragma unroll
  for (uint span = 1; span < WIDTH; span *= 2) {
    const uint others = active & run_of(lane ^ span, span);
    const T other =
        IS_WHOLE ? value_in_flipped_lane(all_lanes, fold.total, span)
                 : value_in_lane(active, fold.total, others != 0 ? lowest_lane(others) : lane);
    const bool exists = IS_WHOLE || others != 0;
    fold.total = exists ? merged<MERGE>(other, fold.total) : fold.total;
    fold.prefix = exists && (lane & span) != 0 ? merged<MERGE>(other, fold.prefix) : fold.prefix;
  }
  return fold;
}

template <Merge MERGE, uint WIDTH, typename T>
inline Fold<T> fold_lanes(T value, T start, Site) {
  const uint active = active_lanes();
  if (active == all_lanes) return fold_active<MERGE, WIDTH, true, T>(active, {value, start});
  return fold_active<MERGE, WIDTH, false, T>(active, {value, start});
}

template <typename T>
inline T load_atomically(const T* source) {
  return *static_cast<const volatile T*>(source);
}

template <typename T>
inline void store_atomically(T* target, T value) {
  *static_cast<volatile T*>(target) = value;
}

// Returns what was there.
template <typename T>
inline T swap_if_equal(T* target, T expected, T desired) {
  if constexpr (sizeof(T) == 4) {
    return as_type<T>(::atomicCAS(reinterpret_cast<uint*>(target), as_type<uint>(expected),
                                  as_type<uint>(desired)));
  } else {
    // No atomic is one byte wide, so a bool goes through the word that it is in.
    const uint offset = reinterpret_cast<ulong>(target) % 4;
    uint* const word = reinterpret_cast<uint*>(target - offset);
    const uint field = 0xffu << 8 * offset;
    for (uint seen = load_atomically(word); ((seen & field) != 0) == expected;) {
      const uint found = ::atomicCAS(word, seen, (seen & ~field) | uint(desired) << 8 * offset);
      if (found == seen) return expected;
      seen = found;
    }
    return !expected;
  }
}

// Returns what was there.
template <Merge MERGE, typename T>
inline T merge_atomically(T* target, T value) {
  using Native = metal::conditional_t<sizeof(T) == 8, unsigned long long, T>;
  Native* const place = reinterpret_cast<Native*>(target);
  if constexpr (sizeof(T) == 1) {
    return swap_if_equal(target, !value, value);
  } else {
    if constexpr (MERGE == Merge::add) return ::atomicAdd(place, value);
    if constexpr (MERGE == Merge::subtract)
      return ::atomicAdd(place, is_real<T> ? -value : merged<MERGE>(T(0), value));
    if constexpr (MERGE == Merge::least) return ::atomicMin(place, Native(value));
    if constexpr (MERGE == Merge::greatest) return ::atomicMax(place, Native(value));
    if constexpr (MERGE == Merge::both) return ::atomicAnd(place, value);
    if constexpr (MERGE == Merge::either) return ::atomicOr(place, value);
    if constexpr (MERGE == Merge::differing) return ::atomicXor(place, value);
    if constexpr (MERGE == Merge::replace) return ::atomicExch(place, value);
  }
}

// A read outside a texture gives zeros, and a write is dropped.
inline void report_missing_texel(const msl_abi::Texture&, const char*, uint, uint, uint, uint) {}

}  // namespace msl_detail
