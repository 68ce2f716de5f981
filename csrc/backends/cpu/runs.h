// Going through a Walk on the CPU.
#pragma once

#include <algorithm>
#include <array>

#include "args/walk.h"

namespace tinsmith::cpu {

template <int N>
using Offsets = std::array<int64_t, static_cast<size_t>(N)>;

// The offsets at a flat index over the axes from `first_axis` outwards.
template <int N, int CAPACITY>
Offsets<N> locate(const Walk<N, CAPACITY>& walk, int64_t index, int64_t first_axis = 0) {
  Offsets<N> offsets;
  std::copy_n(walk.origins, N, offsets.begin());
  for (int64_t axis = first_axis; axis < walk.rank && index > 0; ++axis) {
    const int64_t size = walk.axes[axis].size.value;
    const int64_t step = index < size ? index : index % size;
    index = index < size ? 0 : index / size;
    for (size_t i = 0; i < N; ++i) offsets[i] += step * walk.axes[axis].strides[i];
  }
  return offsets;
}

// A place in a walk. What is not done for each run stays out of line, since hundreds of loops would
// else each get their own copy, unrolled for every rank.
template <int N, int CAPACITY>
struct Cursor {
  [[gnu::noinline]] Cursor(const Walk<N, CAPACITY>& walk, int64_t place)
      : walk(walk), offsets(locate(walk, place)) {
    for (int64_t axis = 0; axis < walk.rank; ++axis) {
      const int64_t size = walk.axes[axis].size.value;
      index[static_cast<size_t>(axis)] = place < size ? place : place % size;
      place = place < size ? 0 : place / size;
    }
  }

  [[nodiscard]] int64_t left(size_t axis) const { return walk.axes[axis].size.value - index[axis]; }

  void move(size_t axis, int64_t steps) {
    index[axis] += steps;
    for (size_t i = 0; i < N; ++i) offsets[i] += steps * walk.axes[axis].strides[i];
  }

  void carry(size_t axis) {
    move(axis, -index[axis]);
    move(axis + 1, 1);
  }

  [[gnu::noinline]] void carry_outwards() {
    for (size_t axis = 1; left(axis) == 0; ++axis) carry(axis);
  }

  const Walk<N, CAPACITY>& walk;
  Offsets<N> offsets;
  std::array<int64_t, static_cast<size_t>(CAPACITY)> index;
};

// Calls visit(offsets, count) for the flat indices from `begin` to `end`, in pieces that lie along
// the innermost axis and are at most `limit` long.
template <int N, int CAPACITY, typename Visit>
void for_each_run(const Walk<N, CAPACITY>& walk, int64_t begin, int64_t end, int64_t limit,
                  const Visit& visit) {
  for (Cursor at(walk, begin); begin < end;) {
    const int64_t count = std::min(std::min(limit, end - begin), at.left(0));
    visit(at.offsets, count);
    begin += count;
    at.move(0, count);
    if (begin == end || at.left(0) > 0) continue;
    at.carry(0);
    if (at.left(1) == 0) at.carry_outwards();
  }
}

}  // namespace tinsmith::cpu
