// Convolutions, as products whose left factor is the images' patches.
//
// A transposed one is a plain one for each phase of its stride. With channels first, the CPU turns
// the product round, so that its vectors go along the pixels.
#include <numeric>

#include "dispatch/launch.h"
#include "ops/matmul_plan.h"
#include "ops/window.h"

namespace tinsmith {
namespace {

// Filters are [out channel][row][column][in channel of its group].
struct Convolution {
  Tensor out;
  Tensor images;
  Tensor filters;
  const Tensor* bias;
  Slide down;
  Slide across;
  int64_t groups;
};

// A view in which the last axis is two, the outer of this size.
Tensor in_groups(Tensor tensor, int64_t groups) {
  const int last = tensor.rank() - 1;
  tensor.shape.push_back(tensor.shape[last] / groups);
  tensor.strides.push_back(tensor.strides[last]);
  tensor.shape[last] = groups;
  tensor.strides[last] *= tensor.shape.back();
  return tensor;
}

// Its last axis contiguous, and on a GPU filled up with zeros to whole aligned packs.
Tensor with_packed_channels(const Tensor& tensor) {
  const int last = tensor.rank() - 1;
  const int64_t width = tensor.device().is_cpu() ? 1 : pack_width(tensor.dtype);
  const int64_t channels = tensor.shape[last];
  if (channels % width == 0 && is_packed(tensor, last, width) && tensor.origin() == 0)
    return tensor;
  Dims shape = tensor.shape;
  shape[last] = round_up(channels, width);
  Tensor copy = empty(shape, tensor.dtype, tensor.device());
  if (shape[last] > channels) fill(copy, Scalar::of_real(0));
  copy_into(tensor, slice(copy, last, 0, channels));
  return copy;
}

bool takes_each_pixel(const Slide& slide) {
  return slide.taps.value == 1 && slide.step == 1 && slide.before == 0 &&
         slide.places.value == slide.size;
}

void fill_with_bias(const Tensor& out, const Tensor* bias) {
  bias != nullptr ? copy_into(*bias, out) : fill(out, Scalar::of_real(0));
}

void run_depthwise(const Convolution& given) {
  const Tensor weight = packed(permute(select(given.filters, 3, 0), {1, 2, 0}));
  const Tensor bias = given.bias != nullptr ? packed(*given.bias) : Tensor{};
  run_windows(given.out, given.images, &weight, given.bias != nullptr ? &bias : nullptr,
              {.patches = {given.down, given.across}, .kind = window_weighted});
}

// On the CPU, vectors go along the pixels if the result has those nearest together.
bool goes_along_rows(const Convolution& given) {
  constexpr int64_t min_pixels = 32;
  const Tensor& out = given.out;
  return out.device().is_cpu() && spacing(out.strides[2]) < spacing(out.strides[3]) &&
         out.shape[1] * out.shape[2] >= min_pixels;
}

void launch_along_rows(const Tensor& out, const Tensor& images, const Tensor& weights,
                       const Tensor* bias, ConvolutionArgs args) {
  const auto later = [](const Task& task, const Splice*) {
    launch_along_rows(task[0], task[1], task[2], task.optional(3), task.as<ConvolutionArgs>());
  };
  if (is_deferred(Op::conv2d, args, later, {&out, &images, &weights, bias})) return;
  args.patches = patches_of(images, args.patches.down, args.patches.across);
  args.patches.channels = make_divisor(weights.shape[1]);
  args.batches = out.shape[0];
  args.outputs = out.shape[3] / args.groups;
  args.in_origin = images.origin();
  args.out_origin = out.origin();
  std::ranges::copy(out.strides, args.out_strides);
  args.has_bias = bias != nullptr;
  run_on_cpu(Op::conv2d, std::array{write(out), read(images), read(weights), read_optional(bias),
                                    by_value(args)});
}

void run_along_rows(const Convolution& given) {
  const Tensor weights = packed(cast(permute(given.filters, {0, 3, 1, 2}), DType::float32));
  const Tensor bias = given.bias != nullptr ? packed(cast(*given.bias, DType::float32)) : Tensor{};
  launch_along_rows(given.out, given.images, weights, given.bias != nullptr ? &bias : nullptr,
                    {.patches = {given.down, given.across}, .groups = given.groups});
}

// The groups are the product's batch.
void run_convolution(const Convolution& given) {
  const auto& [out, images, filters, bias, down, across, groups] = given;
  if (out.size() == 0) return;
  if (filters.size() == 0) return fill_with_bias(out, bias);
  if (filters.shape[3] == 1 && filters.shape[0] == groups) return run_depthwise(given);
  if (goes_along_rows(given)) return run_along_rows(given);
  const int64_t rows = out.size() / out.shape[3];
  const int64_t columns = out.shape[3] / groups;
  const bool is_plain = takes_each_pixel(down) && takes_each_pixel(across);
  const auto by_group = [&](const Tensor& matrix) {
    return swap_axes(in_groups(matrix, groups), 0, 1);
  };
  const Tensor weights = packed(is_plain ? filters : with_packed_channels(filters));
  const Tensor b =
      swap_axes(in_shape(weights, {groups, columns, weights.size() / weights.shape[0]}), 1, 2);
  const Tensor c = bias != nullptr ? by_group(unsqueeze(*bias, 0)) : Tensor{};
  const Tensor a = is_plain ? by_group(in_shape(images, {rows, images.shape[3]}))
                            : with_packed_channels(in_groups(images, groups));
  const Patches patches = is_plain ? Patches{} : patches_of(select(a, 3, 0), down, across);
  write_packed(out, {rows, out.shape[3]}, [&](const Tensor& matrix) {
    run_product({by_group(matrix), a, b, bias != nullptr ? &c : nullptr, Factor::one(),
                 bias != nullptr ? Factor::one() : Factor::zero(), is_plain ? nullptr : &patches});
  });
}

// The results of a transposed convolution that are a stride apart come from the same taps. So each
// such phase is a plain convolution, which multiplies no inserted zeros.
struct Phase {
  Slide slide;
  int64_t last_tap = -1;
  int64_t tap_step = 1;

