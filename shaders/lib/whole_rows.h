// Softmax and the norms on rows that a team of threads can hold.
#pragma once

#include "args/normalize.h"
#include "lib/cluster.h"
#include "lib/locate.h"
#include "lib/row_share.h"

// The elements before a row's first aligned chunk.
template <int W, bool RAGGED, typename I>
inline I head_of(constant NormalizeArgs& args, I row_offset) {
  return RAGGED ? I((0u - uint(row_offset) - args.phase) % W) : I(0);
}

// One thread's places in a whole row. The team's first threads take the ragged ends.
template <int W, typename I>
inline Places<I> places_in_row(constant NormalizeArgs& args, I head, I lane, I lanes, bool live) {
  const I length = live ? I(args.length) : head;
  const I tail = head + (length - head) / W * W;
  const I edge = lane < head ? lane : tail + lane - head;
  return {head + lane * W, lanes * W, tail, live && edge < length ? edge : I(-1)};
}

// Reads a thread's places again. Backwards, since what was read last may still be in the cache.
template <typename Op, typename T, int W, int ITEMS, typename To, typename In, typename Weight,
          typename I>
inline void rescale_all(To out, In in, device const Weight* weight, device const Weight* bias,
                        constant NormalizeArgs& args, Places<I> places, I row, I head,
                        RowStats stats) {
  if (!places.has(0)) return;
  const I first = places.first;
  const I leap = ITEMS * places.step;
  places.first += (places.end - places.first - 1) / leap * leap;
#pragma unroll 1
  for (; places.first >= first; places.first -= leap) {
    RowShare<T, W, ITEMS, (W > 1), I> share;
    share.load(in, args, places);
    auto affine = AffineShare<Op, Weight, W, ITEMS>::of(weight, bias, args, row, head);
    start_affine(affine, args, places);
    store_rescaled(out, args, share, affine, stats);
    places.edge = -1;
  }
}

// LANES threads keep a row of up to LANES * ITEMS * W in registers, and read it once. Each TEAM
// threads take the next row; if that is more than LANES, they do its work several times over.
template <typename Op, typename T, typename Weight, int W, int ITEMS, int LANES, int TEAM,
          bool RAGGED, int GROUPS, typename I>
struct WholeRow {
  // Beside a large share, there are no registers for the weight and bias until it is measured.
  enum { starts_early = ITEMS <= 4 || !Op::takes_bias };

  constant NormalizeArgs& args;
  device const Weight* weight;
  device const Weight* bias;
  I first_row;
  uint member;
  Offsets<I, 2> start;
  RowShare<T, W, ITEMS, RAGGED, I> share;
  AffineShare<Op, Weight, W, ITEMS> affine;

  void find() thread {
    const I row = first_row + I(member / TEAM);
    const bool live = row < I(args.rows.count);
    start = locate(args.rows, live ? row : I(0));
    const I head = head_of<W, RAGGED>(args, start.of[1]);
    share.places = places_in_row<W>(args, head, I(member % LANES), I(LANES), live);
    affine = AffineShare<Op, Weight, W, ITEMS>::of(weight, bias, args, row, head);
  }

  template <typename In>
  void load(In in) thread {
    share.load(in + start.of[1], args, share.places);
    if (starts_early) start_affine(affine, args, share.places);
  }

  template <typename To, typename In>
  void normalize(To out, In in, threadgroup float* scratch, uint simds) thread {
    const auto team = Team<LANES, GROUPS>::of(scratch, member, simds, 0);
    team.assemble();
    const RowStats stats = measure(Op{}, share, float(int(args.length)), team);
    const bool fits = !is_out_of_range<Op, T>(stats, args);
    if (!fits) share.places = share.places.none();
    if (!starts_early) start_affine(affine, args, share.places);
    store_rescaled(out + start.of[0], args, share, affine, stats);
    if (!Op::sums_squares || team.all(fits)) return;

    // The zero has all this worked out anew, so that none of it takes a register until now.
    const uint own = member + args.zero;
    const I row = first_row + I(own / TEAM);
    const bool redoes = !fits && row < I(args.rows.count);
    const Offsets<I, 2> again = locate(args.rows, redoes ? row : I(0));
    const I head = head_of<W, RAGGED>(args, again.of[1]);
    const StreamedShare<In, W, I> streamed = {
        in + again.of[1], I(args.in_stride),
        places_in_row<W>(args, head, I(own % LANES), I(LANES), redoes), 1.0f};
    const auto later = Team<LANES, GROUPS>::of(scratch, own, simds, merges_per_row);
    rescale_all<Op, T, W, 1>(
        out + again.of[0], streamed.row, weight, bias, args, streamed.places, row, head,
        measure_in_own_unit<Op>(streamed, float(int(args.length)), later, args));
  }
};
