// Pooling, and convolutions that take each channel on its own. A thread takes a strip of pixels,
// one below another, which share their loads. Weights are [row][column][channel].

#include "args/window.h"
#include "lib/locate.h"
#include "lib/pack.h"

// The zero keeps the compiler from making a comparison and a choice of it for each value.
inline uint mask_of(bool holds, uint zero) { return zero - uint(holds); }

template <int KIND, typename T, int W>
struct WindowTotals {
  float totals[W];
  float sizes[W];  // for a maximum: their sum is NaN if any value is, which `fmax` passes over

  static WindowTotals of_nothing() {
    WindowTotals none = {};
#pragma unroll
    for (int i = 0; i < W; ++i) none.totals[i] = padding();
    return none;
  }

  static float padding() { return KIND == window_max ? -INFINITY : 0.0f; }

  void take(int i, float value, float factor) thread {
    sizes[i] += fabs(value);
    totals[i] = KIND == window_max    ? fmax(totals[i], value)
                : KIND == window_mean ? totals[i] + value
                                      : totals[i] + value * factor;
  }

  // `mask` is all ones, or zero to take padding in place of the values.
  void take(Fetched<T, W> values, uint mask, Fetched<T, W> factors) thread {
#pragma unroll
    for (int i = 0; i < W; ++i) {
      const uint bits = as_type<uint>(float(values.at(i)));
      take(i, as_type<float>((bits & mask) | (as_type<uint>(padding()) & ~mask)),
           float(factors.at(i)));
    }
  }

  T result(int i, float term, float count) const thread {
    return T(KIND == window_weighted ? totals[i] + term
             : KIND == window_mean   ? quick_quotient(totals[i], count)
             : isnan(sizes[i])       ? sizes[i]
                                     : totals[i]);
  }
};

template <int KIND, typename I>
inline float count_at(constant WindowArgs& args, I top, I left) {
  if (KIND != window_mean) return 1.0f;
  return float(divisor_of(I(args.divisor), args.counts_padding != 0, Slide(args.patches.down),
                          Slide(args.patches.across), top, left));
}

// A thread takes W channels. With W > 1 they are contiguous and aligned.
// TAPS is the window's width where that is under 4, so that a row's loads are in flight together.
// HEIGHT and STEP are its height and its step downwards, or both zero.
template <int KIND, typename T, int W, int TAPS, int HEIGHT, int STEP, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void slide_window(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const T* weight [[buffer(2)]], device const T* bias [[buffer(3)]],
    constant WindowArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constexpr int strip = rows_in_strip(HEIGHT, STEP, W);
  constexpr int unrolled = HEIGHT == 0 ? TAPS : (strip - 1) * STEP + HEIGHT;
  constant Slide& down = args.patches.down;
  constant Slide& across = args.patches.across;
  const I channels = I(args.patches.channels.value);
  I batch = flat_group<I>(group, groups) * THREADS + I(member);
  I channel = args.channels_last != 0 ? peel(batch, args.chunks) * W : I(0);
  const I column = peel(batch, across.places);
  const I first_row = peel(batch, args.strips) * strip;
  if (args.channels_last == 0) channel = peel(batch, args.chunks);
  if (batch >= I(args.batches)) return;
  const I left = column * I(across.step) - I(across.before);
  const I top = first_row * I(down.step) - I(down.before);
  const I start = I(args.in_origin) + batch * I(args.patches.batch_stride) +
                  channel * I(args.patches.channel_stride);

  WindowTotals<KIND, T, W> windows[strip];
#pragma unroll
  for (int i = 0; i < strip; ++i) windows[i] = WindowTotals<KIND, T, W>::of_nothing();
  const I height = HEIGHT == 0 ? I(down.taps.value) : I(unrolled);
  const I width = TAPS < 4 ? I(TAPS) : I(across.taps.value);
#pragma unroll unrolled
  for (I row = 0; row < height; ++row) {
    const I y = top + (HEIGHT == 0 ? row * I(down.dilation) : row);
    const I nearest_y = y < 0 ? I(0) : lesser(y, I(down.size) - 1);
    for (I first = 0; first < width; first += TAPS) {
      Fetched<T, W> values[TAPS];
      uint masks[TAPS];
#pragma unroll
      for (int tap = 0; tap < TAPS; ++tap) {
        // A load behind a branch would cost several times as much, so padding reads the nearest
        // pixel. That is in a small window anyway, and leaves its maximum as it is.
        const I x = left + (first + tap) * I(across.dilation);
        const I nearest_x = x < 0 ? I(0) : lesser(x, I(across.size) - 1);
        values[tap] =
            fetch<W>(in + (start + nearest_y * I(down.stride) + nearest_x * I(across.stride)));
        const bool has_row = y == nearest_y, has_column = x == nearest_x && first + tap < width;
        masks[tap] = W > 1 ? ~0u : mask_of(has_row, args.zero) & mask_of(has_column, args.zero);
        if (KIND == window_max && HEIGHT != 0) {
          masks[tap] = ~0u;
        } else if (W > 1 && !(has_row && has_column)) {
          values[tap] = filled<W>(T(WindowTotals<KIND, T, W>::padding()));
        }
      }
#pragma unroll
      for (int next = 0; next < strip * TAPS; ++next) {
        const int i = next / TAPS, tap = next % TAPS;
        const I own_row = row - i * STEP;
        if (HEIGHT != 0 && (own_row < 0 || own_row >= HEIGHT)) continue;
        Fetched<T, W> factors = {};
        if (KIND == window_weighted && first + tap < width)
          factors = fetch<W>(weight + ((own_row * width + first + tap) * channels + channel));
        windows[i].take(values[tap], masks[tap], factors);
      }
    }
  }

  Fetched<T, W> terms = {};
  if (KIND == window_weighted && args.has_bias != 0) terms = fetch<W>(bias + channel);
  const I rows = I(down.places.value);
  const I spacing = args.channels_last != 0 ? channels : I(1);
  const I pitch = I(across.places.value) * spacing;
  out += (args.channels_last != 0 ? batch * rows * pitch + channel
                                  : (batch * channels + channel) * rows * pitch) +
         first_row * pitch + column * spacing;
#pragma unroll
  for (int i = 0; i < strip; ++i) {
    const float count = count_at<KIND>(args, top + i * STEP, left);
    Pack<T, W> made;
#pragma unroll
    for (int j = 0; j < W; ++j) made.at[j] = windows[i].result(j, float(terms.at(j)), count);
    if (first_row + i < rows) store_pack(out + i * pitch, made);
  }
}