  Phase(int64_t number, int64_t results, int64_t size, SlideOptions options) {
    const auto [taps, step, dilation, before, after] = options;
    const int64_t shared = std::gcd(step, dilation);
    tap_step = step / shared;
    for (int64_t tap = std::max<int64_t>(taps - tap_step, 0); tap < taps; ++tap) {
      if ((number + before - tap * dilation) % step == 0) last_tap = tap;
    }
    const int64_t count = last_tap < 0 ? 0 : last_tap / tap_step + 1;
    const int64_t places = ceil_div(results - number, step);
    slide = {make_divisor(places),
             make_divisor(count),
             1,
             dilation / shared,
             (last_tap * dilation - number - before) / step,
             places + taps * dilation,
             size,
             0};
  }

  [[nodiscard]] Tensor taps_of(const Tensor& filters, int axis) const {
    return slice(filters, axis, std::max<int64_t>(last_tap, 0), slide.taps.value, -tap_step);
  }
};

class ConvolutionCall {
 public:
  ConvolutionCall(Op op, const Tensor& input, const Tensor& weight, const Tensor* bias,
                  int64_t groups, bool channels_last, const Tensor* out)
      : call_(op, out, {&input, &weight, bias}),
        layout_(op, input, op == Op::conv1d || op == Op::conv_transpose1d ? 1 : 2, channels_last),
        groups_(groups) {
    CommonDType common(op);
    common.add("input", input).add("weight", weight);
    if (bias != nullptr) common.add("bias", *bias);
    dtype_ = common.result();
    if (weight.rank() != layout_.spatial + 2)
      fail(ErrorKind::value, op, ": weight has shape ", weight.shape, ", but needs ",
           layout_.spatial + 2, " axes");
    images_ = layout_.as_images(input).shape;
    filters_ = layout_.as_filters(weight).shape;
    const bool is_transposed = op == Op::conv_transpose1d || op == Op::conv_transpose2d;
    if (groups < 1 || filters_[0] % groups != 0 || images_[3] % groups != 0 ||
        filters_[1] * filters_[2] == 0 ||
        (is_transposed ? filters_[0] != images_[3] : filters_[3] != images_[3] / groups)) {
      fail(ErrorKind::value, op, ": weight has shape ", weight.shape,
           ", which does not fit input of shape ", input.shape, " with groups=", groups,
           " and channels_last=", channels_last ? "True" : "False");
    }
    channels_ = is_transposed ? checked_bytes({filters_[3], groups}, 1) : filters_[0];
    if (bias != nullptr && bias->shape != Dims{channels_})
      fail(ErrorKind::value, op, ": bias has shape ", bias->shape, ", but must have ",
           Dims{channels_});
  }

  // Padding has a value or a pair as the others do, or else one before and one after each axis.
  [[nodiscard]] std::array<SlideOptions, 2> options(const Dims& stride, const Dims& padding,
                                                    const Dims& dilation) const {
    Dims before = padding;
    Dims after = padding;
    if (padding.rank() == 2 * layout_.spatial &&
        (layout_.op == Op::conv1d || layout_.op == Op::conv2d)) {
      before = Dims{padding[0], padding.back(2)}.first(layout_.spatial);
      after = Dims{padding[1], padding.back()}.first(layout_.spatial);
    }
    const std::array pairs = {
        layout_.pair("stride", stride, 1, 1), layout_.pair("dilation", dilation, 1, 1),
        layout_.pair("padding", before, 0, 0), layout_.pair("padding", after, 0, 0)};
    const auto along = [&](size_t i) {
      return SlideOptions{filters_[static_cast<int>(i) + 1], pairs[0][i], pairs[1][i], pairs[2][i],
                          pairs[3][i]};
    };
    return {along(0), along(1)};
  }

