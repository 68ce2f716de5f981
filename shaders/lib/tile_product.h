// The main loop of a tiled product, for any kernel that can load its factors' tiles.
#pragma once

#include "tiles/tiles.h"

// A factor's stage keeps the orientation that the factor has in memory.
template <typename T, int ROWS, int COLUMNS, bool TURNED>
struct FactorTile {
  using Stage = tinsmith::tiles::Stage<T, ROWS, COLUMNS>;
  static Stage factor(threadgroup tinsmith::tiles::Page* memory) { return {memory}; }
};

template <typename T, int ROWS, int COLUMNS>
struct FactorTile<T, ROWS, COLUMNS, true> {
  using Stage = tinsmith::tiles::Stage<T, COLUMNS, ROWS>;
  static tinsmith::tiles::Transposed<Stage> factor(threadgroup tinsmith::tiles::Page* memory) {
    return {{memory}};
  }
};

// Adds `steps` products to `sum`, for the caller's epilogue. `fetch(team, stage, step)` of `left`
// and of `right` fills the FactorTiles A and B, for each step in turn. Memory has SLOTS of each,
// and RUNNING products go on while the next tiles are waited for.
template <typename A, typename B, int SLOTS, int RUNNING, typename Team, typename Sum,
          typename LeftFactor, typename RightFactor, typename I>
inline void add_tile_products(thread Team& team, thread Sum& sum,
                              threadgroup tinsmith::tiles::Page* memory, LeftFactor left,
                              RightFactor right, I steps) {
  using Left = typename A::Stage;
  using Right = typename B::Stage;
  constexpr int pages = int(Left::pages) + int(Right::pages);
  constexpr int ahead = SLOTS - 1 - RUNNING;
  static_assert(ahead > 0, "a slot must be free to fetch into");
#pragma unroll 1
  for (int step = 0; step < ahead && step < steps; ++step) {
    left.fetch(team, Left{memory + step * pages}, I(step));
    right.fetch(team, Right{memory + step * pages + Left::pages}, I(step));
  }
  int slot = 0;
#pragma unroll 1
  for (I step = 0; step < steps; ++step) {
    if (ahead > 1 && step + ahead <= steps) {
      team.wait(2 * (ahead - 1));
    } else {
      team.wait();
    }
    threadgroup tinsmith::tiles::Page* ready = memory + slot * pages;
    if (RUNNING > 0) team.multiply_add(sum, A::factor(ready), B::factor(ready + Left::pages));
    if (step + ahead < steps) {
      const int vacant = slot + ahead < SLOTS ? slot + ahead : slot + ahead - SLOTS;
      left.fetch(team, Left{memory + vacant * pages}, step + ahead);
      right.fetch(team, Right{memory + vacant * pages + Left::pages}, step + ahead);
    }
    if (RUNNING == 0) team.multiply_add(sum, A::factor(ready), B::factor(ready + Left::pages));
    team.finish(sum, RUNNING);
    slot = slot + 1 < SLOTS ? slot + 1 : 0;
  }
  team.finish(sum);
}
