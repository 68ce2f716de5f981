// A border round a tensor.
#include "args/pad.h"

#include "dispatch/compose.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

struct Border {
  std::array<int64_t, max_rank> before;
  uint64_t constant_bits;
  int32_t mode;
};

PadArgs plan_border(const Tensor& out, const Tensor& x, const Border& border) {
  PadArgs args = {out.size(), 0, x.origin(), border.constant_bits, border.mode};
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (out.shape[axis] == 1 && x.shape[axis] == 1) continue;
    PadAxis own = {{out.shape[axis]},
                   {},
                   border.before[static_cast<size_t>(axis)],
                   x.shape[axis],
                   x.strides[axis]};
    // An axis with no border joins the next, unless that one's border repeats whole lines.
    if (const PadAxis& inner = args.axes[std::max<int64_t>(args.rank - 1, 0)];
        args.rank > 0 && inner.size.value == inner.length &&
        own.stride == inner.stride * inner.length &&
        (border.mode == pads_constant || own.size.value == own.length)) {
      own = {{own.size.value * inner.length},
             {},
             own.before * inner.length,
             own.length * inner.length,
             inner.stride};
      --args.rank;
    }
    own.size = make_divisor(own.size.value);
    own.period = make_divisor(std::max<int64_t>(2 * own.length - 2, 1));
    args.axes[args.rank++] = own;
  }
  if (args.rank == 0) args.axes[args.rank++] = {make_divisor(1), make_divisor(1), 0, 1, 1};
  return args;
}

void run_pad(const Tensor& out, const Tensor& x, const Border& border) {
  const auto later = [](const Task& task, const Splice*) {
    run_pad(task[0], task[1], task.as<Border>());
  };
  if (is_deferred(Op::pad, border, later, {&out, &x})) return;
  const PadArgs args = plan_border(out, x, border);
  std::array bindings = {write(out), read(x), by_value(args)};
  bindings[0].dtype = bindings[1].dtype = bits_dtype(x.dtype);
  Device& device = out.device();
  if (device.is_cpu()) return run_on_cpu(Op::pad, bindings);
  const int64_t full = pack_width(x.dtype);
  const int64_t width = is_aligned(out, full) && args.axes[0].size.value >= full ? full : 1;
  launch_threads(
      device, ceil_div(args.count, width), bindings,
      {"pad.metal",
       "pad",
       {border.mode, shader_type(bits_dtype(x.dtype)), width, index_type(device, {&out, &x})}});
}

}  // namespace

Tensor pad(Op op, const Tensor& x, const Dims& before, const Dims& after, std::string_view mode,
           const Scalar& constant, const Tensor* out) {
  Composition call(op, out, {&x});
  if (mode != "constant" && mode != "edge" && mode != "reflect")
    fail(ErrorKind::value, "pad: mode is '", mode,
         "', but must be 'constant', 'edge' or 'reflect'");
  if (before.rank() != x.rank() || after.rank() != x.rank())
    fail(ErrorKind::value, "pad: x of shape ", x.shape, " needs two widths for each axis");
  Dims shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::min(before[axis], after[axis]) < 0 ||
        std::max(before[axis], after[axis]) > INT64_MAX / 4)
      fail(ErrorKind::value, "pad: the widths of axis ", axis, " are ",
           Dims{before[axis], after[axis]}, ", but must be from 0 to 2^61");
    shape[axis] += before[axis] + after[axis];
    if (mode != "constant" && x.shape[axis] == 0 && shape[axis] > 0)
      fail(ErrorKind::value, "pad: axis ", axis, " is empty, so its border can only be constant");
  }
  const DType dtype = CommonDType(op).add("x", x).result();
  check_fits("pad", constant, dtype);
  const Tensor target = call.output(shape, dtype);
  if (!call.has_work()) return call.finish();
  if (x.size() == 0) {
    fill(target, constant);
    return call.finish();
  }
  Border border = {{},
                   constant.bits(dtype),
                   mode == "constant" ? pads_constant
                   : mode == "edge"   ? pads_edge
                                      : pads_reflect};
  std::ranges::copy(before, border.before.begin());
  const Tensor source = call.input(x, dtype);
  write_packed(target, shape, [&](const Tensor& padded) { run_pad(padded, source, border); });
  return call.finish();
}

}  // namespace tinsmith
