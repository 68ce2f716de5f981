#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/streams/devices.h"

namespace tinsmith::cpu {

inline constexpr int max_threads = 1024;

using RangeFunction = void (*)(const void* context, int64_t begin, int64_t end);
void run_ranges(int64_t count, int64_t grain, RangeFunction function, const void* context);

// Work below this, in elements, is not worth waking a thread for.
inline constexpr int64_t min_parallel_work = 32768;

// Calls body(begin, end) on ranges that cover [0, count). An item costs about `cost` elements.
// How the ranges are cut varies, so results must not depend on it.
template <typename Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  cost = std::max<int64_t>(cost, 1);
  // Fewer than two grains, told without the division, which a small op would feel.
  if (std::max(count / 2, cost) < min_parallel_work && (count / 2 + 1) * cost <= min_parallel_work)
    return body(0, count);
  const int64_t grain = std::max<int64_t>(min_parallel_work / cost, 1);
  run_ranges(
      count, grain,
      [](const void* context, int64_t begin, int64_t end) {
        (*static_cast<const Body*>(context))(begin, end);
      },
      &body);
}

// A chain runs other kernels, and is run by some.
enum class Layer : uint8_t { kernel, chain };

// The calling thread's own memory, aligned for any vector, and valid until it asks again.
std::byte* thread_scratch(size_t bytes, Layer layer = Layer::kernel);

template <typename T>
T* scratch_for(int64_t count = 1) {
  return reinterpret_cast<T*>(thread_scratch(static_cast<size_t>(count) * sizeof(T)));
}

}  // namespace tinsmith::cpu
