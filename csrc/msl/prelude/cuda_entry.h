// What the translator's own code uses on CUDA.
#pragma once

#include "entry.h"

namespace msl_detail {

inline Place place_in_whole_grid() {
  const uint3 members = {blockDim.x, blockDim.y, blockDim.z};
  return {{threadIdx.x, threadIdx.y, threadIdx.z},
          members,
          members,
          {blockIdx.x, blockIdx.y, blockIdx.z},
          {gridDim.x, gridDim.y, gridDim.z},
          {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z}};
}

template <typename Index>
inline bool unravel(Index index, uint3 size, uint3& position) {
  const Index layer = index / size.x / size.y;
  position = {uint(index % size.x), uint(index / size.x % size.y), uint(layer)};
  return layer < size.z;
}

// CUDA's blocks are all alike, and their shapes and the grid's have limits that Metal's lack. So
// blocks and threads may have been launched in another shape, and too many: this numbers them anew,
// and is false for those left over.
inline bool find_place(const msl_abi::Grid& grid, Place& place) {
  const Place launched = place_in_whole_grid();
  const auto differ = [](uint3 a, uint3 b) {
    return ((a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z)) != 0;
  };
  place = {launched.member, triple(grid.full_members), triple(grid.full_members),
           launched.group,  triple(grid.groups),       triple(grid.threads)};
  if (differ(place.groups, launched.groups) &&
      !unravel(ulong(blockIdx.y) * gridDim.x + blockIdx.x, place.groups, place.group))
    return false;
  const auto fit = [&](int axis, uint group) {
    return ::min(grid.full_members[axis], grid.threads[axis] - group * grid.full_members[axis]);
  };
  place.members = {fit(0, place.group.x), fit(1, place.group.y), fit(2, place.group.z)};
  return !differ(place.members, launched.members) ||
         unravel(launched.index(), place.members, place.member);
}

// A kernel that logs keeps its grid where any of its functions can find it.
inline msl_abi::Grid& logged_grid() {
  __shared__ msl_abi::Grid grid;
  return grid;
}

// The host points this at its ring.
extern "C" {
__device__ msl_abi::Log* tinsmith_log;
}

inline void write_log(msl_abi::LogRecord& record) {
  Place place;
  find_place(logged_grid(), place);
  for (int axis = 0; axis < 3; ++axis) {
    record.member[axis] = place.member[axis];
    record.group[axis] = place.group[axis];
  }
  const uint number = ::atomicAdd(&tinsmith_log->written, 1u);
  if (number - load_atomically(&tinsmith_log->read) >= msl_abi::Log::capacity) return;
  msl_abi::LogRecord& target = tinsmith_log->records[number % msl_abi::Log::capacity];
  target = record;
  __threadfence_system();
  store_atomically(&target.stamp, number + 1);
}

// A kernel may be started before the one ahead of it has ended. This waits for that one and its
// writes. That one has waited likewise, so all before it have ended too.
inline void wait_for_earlier_launches() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

inline void let_next_launch_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Into the second-level cache, which all writes go through, so that it never holds a stale value.
inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// One large threadgroup alone on a core would leave it idle at each barrier, so the compiler is
// told to leave registers for two where that can be. Zero leaves it free.
constexpr uint groups_per_core(uint threads) { return threads == 512 ? 2 : 0; }

// A `constant T&` comes as a value, unless it is too large for that.
struct Elsewhere {
  const void* address;
};
template <typename T>
struct Value {
  alignas(T) char bytes[sizeof(T)];
};
template <typename T, size_t MAX_BYTES>
using Passed = metal::conditional_t<(sizeof(T) > MAX_BYTES), Elsewhere, Value<T>>;

inline const void* address_of(const Elsewhere& passed) { return passed.address; }
template <typename T>
inline const void* address_of(const Value<T>& passed) {
  return &passed;
}

template <typename T>
union alignas(alignof(T) > 16 ? alignof(T) : 16) Storage {
  Storage() {}
  T value;
};

// All such arrays start at one address, which suits the most aligned of them.
template <size_t ALIGNMENT>
inline char* bound_memory(uint offset) {
  if constexpr (ALIGNMENT > 16) {
    extern __shared__ __attribute__((aligned(1024))) char pages[];
    return pages + offset;
  } else {
    extern __shared__ __attribute__((aligned(16))) char bytes[];
    return bytes + offset;
  }
}

template <int COUNT>
struct MarkedTypes {
  char mark[32];
  msl_abi::SlotType types[COUNT];
};

}  // namespace msl_detail
