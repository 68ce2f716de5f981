// From a thread's place in the grid to its place in the operands.
// The index type I is int32_t where every count and offset of a launch fits, else int64_t.
#pragma once

#include "args/walk.h"
#include "lib/types.h"

// Grids are flat. One too long for a single dimension is folded over two, and may then end with a
// few spare threadgroups, which each kernel must ignore.
template <typename I>
inline I flat_group(uint2 group, uint2 groups) {
  return I(group.y) * I(groups.x) + I(group.x);
}

inline int32_t quotient(int32_t value, constant Divisor& divisor) {
  return int32_t((mulhi(uint(value), divisor.magic) + uint(value)) >> divisor.shift);
}
inline int64_t quotient(int64_t value, constant Divisor& divisor) { return value / divisor.value; }

// Returns index % divisor and leaves the quotient in `index`.
template <typename I>
inline I peel(thread I& index, constant Divisor& divisor) {
  const I whole = index;
  index = quotient(whole, divisor);
  return whole - index * I(divisor.value);
}

template <typename I>
inline I peel(thread I& index, I size) {
  const I whole = index;
  index = whole / size;
  return whole - index * size;
}

template <typename I, int OPERANDS>
struct Offsets {
  I of[OPERANDS];
};

template <typename I, int OPERANDS, int CAPACITY>
inline Offsets<I, OPERANDS> origins_of(constant Walk<OPERANDS, CAPACITY>& walk) {
  Offsets<I, OPERANDS> offsets;
#pragma unroll
  for (int i = 0; i < OPERANDS; ++i) offsets.of[i] = I(walk.origins[i]);
  return offsets;
}

// The offsets at a flat index over the walk's axes from `first_axis` outwards.
template <typename I, int OPERANDS, int CAPACITY>
inline Offsets<I, OPERANDS> locate(constant Walk<OPERANDS, CAPACITY>& walk, I index,
                                   int first_axis = 0) {
  Offsets<I, OPERANDS> offsets = origins_of<I>(walk);
  const int last_axis = int(walk.rank) - 1;
#pragma unroll 1
  for (int axis = first_axis; axis <= last_axis; ++axis) {
    const I step = axis == last_axis ? index : peel(index, walk.axes[axis].size);
#pragma unroll
    for (int i = 0; i < OPERANDS; ++i) offsets.of[i] += step * I(walk.axes[axis].strides[i]);
  }
  return offsets;
}

// The offsets at one column of a run, which is a line along the innermost axis.
template <typename I, int OPERANDS, int CAPACITY>
inline Offsets<I, OPERANDS> locate_in_run(constant Walk<OPERANDS, CAPACITY>& walk, I run,
                                          I column) {
  Offsets<I, OPERANDS> offsets = locate(walk, run, 1);
#pragma unroll
  for (int i = 0; i < OPERANDS; ++i) offsets.of[i] += column * I(walk.axes[0].strides[i]);
  return offsets;
}