// For channels first, and rows of whole aligned packs that give one result for each PACE values.
// A thread takes a pack of each row, and the value on either side if its windows reach that.
template <int KIND, typename T, int W, int TAPS, int PACE, int BEFORE, int HEIGHT, int STEP,
          typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void slide_along_packs(
    device T* out [[buffer(0)]], device const T* in [[buffer(1)]],
    device const T* weight [[buffer(2)]], device const T* bias [[buffer(3)]],
    constant WindowArgs& args [[buffer(4)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constexpr int results = W / PACE;
  constexpr int strip = rows_in_strip(HEIGHT, STEP, W);
  using Totals = WindowTotals<KIND, T, results>;
  constant Slide& down = args.patches.down;
  I batch = flat_group<I>(group, groups) * THREADS + I(member);
  const I column = peel(batch, args.chunks) * W;
  const I first_row = peel(batch, args.strips) * strip;
  const I plane = batch;
  const I channel = peel(batch, args.patches.channels);
  if (batch >= I(args.batches)) return;
  const I top = first_row * STEP - I(down.before);
  const bool has_left = column > 0, has_right = column + W < I(args.patches.across.size);
  in += I(args.in_origin) + batch * I(args.patches.batch_stride) +
        channel * I(args.patches.channel_stride) + column;

  float factors[HEIGHT * TAPS] = {};
#pragma unroll
  for (int tap = 0; tap < (KIND == window_weighted ? HEIGHT * TAPS : 0); ++tap)
    factors[tap] = float(weight[tap * I(args.patches.channels.value) + channel]);
  Totals windows[strip];
#pragma unroll
  for (int i = 0; i < strip; ++i) windows[i] = Totals::of_nothing();
#pragma unroll
  for (int row = 0; row < (strip - 1) * STEP + HEIGHT; ++row) {
    const I y = top + row < 0 ? I(0) : lesser(top + row, I(down.size) - 1);
    device const T* line = in + y * I(down.stride);
    const Fetched<T, W> loaded = fetch<W>(line);
    const float left = BEFORE > 0 ? float(line[has_left ? -1 : 0]) : 0.0f;
    const float right = TAPS > PACE + BEFORE ? float(line[has_right ? W : 0]) : 0.0f;
    const bool has_row = y == top + row;
    const Fetched<T, W> pack = has_row ? loaded : filled<W>(T(Totals::padding()));
    float values[W + 2];
    values[0] = has_row && has_left ? left : Totals::padding();
    values[W + 1] = has_row && has_right ? right : Totals::padding();
#pragma unroll
    for (int j = 0; j < W; ++j) values[j + 1] = float(pack.at(j));
#pragma unroll
    for (int next = 0; next < strip * TAPS; ++next) {
      const int i = next / TAPS, tap = next % TAPS, own_row = row - i * STEP;
      if (own_row < 0 || own_row >= HEIGHT) continue;
#pragma unroll
      for (int j = 0; j < results; ++j)
        windows[i].take(j, values[j * PACE + tap + 1 - BEFORE], factors[own_row * TAPS + tap]);
    }
  }

  const float term = KIND == window_weighted && args.has_bias != 0 ? float(bias[channel]) : 0.0f;
  const I rows = I(down.places.value), pitch = I(args.patches.across.places.value);
  out += (plane * rows + first_row) * pitch + column / PACE;
#pragma unroll
  for (int i = 0; i < strip; ++i) {
    Pack<T, results> made;
#pragma unroll
    for (int j = 0; j < results; ++j) {
      made.at[j] = windows[i].result(
          j, term, count_at<KIND>(args, top + i * STEP, column + j * PACE - BEFORE));
    }
    if (first_row + i < rows) store_pack(out + i * pitch, made);
  }
}
