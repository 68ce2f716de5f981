// The same two products on the plain engine and on matmul2d, for the host to compare: of staged
// factors, and of that product, from registers, with a turned one. One SIMD-group.

#include "lib/types.h"
#include "tiles/tiles.h"

// Small integers, whose products are exact, in no pattern that a wrong layout would keep.
struct TrialLoader {
  int seed;

  void load(threadgroup half* to, int row, int column) const thread {
    for (int i = 0; i < 8; ++i)
      to[i] = half((row * row * 3 + (column + i) * (row + seed) + seed) % 7 - 3);
  }
};

template <int UNIT>
inline void try_unit(device float* out, threadgroup tiles::Page* memory, uint lane) {
  using Team = tiles::Team<half, 1, 1, UNIT>;
  using Square = tiles::Stage<half, 32, 32>;
  Team team = Team::of(0, lane);
  const Square a = {memory}, b = {memory + Square::pages};
  auto first = tiles::Sum<Team, 32, 32>::zeros(team);
  auto second = first;
  team.wait();
  team.fetch(a, TrialLoader{1});
  team.fetch(b, TrialLoader{4});
  team.wait();
  team.multiply(first, a, b);
  team.finish(first);
  team.multiply_add(second, rounded(first), transposed(b));
  team.finish(second);
#pragma unroll
  for (int r = 0; r < second.rows; ++r) second.store_row(r, out + 32 * second.row(r), 32, 1, false);
}

template <int UNIT>
[[kernel]] void unit_trial(device float* out [[buffer(0)]],
                           uint lane [[thread_index_in_simdgroup]]) {
  threadgroup tiles::Page memory[2 * tiles::Stage<half, 32, 32>::pages];
  try_unit<tiles::simdgroup>(out, memory, lane);
  try_unit<UNIT>(out + 32 * 32, memory, lane);
}
