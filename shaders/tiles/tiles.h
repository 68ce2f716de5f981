// The tile primitives, which a user's source includes as <tinsmith/tiles.h>.
#pragma once

#include "tiles/cooperative.h"
#include "tiles/sum.h"

namespace tinsmith {
namespace tiles {

// A whole threadgroup, as DOWN by ACROSS SIMD-groups, that multiplies tiles of T. Every thread must
// make each call.
template <typename T, int DOWN, int ACROSS = 1, int UNIT = usual_unit>
struct Team {
  static_assert(DOWN * ACROSS == 1 || DOWN * ACROSS % 2 == 0,
                "a Team has one SIMD-group, or an even number");
  using Other = metal::conditional_t<
      UNIT == arithmetic, ArithmeticEngine<T>,
      metal::conditional_t<
          UNIT <= cooperative, MatrixEngine<T>,
          target::Fastest<T, UNIT == wgmma, ArithmeticEngine<T>, MatrixEngine<T>>>>;
  using Engine =
      metal::conditional_t<UNIT == cooperative && sizeof(T) == 2, CooperativeEngine<T>, Other>;
  using Layout = typename Engine::Layout;
  enum : int {
    down = DOWN,
    across = ACROSS,
    threads = DOWN * ACROSS * 32,
    side = UNIT > simdgroup ? 16 : 8
  };

  uint simd;
  uint lane;
  target::Background background;
  LaneOf<Engine> known_lane;

  static Team of(uint simd, uint lane) {
    return {target::same_in_all_lanes(simd), lane, {}, LaneOf<Engine>::of(lane)};
  }

  // Starts to fill a stage. `loader.load(to, row, column)` is asked for each 16 bytes.
  template <int ROWS, int COLUMNS, typename Loader>
  void fetch(Stage<T, ROWS, COLUMNS> stage, Loader loader) thread {
    using Tile = Stage<T, ROWS, COLUMNS>;
    constexpr int panel = Tile::width / sizeof(T);
    constexpr int to_a_row = Tile::width / 16;
    constexpr int pass = threads / to_a_row;
    const uint member = simd * 32 + lane;
    const int row = int(member / to_a_row);
    const int column = int(member % to_a_row * (16 / sizeof(T)));
    const uint start = Tile::offset(row, column);
    const auto own = anchored(loader, row, column);
    background.start_fetch(stage.memory, Tile::pages * page_bytes);
#pragma unroll
    for (int r = 0; r < ROWS; r += pass) {
#pragma unroll
      for (int c = 0; c < COLUMNS; c += panel) {
        if ((r + pass <= ROWS || row + r < ROWS) && (c + panel <= COLUMNS || column + c < COLUMNS))
          own.load(stage.at(start, r, c), r, c);
      }
    }
    background.end_fetch();
  }

  // The same, where `filler.fill(stage, member)` writes each thread's share of it at once.
  template <typename Tile, typename Filler>
  void fill(Tile stage, thread Filler& filler) thread {
    background.start_fetch(stage.memory, Tile::pages * page_bytes);
    filler.fill(stage, simd * 32 + lane);
    background.end_fetch();
  }

  // A barrier. After it, all but the last `later` fetches have arrived, and the stages that
  // finished products read may be filled again.
  void wait(int later = 0) thread {
    background.wait_for_fetches(later);
    Layout::publish_fetches();
    metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  }

  // These two start sum = a @ b and sum += a @ b. Each factor is a Stage or a transposed one, and
  // `a` may be a Left.
  template <int ROWS, int COLUMNS, typename A, typename B>
  void multiply(thread Sum<Team, ROWS, COLUMNS>& sum, thread const A& a, B b) thread {
    start<false>(sum, left_side<ROWS>(a), right_side<COLUMNS>(b));
  }

  template <int ROWS, int COLUMNS, typename A, typename B>
  void multiply_add(thread Sum<Team, ROWS, COLUMNS>& sum, thread const A& a, B b) thread {
    start<true>(sum, left_side<ROWS>(a), right_side<COLUMNS>(b));
  }

  // Waits for all but the last `later` products. If none of those goes to `sum`, it may be used.
  template <int ROWS, int COLUMNS>
  void finish(thread Sum<Team, ROWS, COLUMNS>& sum, int later = 0) thread {
    Layout::finish(sum.values, later);
    sum.product = background.finish_products(later, sum.product);
  }

  // The rest is not for kernels.
  template <bool ADDS, int ROWS, int COLUMNS, typename A, typename B>
  void start(thread Sum<Team, ROWS, COLUMNS>& sum, A a, B b) thread {
    static_assert(int(A::depth) == int(B::depth) && B::depth % side == 0,
                  "the factors' depths must match, and be a multiple of 16");
    Engine::template multiply<ADDS, DOWN>(sum.values, a, b, known_lane.value);
    sum.product = background.end_product();
  }

  template <bool DEPTH_IS_COLUMNS, int SHARE, int SHARES, typename Tile>
  Side<Tile, DEPTH_IS_COLUMNS> share_of(Tile stage, uint which) thread {
    static_assert(Side<Tile, DEPTH_IS_COLUMNS>::breadth == SHARE * SHARES,
                  "a factor must match the Sums of all the team's SIMD-groups");
    background.start_reading(stage.memory, Tile::pages * page_bytes);
    return {stage, which % SHARES * SHARE};
  }

  template <int SHARE, int ROWS, int COLUMNS>
  Side<Stage<T, ROWS, COLUMNS>, true> left_side(Stage<T, ROWS, COLUMNS> a) thread {
    return share_of<true, SHARE, DOWN>(a, simd);
  }

  template <int SHARE, typename Tile>
  Side<Tile, false> left_side(Transposed<Tile> a) thread {
    return share_of<false, SHARE, DOWN>(a.stage, simd);
  }

  template <int SHARE, int DEPTH>
  Left<Team, SHARE, DEPTH> left_side(thread const Left<Team, SHARE, DEPTH>& a) thread {
    return a;
  }

  template <int SHARE, int ROWS, int COLUMNS>
  Side<Stage<T, ROWS, COLUMNS>, false> right_side(Stage<T, ROWS, COLUMNS> b) thread {
    return share_of<false, SHARE, ACROSS>(b, simd / DOWN);
  }

  template <int SHARE, typename Tile>
  Side<Tile, true> right_side(Transposed<Tile> b) thread {
    return share_of<true, SHARE, ACROSS>(b.stage, simd / DOWN);
  }
};

}  // namespace tiles
}  // namespace tinsmith
