// Adds slices to their places. `order` lists the slices by place, and `starts` says where each
// place's begin in it. A team's threads are THREADS / lanes apart.

#include "args/scatter.h"
#include "lib/convert.h"
#include "lib/locate.h"
#include "lib/reducers.h"

template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void add_slices(
    device T* target [[buffer(0)]], device const T* source [[buffer(1)]],
    device const int64_t* order [[buffer(2)]], device const int64_t* starts [[buffer(3)]],
    constant ScatterArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  using Reducer = ReducerOf<Sum, T, I>;
  using State = typename Reducer::State;
  threadgroup State scratch[THREADS];

  const uint width = THREADS / args.lanes;
  const I output = flat_group<I>(group, groups) * I(width) + I(member % width);
  I outer = output;
  const I column = peel(outer, I(args.inner));
  const I place = peel(outer, I(args.places));
  const I begin = I(starts[place]);
  const I end = outer < I(args.outer) ? I(starts[place + 1]) : begin;
  State total = Reducer::identity();
  // In runs, so that a long sum's error stays small.
  constexpr int run = 16;
  for (I first = begin + I(member / width); first < end; first += run * I(args.lanes)) {
    State some = Reducer::identity();
#pragma unroll 4
    for (I at = first; at < lesser(end, first + run * I(args.lanes)); at += I(args.lanes)) {
      const T value = source[(outer * I(args.count) + I(order[at])) * I(args.inner) + column];
      some = Reducer::merge(some, Reducer::lift(value, I(0)));
    }
    total = Reducer::merge(total, some);
  }
  total = merge_columns<Reducer>(total, width, args.lanes, scratch, member);
  if (member >= width || begin == end) return;
  const T old = target[output];
  target[output] = convert<T>(Reducer::result(Reducer::merge(total, Reducer::lift(old, I(0))), 0));
}
