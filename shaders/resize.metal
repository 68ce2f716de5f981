// Resizes images. A thread writes W elements: channels of one pixel, contiguous and aligned in the
// input too, or with channels first, pixels of one row.

#include "args/resize.h"
#include "lib/locate.h"
#include "lib/pack.h"

template <bool LINEAR, bool CHANNELS_LAST, typename T, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void resize(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    constant ResizeArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constexpr int run = CHANNELS_LAST ? W : 1;
  const I first = (flat_group<I>(group, groups) * THREADS + I(member)) * W;
  if (first >= I(args.count)) return;
  I batch = first;
  I channel = CHANNELS_LAST ? peel(batch, args.channels) : I(0);
  const I column = peel(batch, args.across.places);
  const Neighbours<I> y = neighbours_of(peel(batch, args.down.places), ResizeAxis(args.down));
  if (!CHANNELS_LAST) channel = peel(batch, args.channels);
  in += I(args.origin) + batch * I(args.batch_stride) + channel * I(args.channel_stride);

  Pack<T, W> results;
#pragma unroll
  for (int pixel = 0; pixel < W / run; ++pixel) {
    const Neighbours<I> x = neighbours_of(column + pixel, ResizeAxis(args.across));
    Pack<T, run> corners[4] = {};
#pragma unroll
    for (int i = 0; i < (LINEAR ? 4 : 1); ++i)
      corners[i] =
          load_pack<run>(in + ((i < 2 ? y.first : y.second) + (i % 2 == 0 ? x.first : x.second)));
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const float upper = blended(float(corners[0].at[i]), float(corners[1].at[i]), x.share);
      const float lower = blended(float(corners[2].at[i]), float(corners[3].at[i]), x.share);
      results.at[pixel + i] = LINEAR ? T(blended(upper, lower, y.share)) : corners[0].at[i];
    }
  }
  store_pack(out + first, results);
}