  // Calls run(convolution) with all but its slides.
  template <typename Run>
  Tensor finish(int64_t height, int64_t width, const Tensor& input, const Tensor& weight,
                const Tensor* bias, const Run& run) {
    const Tensor target =
        call_.output(layout_.shape_of({images_[0], height, width, channels_}), dtype_);
    if (call_.has_work()) {
      const Tensor terms = bias != nullptr ? call_.input(*bias, dtype_) : Tensor{};
      run(Convolution{layout_.as_images(target),
                      layout_.as_images(call_.input(input, dtype_)),
                      layout_.as_filters(call_.input(weight, dtype_)),
                      bias != nullptr ? &terms : nullptr,
                      {},
                      {},
                      groups_});
    }
    return call_.finish();
  }

  [[nodiscard]] const ImageLayout& layout() const { return layout_; }
  [[nodiscard]] const Dims& images() const { return images_; }

 private:
  Composition call_;
  ImageLayout layout_;
  int64_t groups_;
  int64_t channels_;
  DType dtype_;
  Dims images_;
  Dims filters_;
};

}  // namespace

Tensor convolve(Op op, const Tensor& input, const Tensor& weight, const Tensor* bias,
                const Dims& stride, const Dims& padding, const Dims& dilation, int64_t groups,
                bool channels_last, const Tensor* out) {
  ConvolutionCall call(op, input, weight, bias, groups, channels_last, out);
  const auto options = call.options(stride, padding, dilation);
  const Slide down = slide_along(op, call.images()[1], options[0]);
  const Slide across = slide_along(op, call.images()[2], options[1]);
  return call.finish(down.places.value, across.places.value, input, weight, bias,
                     [&](Convolution whole) {
                       whole.down = down;
                       whole.across = across;
                       run_convolution(whole);
                     });
}

Tensor convolve_transposed(Op op, const Tensor& input, const Tensor& weight, const Tensor* bias,
                           const Dims& stride, const Dims& padding, const Dims& output_padding,
                           int64_t groups, const Dims& dilation, bool channels_last,
                           const Tensor* out) {
  ConvolutionCall call(op, input, weight, bias, groups, channels_last, out);
  const auto options = call.options(stride, padding, dilation);
  std::array<int64_t, 2> sizes = call.layout().pair("output_padding", output_padding, 0, 0);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto [taps, step, spread, before, after] = options[i];
    const int64_t size = call.images()[static_cast<int>(i) + 1];
    if (sizes[i] >= std::max(step, spread))
      fail(ErrorKind::value, op, ": output_padding is ", output_padding,
           ", but must be less than stride or dilation");
    sizes[i] += checked_bytes({size, step}, 1) - step + (taps - 1) * spread + 1 - before - after;
    if (size == 0 || sizes[i] < 1)
      fail(ErrorKind::value, op, ": padding of ", padding,
           " leaves nothing of the result for input of shape ", input.shape);
  }
  return call.finish(sizes[0], sizes[1], input, weight, bias, [&](const Convolution& whole) {
    const Dims& given = whole.filters.shape;
    const Tensor grouped =
        in_shape(whole.filters, {groups, given[0] / groups, given[1], given[2], given[3]});
    const Tensor filters = in_shape(swap_axes(grouped, 1, 4),
                                    {groups * given[3], given[1], given[2], given[0] / groups});
    // Once, and not for each phase.
    const Tensor images =
        whole.images.strides[3] == 1 || given[0] == groups || goes_along_rows(whole)
            ? whole.images
            : clone(whole.images, whole.images.dtype);
    for (int64_t y = 0; y < std::min(options[0].step, sizes[0]); ++y) {
      for (int64_t x = 0; x < std::min(options[1].step, sizes[1]); ++x) {
        const Phase down(y, sizes[0], images.shape[1], options[0]);
        const Phase across(x, sizes[1], images.shape[2], options[1]);
        const Tensor rows = slice(whole.out, 1, y, down.slide.places.value, options[0].step);
        run_convolution({slice(rows, 2, x, across.slide.places.value, options[1].step), images,
                         across.taps_of(down.taps_of(filters, 1), 2), whole.bias, down.slide,
                         across.slide, groups});
      }
    }
  });
}

}  // namespace tinsmith
