#include "args/window.h"

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Vectors go along what the result has contiguous: a pixel's channels, or a row's pixels.
class WindowRun {
 public:
  explicit WindowRun(Bindings bindings)
      : bindings_(bindings),
        args_(bindings.back().as<WindowArgs>()),
        down_(args_.patches.down),
        across_(args_.patches.across),
        channels_(args_.patches.channels.value),
        by_channels_(args_.channels_last != 0 && channels_ > 1) {}

  [[nodiscard]] int64_t length() const { return by_channels_ ? channels_ : across_.places.value; }

  // Part of the result's run of this number.
  void compute(int64_t run, int64_t first, int64_t count) {
    const int64_t rows = down_.places.value;
    const int64_t columns = across_.places.value;
    const int64_t row = (by_channels_ ? run / columns : run);
    const int64_t channel = by_channels_ ? first : row / rows % channels_;
    const int64_t batch = row / rows / (by_channels_ ? 1 : channels_);
    const int64_t top = row % rows * down_.step - down_.before;
    const int64_t left = (by_channels_ ? run % columns : first) * across_.step - across_.before;
    const Line image = line_of(bindings_[1], by_channels_ ? args_.patches.channel_stride
                                                          : across_.step * across_.stride)
                           .moved(args_.in_origin + batch * args_.patches.batch_stride +
                                  channel * args_.patches.channel_stride);

    std::fill_n(totals_.data(), count, args_.kind == window_max ? -INFINITY : 0.0F);
    for (int64_t tap = 0, y = top; y < top + down_.taps.value * down_.dilation;
         y += down_.dilation) {
      for (int64_t x = left; x < left + across_.taps.value * across_.dilation;
           x += across_.dilation, ++tap) {
        if (y < 0 || y >= down_.size || x >= across_.size || (x < 0 && by_channels_)) continue;
        const int64_t begin = x < 0 ? ceil_div(-x, across_.step) : 0;
        const int64_t end =
            by_channels_ ? count : std::min(count, ceil_div(across_.size - x, across_.step));
        if (begin >= end) continue;
        take(totals_.data() + begin,
             image.moved(y * down_.stride + (x + begin * across_.step) * across_.stride),
             end - begin, tap * channels_ + channel);
      }
    }
    finish(count, channel, top, left);
    write_from(totals_.data(), line_of(bindings_[0], 1).moved(run * length() + first), count);
  }

 private:
  const float* by_channel(size_t operand, int64_t offset, int64_t count) {
    if (by_channels_)
      return read_line(line_of(bindings_[operand], 1).moved(offset), count, factors_.data());
    read_into(factors_.data(), line_of(bindings_[operand], 1).moved(offset), 1);
    std::fill_n(factors_.data(), count, float{factors_[0]});
    return factors_.data();
  }

  void take(float* totals, const Line& line, int64_t count, int64_t weight_offset) {
    const float* values = read_line(line, count, values_.data());
    const float* earlier = totals;
    if (args_.kind == window_max) return transform(totals, count, maximum, earlier, values);
    if (args_.kind == window_mean) return transform(totals, count, plus, earlier, values);
    transform(
        totals, count,
        [](Floats total, Floats value, Floats factor) { return total + value * factor; }, earlier,
        values, by_channel(2, weight_offset, count));
  }

  void finish(int64_t count, int64_t channel, int64_t top, int64_t left) {
    float* totals = totals_.data();
    const float* given = totals;
    if (args_.has_bias != 0) transform(totals, count, plus, given, by_channel(3, channel, count));
    if (args_.kind != window_mean) return;
    const auto divisor = [&](int64_t x) {
      return static_cast<float>(
          divisor_of(args_.divisor, args_.counts_padding != 0, down_, across_, top, x));
    };
    if (by_channels_)
      return transform(
          totals, count, [by = divisor(left)](Floats total) { return total / by; }, given);
    for (int64_t i = 0; i < count; ++i) totals[i] /= divisor(left + i * across_.step);
  }

  Bindings bindings_;
  const WindowArgs& args_;
  const Slide down_;
  const Slide across_;
  int64_t channels_;
  bool by_channels_;
  std::array<float, block_length> totals_;
  std::array<float, block_length> values_;
  std::array<float, block_length> factors_;
};

void slide_windows(Bindings bindings) {
  const auto& args = bindings.back().as<WindowArgs>();
  const auto& [down, across, channels, batch_stride, channel_stride] = args.patches;
  const int64_t length = WindowRun(bindings).length();
  const int64_t runs =
      args.batches * down.places.value * across.places.value * channels.value / length;
  parallel_for(runs, length * std::min(down.taps.value * across.taps.value, min_parallel_work),
               [&](int64_t begin, int64_t end) {
                 WindowRun windows(bindings);
                 for (int64_t run = begin; run < end; ++run) {
                   for (int64_t first = 0; first < length; first += block_length)
                     windows.compute(run, first, std::min(block_length, length - first));
                 }
               });
}

}  // namespace

void add_window_kernels(KernelTable& table) { table[Op::max_pool2d] = slide_windows; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
