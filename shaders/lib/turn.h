// Turning a pair of features, and what a fused kernel does with one after that.
#pragma once

#include "args/turn.h"
#include "lib/indices.h"
#include "lib/locate.h"

// Spelled out, since a compiler could join each sum with either product, and not always the same.
inline float2 turned(float a, float b, float cosine, float sine) {
  return float2(fma(a, cosine, -(b * sine)), fma(a, sine, b * cosine));
}

// One pair of one head. It loads all that it needs first, so that it waits while others do.
template <typename I>
struct PairTurn {
  I batch;
  I head;
  I feature;
  bool is_turned;
  float cosine;
  float sine;
  I place;  // in the cache; negative for none
  uint64_t position_bits;
  uint64_t place_bits;

  static PairTurn numbered(constant TurnArgs& args, I number) {
    const I pair = peel(number, args.pairs);
    const I head = peel(number, args.heads);
    return {number, head, pair * I(args.step), head < I(args.turned_heads), 0.0f, 0.0f, I(-1),
            0,      0};
  }

  I offset(constant TurnStrides& strides) const thread {
    return batch * I(strides.batch) + head * I(strides.head) + feature;
  }

  template <typename Table>
  float entry(device const Table* table, constant TurnTable& strides, I row, I pair) const thread {
    return float(table[batch * I(strides.batch) + row * I(strides.row) + pair * I(strides.pair)]);
  }

  bool is_cached(constant TurnArgs& args) const thread {
    return head >= I(args.first_cached) && head < I(args.end_cached);
  }

  void request_indices(constant TurnArgs& args, device const uint8_t* positions,
                       device const uint8_t* indices) thread {
    if (is_turned && args.position_type.bytes != 0)
      position_bits = request_index(positions, batch * I(args.position_stride), args.position_type);
    if (is_cached(args)) place_bits = request_index(indices, 0, args.place_type);
  }

  // A position out of range is reported and gives zeros.
  template <typename Table>
  void find_angle(constant TurnArgs& args, device const Table* cos_table,
                  device const Table* sin_table, device atomic_uint* fault) thread {
    if (!is_turned) return;
    const int64_t row = receive_index(position_bits, args.position_type);
    if (row < 0 || row >= args.table_rows) return report_bad_index(fault);
    const I pair = args.step == 1 ? feature : feature / 2;
    cosine = entry(cos_table, args.cos, I(row), pair);
    sine = entry(sin_table, args.sin, I(row), pair);
  }

  void find_place(constant TurnArgs& args, device atomic_uint* fault) thread {
    if (!is_cached(args)) return;
    const int64_t index = receive_index(place_bits, args.place_type);
    if (index < -args.cache_places || index >= args.cache_places) return report_bad_index(fault);
    place = offset(args.cache) - I(args.first_cached * args.cache.head) +
            I(index < 0 ? index + args.cache_places : index) * I(args.place_stride);
  }

  template <typename T>
  void store(constant TurnArgs& args, device T* out, device T* cache, T first, T second) const
      thread {
    if (is_turned) {
      const float2 pair = turned(float(first), float(second), cosine, sine);
      out[offset(args.out)] = first = T(pair.x);
      out[offset(args.out) + I(args.partner)] = second = T(pair.y);
    }
    if (place < 0) return;
    cache[place] = first;
    cache[place + I(args.partner)] = second;
  }
};
