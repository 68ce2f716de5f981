// A tensor with a border. A thread writes W neighbouring elements of the result, which lie in two
// rows at most. It loads them one by one: only one side can be aligned, and stores need it more.

#include "args/pad.h"
#include "lib/locate.h"
#include "lib/pack.h"

// The input's index for one of the result's. It is out of range in a constant border.
template <int MODE, typename I>
inline I source_of(I index, constant PadAxis& axis) {
  const I place = index - I(axis.before);
  if (MODE == pads_constant) return place;
  if (MODE == pads_edge) return place < 0 ? I(0) : lesser(place, I(axis.length) - 1);
  I turns = place < 0 ? -place : place;
  const I rest = peel(turns, axis.period);
  return lesser(rest, I(axis.period.value) - rest);
}

template <int MODE, typename I>
inline bool is_inside(I source, constant PadAxis& axis) {
  return MODE != pads_constant || (source >= 0 && source < I(axis.length));
}

// Negative for a row of a constant border.
template <int MODE, typename I>
inline I start_of(I row, constant PadArgs& args) {
  I start = I(args.origin);
#pragma unroll 1
  for (int axis = 1; axis < int(args.rank); ++axis) {
    const I source = source_of<MODE>(peel(row, args.axes[axis].size), args.axes[axis]);
    if (!is_inside<MODE>(source, args.axes[axis])) return I(-1);
    start += source * I(args.axes[axis].stride);
  }
  return start;
}

template <int MODE, typename T, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void pad(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    constant PadArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constant PadAxis& inner = args.axes[0];
  const I first = (flat_group<I>(group, groups) * THREADS + I(member)) * W;
  const I valid = I(args.count) - first;
  if (valid <= 0) return;
  I row = first;
  const I column = peel(row, inner.size);
  const I start = start_of<MODE>(row, args);
  const I place = column - I(inner.before);

  Pack<T, W> values;
  if (start >= 0 && place >= 0 && place + W <= I(inner.length) && inner.stride == 1) {
    values = load_chunk<W>(in + (start + place), 1, W, false);
  } else {
    const I left = I(inner.size.value) - column;
    const I next = left < W ? start_of<MODE>(row + 1, args) : start;
#pragma unroll
    for (int i = 0; i < W; ++i) {
      const I own = i < left ? start : next;
      const I source = source_of<MODE>(i < left ? column + i : i - left, inner);
      values.at[i] = T(args.constant_bits);
      if (own >= 0 && is_inside<MODE>(source, inner))
        values.at[i] = in[own + source * I(inner.stride)];
    }
  }
  store_chunk(out + first, I(1), valid, true, values);
}
