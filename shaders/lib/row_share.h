// The part of a row that one thread holds while it is measured and rescaled.
#pragma once

#include "args/normalize.h"
#include "lib/affine_share.h"
#include "lib/splice.h"

template <typename T, int W, int ITEMS, bool RAGGED, typename I>
struct RowShare {
  Fetched<T, W> chunks[ITEMS];
  T edge;
  Places<I> places;
  uint zero;

  template <typename In>
  void load(In row, constant NormalizeArgs& args, Places<I> wanted) thread {
    const I stride = W > 1 ? I(1) : I(args.in_stride);
    places = wanted;
    zero = args.zero;
    decltype(request<W>(row)) requested[ITEMS] = {};
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
      if (places.has(item)) requested[item] = request<W>(row + places.of(item) * stride);
    }
    edge = {};
    if (has_edge()) edge = load_one(row + places.edge);
#pragma unroll
    for (int item = 0; item < ITEMS; ++item)
      chunks[item] = receive<W>(row, requested[item], places.has(item));
  }

  bool has_edge() const thread { return RAGGED && places.edge >= 0; }
  float at(int item, int i) const thread { return float(chunks[item].at(i)); }

  float count() const thread {
    int values = has_edge() ? 1 : 0;
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) values += places.has(item) ? W : 0;
    return float(values);
  }

  // Merges `term` of each value. Absent chunks are worked out too, and then dropped: behind a
  // branch, the compiler could not reuse the terms when it rescales.
  template <typename Merger, typename State, typename Term>
  State fold(State state, Term term) thread {
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
      State merged = state;
#pragma unroll
      for (int i = 0; i < W; ++i) merged = Merger::merge(merged, term.of(at(item, i)));
      if (places.has(item)) state = merged;
    }
    if (has_edge()) state = Merger::merge(state, term.of(float(edge)));
    end_pass();
    return state;
  }

  // For a term that is zero at zero. It goes across the chunks first: chunk by chunk, the compiler
  // puts loads off, and their waits add up.
  template <typename Term>
  float sum(Term term) thread {
    float total = RAGGED ? term.of(float(edge)) : 0.0f;
#pragma unroll
    for (int i = 0; i < W; ++i) {
#pragma unroll
      for (int item = 0; item < ITEMS; ++item) total += term.of(at(item, i));
    }
    end_pass();
    return total;
  }

  // A large share fits in registers only as it is stored, so no pass may reuse another's work.
  void end_pass() thread {
    if (ITEMS * W <= max_floats_per_thread) return;
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) chunks[item].disguise(zero);
  }
};

// All of a thread's places, read anew for each pass and multiplied by `unit`. It is for the few
// rows that need that, and takes no registers from the others.
template <typename In, int W, typename I>
struct StreamedShare {
  In row;
  I stride;
  Places<I> places;
  float unit;

  template <typename Merger, typename State, typename Term>
  State fold(State state, Term term) thread {
#pragma unroll 1
    for (I first = places.first; first < places.end; first += places.step) {
#pragma unroll 1
      for (int i = 0; i < W; ++i)
        state = Merger::merge(state, term.of(float(load_one(row + (first + i) * stride)) * unit));
    }
    if (places.edge < 0) return state;
    return Merger::merge(state, term.of(float(load_one(row + places.edge)) * unit));
  }

  template <typename Term>
  float sum(Term term) thread {
    return fold<Plus>(0.0f, term);
  }
};

template <typename Op>
inline float weighted(float value, float factor, float term) {
  return Op::takes_bias ? value * factor + term : Op::takes_weight ? value * factor : value;
}

// `affine` must have been started.
template <typename Op, typename T, typename Weight, int W, int ITEMS, bool RAGGED, typename I,
          typename To>
inline void store_rescaled(To row, constant NormalizeArgs& args,
                           thread const RowShare<T, W, ITEMS, RAGGED, I>& share,
                           thread AffineShare<Op, Weight, W, ITEMS>& affine, RowStats stats) {
  const I stride = W > 1 ? I(1) : I(args.out_stride);
  const float unit = Op::sums_squares ? stats.unit : 1.0f;
  const float finished = Op::finish(stats, eps_in(stats.unit, args.eps, args.root_eps));
  decltype(prepare<W>(row)) prepared[ITEMS] = {};
  if (share.places.has(0)) prepared[0] = prepare<W>(row + share.places.of(0) * stride);
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    if (item + 1 < ITEMS && share.places.has(item + 1))
      prepared[item + 1] = prepare<W>(row + share.places.of(item + 1) * stride);
    Pack<T, W> result;
#pragma unroll
    for (int i = 0; i < W; ++i) {
      result.at[i] = T(weighted<Op>(Op::apply(share.at(item, i) * unit, stats, finished),
                                    affine.factor(item, i), affine.term(item, i)));
    }
    affine.request(item + AffineShare<Op, Weight, W, ITEMS>::lead, args, share.places);
    if (share.places.has(item)) {
      store_result<W>(row + share.places.of(item) * stride, prepared[item], share.chunks[item],
                      result);
    }
  }
  if (!share.has_edge()) return;
  const I edge = share.places.edge;
  const I at = affine.index_of(edge, args);
  const float factor = Op::takes_weight && args.has_weight != 0 ? float(affine.weight[at]) : 1.0f;
  const float term = Op::takes_bias && args.has_bias != 0 ? float(affine.bias[at]) : -0.0f;
  const Pack<T, 1> result = {
      {T(weighted<Op>(Op::apply(float(share.edge) * unit, stats, finished), factor, term))}};
  store_result<1>(row + edge, prepare<1>(row + edge), filled<1>(share.edge), result);
}
