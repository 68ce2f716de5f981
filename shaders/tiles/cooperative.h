// Products on Metal 4's matmul2d, for the matrix units of the M5 and later. A Sum keeps the plain
// layout. That of a cooperative tensor is asked for at run time, and values cross by shuffles.
#pragma once

#include "tiles/engines.h"

#ifdef TINSMITH_MATMUL2D
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
#include <metal_tensor>
#endif

namespace tinsmith {
namespace tiles {

// What an engine needs to know of a lane.
template <typename Engine>
struct LaneOf {
  uint value;
  static LaneOf of(uint lane) { return {lane}; }
};

template <typename T>
struct CooperativeEngine;

#ifdef TINSMITH_MATMUL2D

enum : int { usual_unit = cooperative };

template <typename T>
struct CooperativeEngine {
  using Layout = PlainEngine<T>;
  // Of two cooperative inputs, Apple asks that each size be 16 or 32, and one of them 32.
  enum : int { side = 16, depth = 32, own = side * side / 32 };
  using Descriptor = mpp::tensor_ops::matmul2d_descriptor;
  using Product = mpp::tensor_ops::matmul2d<Descriptor(side, side, depth, false, false, false,
                                                       Descriptor::mode::multiply_accumulate),
                                            metal::execution_simdgroup>;

  // For each of a lane's elements of a block, a byte: the lane that works it out, and where that
  // one holds it.
  struct Routes {
    ulong lanes;
    ulong places;
    uint needed[own];  // a bit for each place that some lane takes this element from
    uint lane;
  };

  static auto no_left() {
    return Product().template get_left_input_cooperative_tensor<T, T, float>();
  }
  static auto no_right() {
    return Product().template get_right_input_cooperative_tensor<T, T, float>();
  }
  static auto no_sums() {
    auto sums = Product()
                    .template get_destination_cooperative_tensor<decltype(no_left()),
                                                                 decltype(no_right()), float>();
#pragma unroll
    for (ushort i = 0; i < sums.get_capacity(); ++i) {
      if (sums.is_valid_element(i)) sums[i] = 0.0f;
    }
    return sums;
  }

  static uint holder(uint row, uint column) {
    return Layout::holder((row & 4) << 2 | (row & 3) << 1, column % 8);
  }

  static Routes routes_of(uint lane) {
    auto sums = no_sums();
    Routes routes = {0, 0, {}, lane};
    for (ushort place = 0; place < sums.get_capacity(); ++place) {
      uint wanted_by = ~0u;
      if (sums.is_valid_element(place)) {
        const auto at = sums.get_multidimensional_index(place);
        const uint row = uint(at[1]), column = uint(at[0]);
        wanted_by = holder(row, column) * own + row / 8 * 4 + column / 8 * 2 + column % 2;
      }
      for (ushort other = 0; other < 32; ++other) {
        const uint wanted = metal::simd_shuffle(wanted_by, other);
        if (wanted / own != lane) continue;
        routes.lanes |= ulong(other) << wanted % own * 8;
        routes.places |= ulong(place) << wanted % own * 8;
      }
    }
#pragma unroll
    for (int i = 0; i < own; ++i)
      routes.needed[i] = metal::simd_or(1u << (routes.places >> 8 * i & 31));
    return routes;
  }

  template <typename Tile, bool DEPTH_IS_COLUMNS>
  static T element(thread const Side<Tile, DEPTH_IS_COLUMNS>& factor, int block, int first,
                   uint outer, uint k) {
    if (first + k >= Side<Tile, DEPTH_IS_COLUMNS>::depth) return T(0.0f);
    return *factor.at(factor.start(side * block + outer, first + k), 0, 0);
  }

  template <int ROWS, int DEPTH>
  static T element(thread const HeldSide<Run<T, 2>, ROWS, DEPTH>& factor, int block, int first,
                   uint row, uint k) {
    uint word = 0;
#pragma unroll
    for (int i = 0; i < 2 * depth / 8; ++i) {
      if (first + i / 2 * 8 >= DEPTH) continue;
      const Run<T, 2> pair = factor.pairs[2 * block + i % 2][first / 8 + i / 2];
      const uint taken = metal::simd_shuffle(
          as_type<uint>(metal::vec<T, 2>(pair.at[0], pair.at[1])), ushort(holder(row, k)));
      if (uint(i) == k / 8 * 2 + row / 8) word = taken;
    }
    return as_type<T>(ushort(word >> k % 2 * 16));
  }

  template <bool IS_LEFT, typename Input, typename Factor>
  static void fill(thread Input& input, thread const Factor& factor, int block, int first) {
#pragma unroll
    for (ushort i = 0; i < input.get_capacity(); ++i) {
      const bool is_valid = input.is_valid_element(i);
      const auto at = input.get_multidimensional_index(i);
      const T value = element(factor, block, first, is_valid ? uint(at[IS_LEFT ? 1 : 0]) : 0u,
                              is_valid ? uint(at[IS_LEFT ? 0 : 1]) : 0u);
      if (is_valid) input[i] = value;
    }
  }

  template <typename Sums>
  static float own_element(thread Sums& sums, int which, thread const Routes& routes) {
    float value = 0.0f;
#pragma unroll
    for (ushort place = 0; place < sums.get_capacity(); ++place) {
      if ((routes.needed[which] >> place & 1) == 0) continue;
      const float taken =
          metal::simd_shuffle(float(sums[place]), ushort(routes.lanes >> 8 * which & 31));
      if (place == (routes.places >> 8 * which & 31)) value = taken;
    }
    return value;
  }

  template <bool ADDS, int DOWN, int ROWS, int COLUMNS, typename A, typename B>
  static void multiply(thread float (&sums)[ROWS][COLUMNS], thread const A& a, B b,
                       thread const Routes& routes) {
#pragma unroll
    for (int r = 0; r < ROWS / 2; ++r) {
#pragma unroll
      for (int c = 0; c < COLUMNS / 4; ++c) {
        auto block = no_sums();
#pragma unroll
        for (int first = 0; first < B::depth; first += depth) {
          auto left = no_left();
          auto right = no_right();
          fill<true>(left, a, r, first);
          fill<false>(right, b, c, first);
          Product().run(left, right, block);
        }
#pragma unroll
        for (int i = 0; i < own; ++i) {
          thread float& sum = sums[2 * r + i / 4][4 * c + i % 4];
          sum = own_element(block, i, routes) + (ADDS ? sum : 0.0f);
        }
      }
    }
  }
};

template <typename T>
struct LaneOf<CooperativeEngine<T>> {
  typename CooperativeEngine<T>::Routes value;
  static LaneOf of(uint lane) { return {CooperativeEngine<T>::routes_of(lane)}; }
};

#else

enum : int { usual_unit = wgmma };

#endif

}  // namespace tiles
}  // namespace tinsmith
