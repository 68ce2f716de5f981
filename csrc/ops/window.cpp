// Pooling, and the rest of what slides a window over each channel.
#include "ops/window.h"

#include "dispatch/launch.h"

namespace tinsmith {
namespace {

// So that no sum or product of two options overflows.
constexpr int64_t max_window_option = int64_t{1} << 30;

constexpr int64_t min_row_pack = 4;

// The width of the packs in which slide_along_packs can take the rows, or 1.
int64_t row_pack_width(const Tensor& out, const Tensor& images, const Slide& across) {
  if (across.step > 2 || across.places.value * across.step != across.size || across.before > 1 ||
      across.taps.value > across.step + across.before + 1 ||
      !permute(out, {0, 3, 1, 2}).is_contiguous())
    return 1;
  for (int64_t width = pack_width(out.dtype); width >= min_row_pack; width /= 2) {
    if (across.size % width == 0 && is_packed(images, 2, width) && is_aligned(out, width))
      return width;
  }
  return 1;
}

void launch_windows(const Tensor& out, const Tensor& images, const Tensor* weight,
                    const Tensor* bias, WindowArgs args) {
  const auto later = [](const Task& task, const Splice*) {
    launch_windows(task[0], task[1], task.optional(2), task.optional(3), task.as<WindowArgs>());
  };
  if (is_deferred(Op::max_pool2d, args, later, {&out, &images, weight, bias})) return;
  Device& device = out.device();
  const int64_t channels = images.shape[3];
  const int64_t full = pack_width(out.dtype);
  const auto takes_packs = [&](const Tensor* tensor) {
    return tensor == nullptr || is_packed(*tensor, tensor->rank() - 1, full);
  };
  const bool is_wide = channels % full == 0 &&
                       std::ranges::all_of(std::array{&out, &images, weight, bias}, takes_packs);
  const int64_t width = is_wide ? full : 1;
  args.patches = patches_of(images, args.patches.down, args.patches.across);
  args.batches = images.shape[0];
  args.in_origin = images.origin();
  args.chunks = make_divisor(channels / width);
  args.has_bias = bias != nullptr;
  args.channels_last = out.is_contiguous();
  const std::array bindings = {write(out), read(images), read_optional(weight), read_optional(bias),
                               by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::max_pool2d, bindings);
  const Slide& down = args.patches.down;
  const Slide& across = args.patches.across;
  const bool is_small = down.taps.value <= 3 && across.taps.value <= 3 && down.step <= 2 &&
                        down.dilation == 1 && across.dilation == 1 && down.places.value > 1;
  const int64_t height = is_small ? down.taps.value : 0;
  const int64_t row_width = is_small && !is_wide ? row_pack_width(out, images, across) : 1;
  args.strips = make_divisor(ceil_div(
      down.places.value, int64_t{rows_in_strip(height, down.step, std::max(width, row_width))}));
  const auto reach = [](const Slide& slide) {
    return slide.before + slide.size + slide.after + slide.step;
  };
  const int64_t largest =
      std::max({reach(down), reach(across), args.divisor, down.taps.value * across.taps.value});
  const int64_t columns = out.size() / down.places.value * args.strips.value;
  const char* index = index_type(device, {&out, &images, weight}, largest);
  if (row_width > 1) {
    args.chunks = make_divisor(across.size / row_width);
    return launch_threads(device, columns / (row_width / across.step), bindings,
                          {"window.metal",
                           "slide_along_packs",
                           {args.kind, shader_type(out.dtype), row_width, across.taps.value,
                            across.step, across.before, height, down.step, index}});
  }
  launch_threads(
      device, columns / width, bindings,
      {"window.metal",
       "slide_window",
       {args.kind, shader_type(out.dtype), width, std::min<int64_t>(across.taps.value, 4), height,
        is_small ? down.step : 0, index}});
}

struct PoolOptions {
  const Dims& size;
  const Dims* stride;
  const Dims& padding;
  const Dims& dilation;
  bool ceil_mode;
  bool channels_last;
};

Tensor pool(Op op, const Tensor& input, const PoolOptions& options, WindowArgs args,
            const Tensor* out) {
  Composition call(op, out, {&input});
  const DType dtype = CommonDType(op).add("input", input).result();
  const ImageLayout layout(op, input, op == Op::max_pool1d || op == Op::avg_pool1d ? 1 : 2,
                           options.channels_last);
  const auto taps = layout.pair("kernel_size", options.size, 1, 1);
  const auto steps =
      options.stride != nullptr ? layout.pair("stride", *options.stride, 1, 1) : taps;
  const auto padding = layout.pair("padding", options.padding, 0, 0);
  const auto dilation = layout.pair("dilation", options.dilation, 1, 1);
  Dims shape = layout.as_images(input).shape;
  for (const int axis : {1, 2}) {
    const auto i = static_cast<size_t>(axis - 1);
    if (2 * padding[i] > taps[i])
      fail(ErrorKind::value, op, ": padding is ", options.padding,
           ", but must be at most half of kernel_size");
    Slide& slide = axis == 1 ? args.patches.down : args.patches.across;
    slide = slide_along(op, shape[axis], {taps[i], steps[i], dilation[i], padding[i], padding[i]},
                        options.ceil_mode);
    shape[axis] = slide.places.value;
  }
  const Tensor target = call.output(layout.shape_of(shape), dtype);
  if (!call.has_work()) return call.finish();
  const bool has_rows = layout.spatial == 2 || options.channels_last;
  // A thread takes several rows, so where there is one, the channels stand for them.
  if (!has_rows) args.patches.down = slide_along(op, shape[3], {1, 1, 1, 0, 0});
  const auto as_images = [&](const Tensor& tensor) {
    return has_rows ? layout.as_images(tensor) : swap_axes(layout.as_images(tensor), 1, 3);
  };
  run_windows(as_images(target), as_images(call.input(input, dtype)), nullptr, nullptr, args);
  return call.finish();
}

}  // namespace

ImageLayout::ImageLayout(Op op, const Tensor& input, int spatial, bool channels_last)
    : op(op),
      spatial(spatial),
      channels_last(channels_last),
      has_batch(input.rank() == spatial + 2) {
  if (!has_batch && input.rank() != spatial + 1)
    fail(ErrorKind::value, op, ": input has shape ", input.shape, ", but needs ", spatial + 2,
         " axes, or ", spatial + 1, " with no batch");
}

Tensor ImageLayout::as_filters(Tensor weight) const {
  if (!channels_last) weight = with_axis_last(std::move(weight), 1);
  return spatial == 1 ? unsqueeze(std::move(weight), 1) : weight;
}

Tensor ImageLayout::as_images(Tensor tensor) const {
  return as_filters(has_batch ? std::move(tensor) : unsqueeze(std::move(tensor), 0));
}

Dims ImageLayout::shape_of(const Dims& images) const {
  Dims shape = images.first(3);
  if (spatial == 1) shape.erase(1);
  shape.insert(channels_last ? shape.rank() : 1, images[3]);
  if (!has_batch) shape.erase(0);
  return shape;
}

std::array<int64_t, 2> ImageLayout::pair(const char* name, const Dims& given, int64_t least,
                                         int64_t unit) const {
  const auto is_allowed = [&](int64_t value) {
    return value >= least && value <= max_window_option;
  };
  if ((given.rank() != 1 && given.rank() != spatial) || !std::ranges::all_of(given, is_allowed)) {
    fail(ErrorKind::value, op, ": ", name, " is ", given, ", but must be one number",
         spatial > 1 ? " or two" : "", ", from ", least, " to 2^30");
  }
  return {spatial == 1 ? unit : given[0], given.back()};
}

Slide slide_along(Op op, int64_t size, SlideOptions options, bool keeps_partial) {
  const auto [taps, step, dilation, before, after] = options;
  const int64_t reach = (taps - 1) * dilation + 1;
  const int64_t room = before + size + after - reach + (keeps_partial ? step - 1 : 0);
  if (room < 0 || size == 0)
    fail(ErrorKind::value, op, ": a window of ", reach, " does not fit an axis of ", size,
         " and its padding of ", before + after);
  // A partial window must start before the padding at the end.
  const int64_t last = room / step - (keeps_partial && room / step * step >= before + size ? 1 : 0);
  return {make_divisor(last + 1), make_divisor(taps), step, dilation, before, after, size, 0};
}

Patches patches_of(const Tensor& images, Slide down, Slide across) {
  down.stride = images.strides[1];
  across.stride = images.strides[2];
  return {down, across, make_divisor(images.shape[3]), images.strides[0], images.strides[3]};
}

void run_windows(const Tensor& out, const Tensor& images, const Tensor* weight, const Tensor* bias,
                 WindowArgs args) {
  if (out.is_contiguous() || permute(out, {0, 3, 1, 2}).is_contiguous())
    return launch_windows(out, images, weight, bias, args);
  write_packed(out, out.shape,
               [&](const Tensor& made) { launch_windows(made, images, weight, bias, args); });
}

Tensor max_pool(Op op, const Tensor& input, const Dims& size, const Dims* stride,
                const Dims& padding, const Dims& dilation, bool ceil_mode, bool channels_last,
                const Tensor* out) {
  return pool(op, input, {size, stride, padding, dilation, ceil_mode, channels_last},
              {.kind = window_max}, out);
}

Tensor average_pool(Op op, const Tensor& input, const Dims& size, const Dims* stride,
                    const Dims& padding, bool ceil_mode, bool counts_padding, const Dims* divisor,
                    bool channels_last, const Tensor* out) {
  if (divisor != nullptr && (divisor->rank() != 1 || divisor->back() < 1))
    fail(ErrorKind::value, op, ": divisor_override is ", *divisor,
         ", but must be one positive number");
  const WindowArgs args = {.divisor = divisor != nullptr ? divisor->back() : 0,
                           .kind = window_mean,
                           .counts_padding = counts_padding ? 1U : 0U};
  return pool(op, input, {size, stride, padding, {1}, ceil_mode, channels_last}, args, out);
}

}  // namespace tinsmith
