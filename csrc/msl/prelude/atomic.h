// Atomics, in device and threadgroup memory alike.
#pragma once

#include "simd.h"

namespace metal {

enum memory_order { memory_order_relaxed, memory_order_seq_cst = 5 };
enum thread_scope {
  thread_scope_thread,
  thread_scope_simdgroup,
  thread_scope_threadgroup,
  thread_scope_device
};

inline void atomic_thread_fence(mem_flags flags, memory_order order,
                                thread_scope scope = thread_scope_device) {
  if (order != memory_order_relaxed && scope != thread_scope_thread)
    msl_detail::order_memory(uint(flags), scope >= thread_scope_device);
}

template <typename T>
struct atomic {
  static_assert(msl_detail::is_one_of<T, int, uint, bool, ulong, float>,
                "an atomic holds an int, uint, bool, ulong or float");
  using msl_element = T;
  T msl_stored;
};

using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;
using atomic_bool = atomic<bool>;
using atomic_ulong = atomic<ulong>;
using atomic_float = atomic<float>;

}  // namespace metal

namespace msl_detail {

// Takes no member's address through the pointer, which the simulator has not yet checked.
template <typename T>
inline T* stored_in(const volatile metal::atomic<T>* object) {
  return reinterpret_cast<T*>(const_cast<metal::atomic<T>*>(object));
}

template <typename T, typename... Allowed>
using AtomicOperand = metal::enable_if_t<is_one_of<T, Allowed...>, T>;
template <typename T>
using AtomicWord = AtomicOperand<T, int, uint, bool, float>;

}  // namespace msl_detail

namespace metal {

template <typename T>
inline msl_detail::AtomicWord<T> atomic_load_explicit(const volatile atomic<T>* object,
                                                      memory_order) {
  return msl_detail::load_atomically(msl_detail::stored_in(object));
}

template <typename T>
inline void atomic_store_explicit(volatile atomic<T>* object, msl_detail::AtomicWord<T> value,
                                  memory_order) {
  msl_detail::store_atomically(msl_detail::stored_in(object), value);
}

template <typename T>
inline bool atomic_compare_exchange_weak_explicit(volatile atomic<T>* object, T* expected,
                                                  msl_detail::AtomicWord<T> desired, memory_order,
                                                  memory_order) {
  using Bits = msl_detail::Unsigned<T>;
  const T found = msl_detail::swap_if_equal(msl_detail::stored_in(object), *expected, desired);
  if (as_type<Bits>(found) == as_type<Bits>(*expected)) return true;
  *expected = found;
  return false;
}

#define MSL_ATOMIC_UPDATE(Result, name, merge, ...)                                                \
  template <typename T>                                                                            \
  inline Result atomic_##name##_explicit(                                                          \
      volatile atomic<T>* object, msl_detail::AtomicOperand<T, __VA_ARGS__> value, memory_order) { \
    return Result(msl_detail::merge_atomically<msl_detail::Merge::merge>(                          \
        msl_detail::stored_in(object), value));                                                    \
  }
MSL_ATOMIC_UPDATE(T, exchange, replace, int, uint, float, bool)
MSL_ATOMIC_UPDATE(T, fetch_add, add, int, uint, float)
MSL_ATOMIC_UPDATE(T, fetch_sub, subtract, int, uint, float)
MSL_ATOMIC_UPDATE(T, fetch_min, least, int, uint)
MSL_ATOMIC_UPDATE(T, fetch_max, greatest, int, uint)
MSL_ATOMIC_UPDATE(T, fetch_and, both, int, uint)
MSL_ATOMIC_UPDATE(T, fetch_or, either, int, uint)
MSL_ATOMIC_UPDATE(T, fetch_xor, differing, int, uint)
MSL_ATOMIC_UPDATE(void, min, least, ulong)
MSL_ATOMIC_UPDATE(void, max, greatest, ulong)

}  // namespace metal
