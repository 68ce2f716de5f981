// Pooling, and convolutions that take each channel on its own. A thread takes W channels of one
// pixel. With W > 1 they are contiguous and aligned. Weights are [row][column][channel].

#include "args/window.h"
#include "lib/locate.h"
#include "lib/pack.h"

// TAPS is the window's width where that is small, so that a row's loads are in flight together.
template <int KIND, typename T, int W, int TAPS, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void slide_window(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const T* weight [[buffer(2)]], device const T* bias [[buffer(3)]],
    constant WindowArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constant Slide& down = args.patches.down;
  constant Slide& across = args.patches.across;
  const I number = flat_group<I>(group, groups) * THREADS + I(member);
  I batch = number;
  I channel = args.channels_last != 0 ? peel(batch, args.chunks) * W : I(0);
  const I left = peel(batch, across.places) * I(across.step) - I(across.before);
  const I top = peel(batch, down.places) * I(down.step) - I(down.before);
  if (args.channels_last == 0) channel = peel(batch, args.chunks);
  if (batch >= I(args.batches)) return;
  in += I(args.in_origin) + batch * I(args.patches.batch_stride) +
        channel * I(args.patches.channel_stride);

  float totals[W];
#pragma unroll
  for (int i = 0; i < W; ++i) totals[i] = KIND == window_max ? -INFINITY : 0.0f;
  const I height = I(down.taps.value);
  const I width = I(across.taps.value);
#pragma unroll TAPS
  for (I row = 0; row < height; ++row) {
    const I y = top + row * I(down.dilation);
    const bool has_row = y >= 0 && y < I(down.size);
    for (I first = 0; first < (TAPS < 4 ? I(TAPS) : width); first += TAPS) {
      Fetched<T, W> values[TAPS];
      Fetched<T, W> factors[TAPS] = {};
#pragma unroll
      for (int tap = 0; tap < TAPS; ++tap) {
        const I x = left + (first + tap) * I(across.dilation);
        values[tap] = filled<W>(T(KIND == window_max ? -INFINITY : 0.0f));
        if (TAPS == 4 && first + tap >= width) continue;
        if (has_row && x >= 0 && x < I(across.size))
          values[tap] = fetch<W>(in + (y * I(down.stride) + x * I(across.stride)));
        if (KIND == window_weighted)
          factors[tap] = fetch<W>(
              weight + ((row * width + first + tap) * I(args.patches.channels.value) + channel));
      }
#pragma unroll
      for (int next = 0; next < TAPS * W; ++next) {
        const int tap = next / W, i = next % W;
        const float value = float(values[tap].at(i));
        totals[i] = KIND == window_max    ? higher_real(totals[i], value)
                    : KIND == window_mean ? totals[i] + value
                                          : totals[i] + value * float(factors[tap].at(i));
      }
    }
  }

  const float count = KIND == window_mean ? float(divisor_of(args.divisor, args.counts_padding != 0,
                                                             Slide(down), Slide(across), top, left))
                                          : 1.0f;
  Fetched<T, W> terms = {};
  if (KIND == window_weighted && args.has_bias != 0) terms = fetch<W>(bias + channel);
  Pack<T, W> results;
#pragma unroll
  for (int i = 0; i < W; ++i)
    results.at[i] = T(KIND == window_weighted ? totals[i] + float(terms.at(i))
                      : KIND == window_mean   ? quick_quotient(totals[i], count)
                                              : totals[i]);
  store_pack(out + number * W, results);
}
