// What the library needs of the simulator between threads. A thread is a fibre, and each function
// of a SIMD-group is one meeting: the lanes hand in slots, and one call of `combine` fills them
// all.
#pragma once

#include "lanes.h"
#include "sim_abi.h"

// Keeps a function's own loads and stores from the checker. Clang needs the second for atomics.
#define MSL_UNCHECKED                                                 \
  __attribute__((no_sanitize("thread", "undefined", "bounds-strict"), \
                 disable_sanitizer_instrumentation))

namespace msl_detail {

static const sim_abi::Runtime* runtime;

using Site = sim_abi::Site;

// As a default argument, the place of the call.
constexpr Site call_site(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return {file, line};
}

MSL_UNCHECKED inline void report_bad_index(long index, long size, const char* of) {
  runtime->bad_index(index, size, of);
}

MSL_UNCHECKED inline void fail_assertion(Site site = call_site()) {
  runtime->fault(site, "a failed assert");
}

MSL_UNCHECKED inline uchar undefined_byte(Site site, const char* variable, uint lane) {
  return runtime->undefined_byte(site, variable, lane);
}

// Volatile, or the compiler would make a call to memset of it.
MSL_UNCHECKED inline void fill_bytes(const volatile void* target, uchar byte, size_t count) {
  for (size_t at = 0; at < count; ++at) ((volatile uchar*)target)[at] = byte;
}

MSL_UNCHECKED inline void wait_for_threadgroup(uint fences, Site site) {
  runtime->threadgroup_barrier(site, fences);
}
MSL_UNCHECKED inline void wait_for_simdgroup(Site site) {
  runtime->meet_simdgroup(site, nullptr, nullptr);
}

MSL_UNCHECKED inline void order_memory(uint fences, bool reaches_device) {
  runtime->fence(fences, reaches_device);
}

MSL_UNCHECKED inline uint thread_index() { return runtime->thread_index(); }
MSL_UNCHECKED inline bool has_other_layout() { return runtime->has_other_layout(); }
MSL_UNCHECKED inline void count_products(long count) { runtime->count_products(count); }
MSL_UNCHECKED inline void write_log(const msl_abi::LogRecord& record) { runtime->log(&record); }

// Lets each lane of a whole SIMD-group read an array of every other, until the lanes next meet.
template <typename T, int N>
struct LaneArrays {
  const T* own;
  const T* of_lane[32];

  MSL_UNCHECKED static const char* combine(void* const* slots, uint active) {
    if (active != all_lanes) return "a tensor operation that only some lanes reach";
    for (uint pair = 0; pair < 32 * 32; ++pair) {
      static_cast<LaneArrays*>(slots[pair / 32])->of_lane[pair % 32] =
          static_cast<LaneArrays*>(slots[pair % 32])->own;
    }
    return nullptr;
  }

  MSL_UNCHECKED LaneArrays(const T (&array)[N], Site site) : own(array) {
    runtime->meet_simdgroup(site, combine, this);
  }
};

template <Route ROUTE, typename T>
struct ShuffleSlot {
  T value;
  T filling;
  uint amount;
  uint width;
  T taken;
  uint source;
  bool is_undefined;

