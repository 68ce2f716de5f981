// A convolution whose result has channels first: the weights times the patches, a column a pixel.
#include "args/window.h"
#include "backends/cpu/kernels/products.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Neighbouring pixels of one group of one image's result.
class PixelBlock {
 public:
  static constexpr int64_t widest = 256;

  PixelBlock(Bindings bindings, int64_t batch, int64_t group, int64_t first, int64_t count)
      : bindings_(bindings),
        args_(bindings.back().as<ConvolutionArgs>()),
        down_(args_.patches.down),
        across_(args_.patches.across),
        image_(line_of(bindings[1], across_.step * across_.stride)
                   .moved(args_.in_origin + batch * args_.patches.batch_stride +
                          group * args_.patches.channels.value * args_.patches.channel_stride)),
        out_(line_of(bindings[0], args_.out_strides[2])
                 .moved(args_.out_origin + batch * args_.out_strides[0])),
        row_(first / across_.places.value),
        column_(first % across_.places.value),
        count_(count) {}

  void compute(int64_t first_output, int64_t outputs) const {
    const int64_t depth = args_.patches.channels.value * down_.taps.value * across_.taps.value;
    const int64_t padded = round_up(count_, panel_width);
    auto* const patches = scratch_for<float>((slab + outputs) * pitch);
    float* const sums = patches + slab * pitch;
    const auto* weights =
        static_cast<const float*>(bindings_[2].host_address()) + first_output * depth;
    const auto* bias = static_cast<const float*>(bindings_[3].host_address());
    for (int64_t i = 0; i < outputs; ++i)
      std::fill_n(sums + i * pitch, padded, args_.has_bias != 0 ? bias[first_output + i] : 0.0F);
    for (int64_t k = 0; k < depth; k += slab) {
      const int64_t taps = std::min(slab, depth - k);
      for (int64_t tap = 0; tap < taps; ++tap) read_tap(patches + tap * pitch, k + tap, padded);
      for (int64_t left = 0; left < padded; left += panel_width)
        multiply_panel(sums + left, pitch, {weights + k, depth, 1}, patches + left, pitch, outputs,
                       taps);
    }
    for (int64_t i = 0; i < outputs; ++i) {
      const Line plane = out_.moved((first_output + i) * args_.out_strides[3]);
      for_each_row([&](int64_t done, int64_t row, int64_t column, int64_t count) {
        write_from(sums + i * pitch + done, plane.moved(row * args_.out_strides[1]).from(column),
                   count);
      });
    }
  }

 private:
  static constexpr int64_t slab = 192;
  // Rows a power of two apart would fall in the same cache sets.
  static constexpr int64_t pitch = widest + 16;

  template <typename Visit>
  void for_each_row(const Visit& visit) const {
    for (int64_t done = 0, row = row_, column = column_; done < count_; ++row, column = 0) {
      const int64_t count = std::min(across_.places.value - column, count_ - done);
      visit(done, row, column, count);
      done += count;
    }
  }

  void read_tap(float* values, int64_t k, int64_t padded) const {
    const int64_t line = k / across_.taps.value;
    const int64_t left = k % across_.taps.value * across_.dilation - across_.before;
    const int64_t top = line % down_.taps.value * down_.dilation - down_.before;
    const Line plane = image_.moved(line / down_.taps.value * args_.patches.channel_stride);
    // The result's columns at which this tap is in the image.
    const int64_t lowest = left < 0 ? ceil_div(-left, across_.step) : 0;
    const int64_t past = ceil_div(std::max<int64_t>(across_.size - left, 0), across_.step);
    transform(values, padded, [] { return Floats{}; });
    for_each_row([&](int64_t done, int64_t row, int64_t column, int64_t count) {
      const int64_t y = top + row * down_.step;
      const int64_t begin = std::max(column, lowest);
      const int64_t length = std::min(column + count, past) - begin;
      if (y < 0 || y >= down_.size || length <= 0) return;
      const Line source =
          plane.moved(y * down_.stride + (left + begin * across_.step) * across_.stride);
      float* target = values + done + begin - column;
      // Short rows can't afford a call each.
      if (!is_direct(source)) return read_into(target, source, length);
      transform(
          target, length, [](Floats x) { return x; }, reinterpret_cast<const float*>(source.data));
    });
  }

  Bindings bindings_;
  const ConvolutionArgs& args_;
  const Slide down_;
  const Slide across_;
  Line image_;
  Line out_;
  int64_t row_;
  int64_t column_;
  int64_t count_;
};

void convolve_along_rows(Bindings bindings) {
  constexpr int64_t most_outputs = 192;
  const auto& args = bindings.back().as<ConvolutionArgs>();
  const int64_t pixels = args.patches.down.places.value * args.patches.across.places.value;
  const int64_t width =
      round_up(ceil_div(pixels, ceil_div(pixels, PixelBlock::widest)), panel_width);
  const int64_t blocks = ceil_div(pixels, width);
  const int64_t images = args.batches * args.groups;
  const int64_t cuts =
      round_up(ceil_div(args.outputs, most_outputs), ceil_div(thread_count(), images * blocks));
  const int64_t height = round_up(ceil_div(args.outputs, cuts), int64_t{register_rows});
  const int64_t bands = ceil_div(args.outputs, height);
  parallel_for(images * blocks * bands, width * height * args.patches.channels.value,
               [&](int64_t begin, int64_t end) {
                 for (int64_t task = begin; task < end; ++task) {
                   const int64_t image = task / bands / blocks;
                   const int64_t first = task / bands % blocks * width;
                   const int64_t top = task % bands * height;
                   PixelBlock(bindings, image / args.groups, image % args.groups, first,
                              std::min(width, pixels - first))
                       .compute(image % args.groups * args.outputs + top,
                                std::min(height, args.outputs - top));
                 }
               });
}

}  // namespace

void add_convolve_kernels(KernelTable& table) { table[Op::conv2d] = convolve_along_rows; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
