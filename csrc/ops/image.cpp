// The ops on images that are made of others.
#include "ops/window.h"

namespace tinsmith {
namespace {

struct Resizing {
  int64_t size;
  double scale;  // from the input to the result, or zero for the ratio of their sizes
  bool is_linear;
  bool aligns_corners;
};

// The places are worked out in float32, as PyTorch has them.
Tensor resized(const Tensor& x, int axis, Resizing wanted) {
  const int64_t size = x.shape[axis];
  if (wanted.size == size && (wanted.scale == 0 || wanted.scale == 1 || wanted.aligns_corners))
    return x;
  const int64_t ends = wanted.aligns_corners ? 1 : 0;
  const double ratio = wanted.scale > 0 && !wanted.aligns_corners
                           ? 1 / wanted.scale
                           : static_cast<double>(size - ends) /
                                 static_cast<double>(std::max<int64_t>(wanted.size - ends, 1));
  const double centre = wanted.is_linear && !wanted.aligns_corners ? 0.5 : 0;
  const Tensor scaled =
      mapped(Op::multiply, mapped(Op::add, counting(wanted.size, x.device()), centre), ratio);
  const Tensor places = mapped(Op::maximum, mapped(Op::subtract, scaled, centre), 0);
  const Tensor lower = mapped(Op::minimum, cast(places, DType::int64), size - 1);
  Tensor first = take(Op::take, x, lower, axis, nullptr);
  if (!wanted.is_linear) return first;
  const Tensor second =
      take(Op::take, x, mapped(Op::minimum, mapped(Op::add, lower, 1), size - 1), axis, nullptr);
  Tensor share = mapped(Op::minimum, mapped(Op::subtract, places, lower), 1);
  for (int later = axis + 1; later < x.rank(); ++later) share = unsqueeze(std::move(share), -1);
  return mapped(Op::add, mapped(Op::multiply, first, mapped(Op::subtract, 1, share)),
                mapped(Op::multiply, second, share));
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
  const int across = input.rank() - (channels_last ? 2 : 1);
  Tensor made =
      resized(call.input(input, dtype), across, {width, across_scale, is_linear, aligns_corners});
  if (layout.spatial == 2)
    made = resized(made, across - 1, {height, down_scale, is_linear, aligns_corners});
  copy_into(made, target);
  return call.finish();
}

Tensor group_norm(Op op, const Tensor& input, int64_t groups, const Tensor* weight,
                  const Tensor* bias, double eps, bool channels_last, const Tensor* out) {
  Composition call(op, out, {&input, weight, bias});
  const DType dtype = CommonDType(op).add("input", input).result();
  const int64_t channels = input.rank() < 2 ? 0 : input.shape[channels_last ? input.rank() - 1 : 1];
  if (input.rank() < 2 || groups < 1 || channels % groups != 0)
    fail(ErrorKind::value, op, ": input has shape ", input.shape,
         ", and no axis of channels that makes ", groups, " groups");
  if (!(eps >= 0))
    fail(ErrorKind::value, op, ": eps is ", Scalar::of_real(eps), ", but must be 0 or more");
  for (const auto& [name, given] : {std::pair("weight", weight), std::pair("bias", bias)}) {
    if (given != nullptr) companion_dtype(op, name, *given, dtype);
    if (given != nullptr && given->shape != Dims{channels})
      fail(ErrorKind::value, op, ": ", name, " has shape ", given->shape, ", but must have ",
           Dims{channels});
  }
  const Tensor target = call.output(input.shape, dtype);
  if (!call.has_work()) return call.finish();

  // As [batch][group][pixel][channel], or with those last two the other way round.
  const int64_t batches = input.shape[0];
  const int64_t own = channels / groups;
  const int64_t pixels = input.size() / batches / channels;
  const Dims split =
      channels_last ? Dims{batches, pixels, groups, own} : Dims{batches, groups, own, pixels};
  const auto by_group = [&](const Tensor& tensor) {
    return channels_last ? swap_axes(tensor, 1, 2) : tensor;
  };
  const auto by_channel = [&](const Tensor& given) {
    return in_shape(call.input(given, DType::float32),
                    channels_last ? Dims{groups, 1, own} : Dims{groups, own, 1});
  };
  const Tensor rows =
      packed(cast(by_group(in_shape(call.input(input, dtype), split)), DType::float32));
  Tensor made = in_shape(norm(Op::layer_norm, in_shape(rows, {batches, groups, own * pixels}),
                              nullptr, nullptr, eps, nullptr),
                         rows.shape);
  if (weight != nullptr) made = mapped(Op::multiply, made, by_channel(*weight));
  if (bias != nullptr) made = mapped(Op::add, made, by_channel(*bias));
  write_packed(target, split, [&](const Tensor& result) { copy_into(made, by_group(result)); });
  return call.finish();
}

}  // namespace tinsmith
