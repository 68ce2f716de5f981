// Images in another size.
#include "args/resize.h"

#include "dispatch/launch.h"
#include "ops/window.h"

namespace tinsmith {
namespace {

// `scale` is from the input to the result, or zero for the ratio of their sizes.
ResizeAxis resizing(int64_t size, int64_t wanted, double scale, bool is_linear,
                    bool aligns_corners) {
  const int64_t ends = aligns_corners ? 1 : 0;
  const double ratio = scale > 0 && !aligns_corners
                           ? 1 / scale
                           : static_cast<double>(size - ends) /
                                 static_cast<double>(std::max<int64_t>(wanted - ends, 1));
  return {make_divisor(wanted), size, 0, static_cast<float>(ratio),
          is_linear && !aligns_corners ? 0.5F : 0.0F};
}

void run_resize(const Tensor& out, const Tensor& images, ResizeArgs args) {
  const auto later = [](const Task& task, const Splice*) {
    run_resize(task[0], task[1], task.as<ResizeArgs>());
  };
  if (is_deferred(Op::interpolate, args, later, {&out, &images})) return;
  args.down.stride = images.strides[1];
  args.across.stride = images.strides[2];
  args.channels = make_divisor(images.shape[3]);
  args.count = out.size();
  args.origin = images.origin();
  args.batch_stride = images.strides[0];
  args.channel_stride = images.strides[3];
  const DType dtype = args.is_linear != 0 ? out.dtype : bits_dtype(out.dtype);
  std::array bindings = {write(out), read(images), by_value(args)};
  bindings[0].dtype = bindings[1].dtype = dtype;
  Device& device = out.device();
  if (device.is_cpu()) return run_on_cpu(Op::interpolate, bindings);
  const bool is_last = args.channels_last != 0;
  int64_t width = pack_width(dtype);
  while (width > 1 && (!is_aligned(out, width) ||
                       (is_last ? args.channels : args.across.places).value % width != 0 ||
                       (is_last && !is_packed(images, 3, width))))
    width /= 2;
  launch_threads(device, args.count / width, bindings,
                 {"resize.metal",
                  "resize",
                  {args.is_linear != 0 ? "true" : "false", is_last ? "true" : "false",
                   shader_type(dtype), width, index_type(device, {&out, &images})}});
}

}  // namespace

Tensor interpolate(Op op, const Tensor& input, const Dims& size, bool is_linear,
                   bool aligns_corners, double down_scale, double across_scale, bool channels_last,
                   const Tensor* out) {
  Composition call(op, out, {&input});
  const DType dtype = CommonDType(op).add("input", input).result();
  if (input.rank() != 4 && (input.rank() != 3 || is_linear))
    fail(ErrorKind::value, op, ": input has shape ", input.shape,
         ", but needs 4 axes, or 3 for 'nearest'");
  if (is_linear && (!is_float(dtype) || dtype == DType::float64))
    fail(ErrorKind::type, op, ": input is ", dtype,
         ", but 'bilinear' needs float16, bfloat16 or float32");
  if (aligns_corners && !is_linear)
    fail(ErrorKind::value, op, ": align_corners is only for 'bilinear'");
  const ImageLayout layout(op, input, input.rank() - 2, channels_last);
  const auto [height, width] = layout.pair("size", size, 1, 1);
  const Dims given = layout.as_images(input).shape;
  if (given[1] * given[2] == 0)
    fail(ErrorKind::value, op, ": input has shape ", input.shape, ", and so no pixels");
  const Tensor target = call.output(layout.shape_of({given[0], height, width, given[3]}), dtype);
  if (!call.has_work()) return call.finish();
  const ResizeArgs args = {
      .down = resizing(given[1], height, layout.spatial == 2 ? down_scale : 0, is_linear,
                       aligns_corners),
      .across = resizing(given[2], width, across_scale, is_linear, aligns_corners),
      .is_linear = is_linear ? 1U : 0U,
      .channels_last = channels_last ? 1U : 0U};
  const Tensor images = layout.as_images(call.input(input, dtype));
  write_packed(target, target.shape, [&](const Tensor& made) { run_resize(made, images, args); });
  return call.finish();
}

}  // namespace tinsmith
