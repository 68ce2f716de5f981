// The part of a norm's weight and bias that one thread needs, for its places in a row.
#pragma once

#include "args/normalize.h"
#include "lib/locate.h"
#include "lib/normalizers.h"
#include "lib/pack.h"

// Where a thread's chunks lie in a row, and maybe one lone element from the row's ragged ends.
template <typename I>
struct Places {
  I first;
  I step;
  I end;
  I edge;  // negative for none

  I of(int item) const thread { return first + item * step; }
  bool has(int item) const thread { return of(item) < end; }
  Places none() const thread { return {first, step, I(0), I(-1)}; }
};

template <typename Op>
constexpr bool goes_by_channel() {
  return is_same<Op, GroupNorm>::value || is_same<Op, StraddlingGroupNorm>::value;
}

// Each chunk is asked for a little before it is needed.
template <typename Op, typename Weight, int W, int ITEMS, bool = goes_by_channel<Op>()>
struct AffineShare {
  enum { lead = W == 1 ? 4 : ITEMS == 3 ? 3 : Op::takes_bias && ITEMS > 4 ? 1 : 2 };
  device const Weight* weight;
  device const Weight* bias;
  bool is_aligned;
  Fetched<Weight, W> factors[ITEMS];
  Fetched<Weight, W> terms[ITEMS];

  // For a row whose first aligned chunk is at `head`.
  template <typename I>
  static AffineShare of(device const Weight* weight, device const Weight* bias,
                        constant NormalizeArgs& args, I, I head) {
    const I copy = head * I(args.affine_pitch);
    return {weight + copy, bias + copy, head == 0 || args.affine_pitch != 0};
  }

  template <typename I>
  static I index_of(I place, constant NormalizeArgs&) {
    return place;
  }

  template <typename I>
  void request(int item, constant NormalizeArgs& args, Places<I> places) thread {
    if (item >= ITEMS) return;
    factors[item] = filled<W>(Weight(1.0f));
    terms[item] = filled<W>(Weight(-0.0f));
    const I place = places.of(item);
    const bool has_factors = Op::takes_weight && args.has_weight != 0 && places.has(item);
    const bool has_terms = Op::takes_bias && args.has_bias != 0 && places.has(item);
    if (has_factors) factors[item] = fetch_chunk<W>(weight + place, 1, W, is_aligned);
    if (has_terms) terms[item] = fetch_chunk<W>(bias + place, 1, W, is_aligned);
  }

  float factor(int item, int i) const thread { return float(factors[item].at(i)); }
  float term(int item, int i) const thread { return float(terms[item].at(i)); }
};

template <int CHANNELS, typename Weight, int W, int ITEMS>
struct AffineShare<Standardize<CHANNELS>, Weight, W, ITEMS, true> {
  enum { lead = W == 1 ? 4 : 1 };
  device const Weight* weight;
  device const Weight* bias;
  int in_first[ITEMS];
  Weight factors[ITEMS][2];
  Weight terms[ITEMS][2];

  template <typename I>
  static AffineShare of(device const Weight* weight, device const Weight* bias,
                        constant NormalizeArgs& args, I row, I) {
    const I first = peel(row, args.channels.kinds) * I(args.channels.in_row);
    return {weight + first, bias + first};
  }

  template <typename I>
  static I index_of(I place, constant NormalizeArgs& args) {
    return quotient(place, args.channels.length);
  }

  template <typename I>
  void request(int item, constant NormalizeArgs& args, Places<I> places) thread {
    if (item >= ITEMS) return;
    I channel = places.has(item) ? places.of(item) : I(0);
    const I left = I(args.channels.length.value) - peel(channel, args.channels.length);
    in_first[item] = CHANNELS == 1 ? W : int(lesser(left, I(W)));
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const I own = channel + I(which == 1 && in_first[item] < W);
      factors[item][which] = Weight(1.0f);
      terms[item][which] = Weight(-0.0f);
      if (args.has_weight != 0) factors[item][which] = weight[own];
      if (args.has_bias != 0) terms[item][which] = bias[own];
    }
  }

  float factor(int item, int i) const thread {
    return i < in_first[item] ? float(factors[item][0]) : float(factors[item][1]);
  }
  float term(int item, int i) const thread {
    return i < in_first[item] ? float(terms[item][0]) : float(terms[item][1]);
  }
};

template <typename Affine, typename I>
inline void start_affine(thread Affine& affine, constant NormalizeArgs& args, Places<I> places) {
#pragma unroll
  for (int item = 0; item < Affine::lead; ++item) affine.request(item, args, places);
}
