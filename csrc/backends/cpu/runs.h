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

// Calls visit(offsets, count) for the flat indices from `begin` to `end`, in pieces that lie along
// the innermost axis and are at most `limit` long.
template <int N, int CAPACITY, typename Visit>
void for_each_run(const Walk<N, CAPACITY>& walk, int64_t begin, int64_t end, int64_t limit,
                  const Visit& visit) {
  std::array<int64_t, static_cast<size_t>(CAPACITY)> index;
  for (int64_t axis = 0, rest = begin; axis < walk.rank; ++axis) {
    const int64_t size = walk.axes[axis].size.value;
    index[static_cast<size_t>(axis)] = rest < size ? rest : rest % size;
    rest = rest < size ? 0 : rest / size;
  }
  Offsets<N> offsets = locate(walk, begin);
  const auto move = [&](size_t axis, int64_t steps) {
    index[axis] += steps;
    for (size_t i = 0; i < N; ++i) offsets[i] += steps * walk.axes[axis].strides[i];
  };
  while (begin < end) {
    const int64_t count = std::min({limit, end - begin, walk.axes[0].size.value - index[0]});
    visit(offsets, count);
    begin += count;
    move(0, count);
    for (size_t axis = 0; begin < end && index[axis] == walk.axes[axis].size.value; ++axis) {
      move(axis, -index[axis]);
      move(axis + 1, 1);
    }
  }
}

}  // namespace tinsmith::cpu
