// Barriers, and the functions of SIMD-groups and quad-groups. Each is over the active lanes.
#pragma once

#include "lanes.h"

namespace msl_detail {

// As Apple's, they take no bool, no bfloat and nothing of 64 bits: shaders add their own for those.
template <typename T>
constexpr bool fits_lane =
    is_one_of<Component<T>, float, half, char, int8_t, uchar, short, ushort, int, uint>;
template <typename T>
using LaneValue = metal::enable_if_t<fits_lane<T>, WithComponent<T, Component<T>>>;

// Counted from the start of the caller's run of `width` lanes.
inline Poll poll_run(bool vote, uint width, Site site) {
  const Poll whole = poll_lanes(vote, site);
  const uint start = whole.lane & ~(width - 1);
  const uint run = run_of(0, width);
  return {whole.votes >> start & run, whole.active >> start & run, whole.lane - start};
}

}  // namespace msl_detail

#define MSL_CALL_SITE msl_detail::Site site = msl_detail::call_site()

#define MSL_SHUFFLE(name, WIDTH, route)                                                            \
  template <typename T, typename Value = msl_detail::LaneValue<T>>                                 \
  inline Value name(T value, ushort amount, MSL_CALL_SITE) {                                       \
    return msl_detail::shuffle_lanes<msl_detail::Route::route, Value>(value, value, amount, WIDTH, \
                                                                      site);                       \
  }
#define MSL_FILLING_SHUFFLE(name, WIDTH, route)                                                  \
  template <typename T, typename Value = msl_detail::LaneValue<T>>                               \
  inline Value name(T value, msl_detail::Given<T> filling, ushort amount, ushort modulo = WIDTH, \
                    MSL_CALL_SITE) {                                                             \
    return msl_detail::shuffle_lanes<msl_detail::Route::route, Value>(value, filling, amount,    \
                                                                      modulo, site);             \
  }
#define MSL_FOLD(name, WIDTH, merge, start, part)                                             \
  template <typename T, typename Value = msl_detail::LaneValue<T>>                            \
  inline Value name(T value, MSL_CALL_SITE) {                                                 \
    return msl_detail::fold_lanes<msl_detail::Merge::merge, WIDTH, Value>(value, start, site) \
        .part;                                                                                \
  }

#define MSL_EXCHANGES(group, WIDTH)                                          \
  MSL_SHUFFLE(group##_broadcast, WIDTH, shared)                              \
  MSL_SHUFFLE(group##_shuffle, WIDTH, chosen)                                \
  MSL_SHUFFLE(group##_shuffle_xor, WIDTH, flipped)                           \
  MSL_SHUFFLE(group##_shuffle_up, WIDTH, up)                                 \
  MSL_SHUFFLE(group##_shuffle_down, WIDTH, down)                             \
  MSL_SHUFFLE(group##_shuffle_rotate_up, WIDTH, rotated_up)                  \
  MSL_SHUFFLE(group##_shuffle_rotate_down, WIDTH, rotated_down)              \
  MSL_FILLING_SHUFFLE(group##_shuffle_and_fill_up, WIDTH, rotated_up)        \
  MSL_FILLING_SHUFFLE(group##_shuffle_and_fill_down, WIDTH, rotated_down)    \
  MSL_FOLD(group##_sum, WIDTH, add, value, total)                            \
  MSL_FOLD(group##_product, WIDTH, multiply, value, total)                   \
  MSL_FOLD(group##_min, WIDTH, least, value, total)                          \
  MSL_FOLD(group##_max, WIDTH, greatest, value, total)                       \
  MSL_FOLD(group##_and, WIDTH, both, value, total)                           \
  MSL_FOLD(group##_or, WIDTH, either, value, total)                          \
  MSL_FOLD(group##_xor, WIDTH, differing, value, total)                      \
  MSL_FOLD(group##_prefix_inclusive_sum, WIDTH, add, value, prefix)          \
  MSL_FOLD(group##_prefix_exclusive_sum, WIDTH, add, 0, prefix)              \
  MSL_FOLD(group##_prefix_inclusive_product, WIDTH, multiply, value, prefix) \
  MSL_FOLD(group##_prefix_exclusive_product, WIDTH, multiply, 1, prefix)

#define MSL_GROUP_FUNCTIONS(group, WIDTH, Bits)                                               \
  MSL_EXCHANGES(group, WIDTH)                                                                 \
  template <typename T, typename Value = msl_detail::LaneValue<T>>                            \
  inline Value group##_broadcast_first(T value, MSL_CALL_SITE) {                              \
    return msl_detail::shuffle_lanes<msl_detail::Route::first, Value>(value, value, 0, WIDTH, \
                                                                      site);                  \
  }                                                                                           \
  struct group##_vote {                                                                       \
    using vote_t = Bits;                                                                      \
    vote_t msl_votes;                                                                         \
    constexpr explicit group##_vote(vote_t votes = 0) : msl_votes(votes) {}                   \
    constexpr explicit operator vote_t() const { return msl_votes; }                          \
    constexpr bool all() const { return (~msl_votes & msl_detail::run_of(0, WIDTH)) == 0; }   \
    constexpr bool any() const { return (msl_votes & msl_detail::run_of(0, WIDTH)) != 0; }    \
  };                                                                                          \
  inline group##_vote group##_ballot(bool vote, MSL_CALL_SITE) {                              \
    return group##_vote(msl_detail::poll_run(vote, WIDTH, site).votes);                       \
  }                                                                                           \
  inline group##_vote group##_active_threads_mask(MSL_CALL_SITE) {                            \
    return group##_ballot(true, site);                                                        \
  }                                                                                           \
  inline bool group##_any(bool vote, MSL_CALL_SITE) {                                         \
    return msl_detail::poll_run(vote, WIDTH, site).votes != 0;                                \
  }                                                                                           \
  inline bool group##_all(bool vote, MSL_CALL_SITE) { return !group##_any(!vote, site); }     \
  inline bool group##_is_first(MSL_CALL_SITE) {                                               \
    const msl_detail::Poll poll = msl_detail::poll_run(true, WIDTH, site);                    \
    return poll.lane == msl_detail::lowest_lane(poll.active);                                 \
  }

namespace metal {

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2, mem_texture = 4 };
constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(int(a) | int(b)); }

inline void threadgroup_barrier(mem_flags flags, MSL_CALL_SITE) {
  msl_detail::wait_for_threadgroup(uint(flags), site);
}
inline void simdgroup_barrier(mem_flags, MSL_CALL_SITE) { msl_detail::wait_for_simdgroup(site); }

MSL_GROUP_FUNCTIONS(simd, 32, ulong)
MSL_GROUP_FUNCTIONS(quad, 4, ushort)

// Private to Apple's library, but candle chooses its reductions by it.
template <typename T>
struct __is_valid_simdgroup_type : bool_constant<msl_detail::fits_lane<T>> {};

}  // namespace metal

// Private to Apple's compiler, but MLX builds its bfloat functions on them.
MSL_EXCHANGES(__metal_simd, 32)
constexpr ushort __metal_get_simdgroup_size(ushort) { return 32; }
inline ushort __metal_get_thread_index_in_simdgroup(ushort) {
  return ushort(msl_detail::thread_index() % 32);
}