  MSL_UNCHECKED static const char* combine(void* const* slots, uint active) {
    for (uint lane = 0; lane < 32; ++lane) {
      if ((active >> lane & 1) == 0) continue;
      ShuffleSlot& slot = *static_cast<ShuffleSlot*>(slots[lane]);
      const uint first = lowest_lane(active & run_of(lane, slot.width));
      if (ROUTE == Route::shared && slot.amount != static_cast<ShuffleSlot*>(slots[first])->amount)
        return "a broadcast whose lane differs between threads";
      const uint source = source_lane<ROUTE>(lane, slot.amount, slot.width, active);
      slot.source = source < 32               ? source
                    : ROUTE == Route::flipped ? lane ^ slot.amount
                                              : slot.amount;
      slot.is_undefined = source >= 32 || (active >> source & 1) == 0;
      if (slot.is_undefined) continue;
      const ShuffleSlot& giver = *static_cast<ShuffleSlot*>(slots[source]);
      slot.taken =
          wraps_round<ROUTE>(source, slot.amount, slot.width) ? giver.filling : giver.value;
    }
    return nullptr;
  }
};

template <Route ROUTE, typename T>
MSL_UNCHECKED inline T shuffle_lanes(T value, T filling, uint amount, uint width, Site site) {
  ShuffleSlot<ROUTE, T> slot = {value, filling, amount, width, value};
  runtime->meet_simdgroup(site, slot.combine, &slot);
  if (slot.is_undefined)
    fill_bytes(&slot.taken, undefined_byte(site, nullptr, slot.source), sizeof(T));
  return slot.taken;
}

MSL_UNCHECKED inline const char* count_votes(void* const* slots, uint active) {
  uint votes = 0;
  for (uint lane = 0; lane < 32; ++lane) {
    if (active >> lane & 1) votes |= static_cast<Poll*>(slots[lane])->votes << lane;
  }
  for (uint lane = 0; lane < 32; ++lane) {
    if (active >> lane & 1) *static_cast<Poll*>(slots[lane]) = {votes, active, lane};
  }
  return nullptr;
}

MSL_UNCHECKED inline Poll poll_lanes(bool vote, Site site) {
  Poll slot = {vote, 0, 0};
  runtime->meet_simdgroup(site, count_votes, &slot);
  return slot;
}

template <Merge MERGE, uint WIDTH, typename T>
MSL_UNCHECKED inline const char* fold_slots(void* const* slots, uint active) {
  // The total of a run is kept by its lowest active lane.
  for (uint span = 1; span < WIDTH; span *= 2) {
    for (uint start = 0; start < 32; start += 2 * span) {
      const uint lower = active & run_of(start, span);
      const uint upper = active & run_of(start + span, span);
      if (lower == 0 || upper == 0) continue;
      T& total = static_cast<Fold<T>*>(slots[__builtin_ctz(lower)])->total;
      for (uint rest = upper; rest != 0; rest &= rest - 1) {
        T& prefix = static_cast<Fold<T>*>(slots[__builtin_ctz(rest)])->prefix;
        prefix = merged<MERGE>(total, prefix);
      }
      total = merged<MERGE>(total, static_cast<Fold<T>*>(slots[__builtin_ctz(upper)])->total);
    }
  }
  for (uint rest = active; rest != 0; rest &= rest - 1) {
    const uint lane = __builtin_ctz(rest);
    static_cast<Fold<T>*>(slots[lane])->total =
        static_cast<Fold<T>*>(slots[__builtin_ctz(active & run_of(lane, WIDTH))])->total;
  }
  return nullptr;
}

template <Merge MERGE, uint WIDTH, typename T>
MSL_UNCHECKED inline Fold<T> fold_lanes(T value, T start, Site site) {
  Fold<T> slot = {value, start};
  runtime->meet_simdgroup(site, fold_slots<MERGE, WIDTH, T>, &slot);
  return slot;
}

template <typename T>
MSL_UNCHECKED inline T load_atomically(const T* source) {
  runtime->access(source, sizeof(T), sim_abi::Access::atomic_read);
  T value;
  __atomic_load(source, &value, __ATOMIC_RELAXED);
  return value;
}

template <typename T>
MSL_UNCHECKED inline void store_atomically(T* target, T value) {
  runtime->access(target, sizeof(T), sim_abi::Access::atomic_write);
  __atomic_store(target, &value, __ATOMIC_RELAXED);
}

// Returns what was there.
template <typename T>
MSL_UNCHECKED inline T swap_if_equal(T* target, T expected, T desired) {
  runtime->access(target, sizeof(T), sim_abi::Access::atomic_read);
  runtime->access(target, sizeof(T), sim_abi::Access::atomic_write);
  __atomic_compare_exchange(target, &expected, &desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

// Returns what was there.
template <Merge MERGE, typename T>
MSL_UNCHECKED inline T merge_atomically(T* target, T value) {
  T seen = load_atomically(target);
  runtime->access(target, sizeof(T), sim_abi::Access::atomic_write);
  for (;;) {
    T desired = merged<MERGE>(seen, value);
    if (__atomic_compare_exchange(target, &seen, &desired, true, __ATOMIC_RELAXED,
                                  __ATOMIC_RELAXED))
      return seen;
  }
}

MSL_UNCHECKED inline void report_missing_texel(const msl_abi::Texture& texture, const char* action,
                                               uint x, uint y, uint layer, uint level) {
  char message[200];
  __builtin_snprintf(
      message, sizeof(message),
      "a texture %s out of bounds, at x %u, y %u, layer %u, level %u of %u by %u by %u", action, x,
      y, layer, level, texture.layout.width, texture.layout.height, texture.layout.layers);
  runtime->fault_in(texture.texels, message);
}

}  // namespace msl_detail
