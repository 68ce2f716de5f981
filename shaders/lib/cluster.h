// A Team (lib/normalizers.h) that is too large for one threadgroup. It spans a cluster of them,
// which only a device whose Limits allow it is given.
#pragma once

#include "lib/normalizers.h"

#ifdef TINSMITH_TRANSLATED

// Each threadgroup's scratch gets a value from every SIMD-group of the cluster.
template <int LANES, int GROUPS>
struct Team {
  using Cluster = msl_detail::Cluster<GROUPS, row_scratch>;
  enum : uint { simds = LANES / simd_width };

  threadgroup float* scratch;
  uint member;
  uint turn;

  static Team of(threadgroup float* scratch, uint member, uint, uint turn) {
    return {scratch, member, turn};
  }

  void assemble() const thread { Cluster::assemble(); }

  template <typename Merger>
  void send(float value, uint when) const thread {
    value = merge_lanes<Merger>(value, simd_width);
    if (member % simd_width < GROUPS)
      Cluster::send(when, member % simd_width, scratch + when * simds + member / simd_width, value);
  }

  template <typename Merger>
  float receive() thread {
    Cluster::receive(turn, simds * sizeof(float));
    threadgroup const float* values = scratch + turn++ * simds;
    float value = Merger::of_none();
#pragma unroll
    for (uint first = 0; first < simds; first += simd_width) {
      const uint place = first + member % simd_width;
      if (place < simds) value = Merger::merge(value, values[place]);
    }
    return merge_lanes<Merger>(value, simd_width);
  }

  template <typename Merger>
  float merge(float value) thread {
    send<Merger>(value, turn);
    return receive<Merger>();
  }

  Several<float, 2> add_both(Several<float, 2> values) thread {
    send<Plus>(values.at[0], turn);
    send<Plus>(values.at[1], turn + 1);
    const float first = receive<Plus>();
    return {{first, receive<Plus>()}};
  }

  bool all(bool holds) const thread { return holds; }
};

#endif
