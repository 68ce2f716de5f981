// Running totals, and their inverse.
#include "args/scan.h"

#include "dispatch/compose.h"
#include "dispatch/launch.h"
#include "ops/reduce.h"

namespace tinsmith {
namespace {

// Each part goes through the totals of all before it.
constexpr int64_t max_scan_parts = 4096;
constexpr int64_t scan_state_bytes = 8;

// How many lines that lie side by side a thread takes.
int64_t lines_in_bundle(const Tensor& out, const Tensor& x, const ScanArgs& args) {
  const int64_t width = std::min<int64_t>(pack_width(x.dtype) / 2, 2);
  const Axis<2>& beside = args.lines.axes[0];
  const bool is_packed = beside.strides[0] == 1 && beside.strides[1] == 1 &&
                         is_aligned(out, width) && is_aligned(x, width) &&
                         (beside.size.value | args.in_stride | args.out_stride) % width == 0 &&
                         strides_are_multiples(args.lines, 0, width, 1) &&
                         strides_are_multiples(args.lines, 1, width, 1);
  return is_packed && args.lines.count >= width * simd_width ? width : 1;
}

void launch_scan(Op op, const Tensor& out, const Tensor& x, ScanArgs& args) {
  Device& device = x.device();
  const int64_t lines = args.lines.count;
  const bool by_columns =
      lines >= simd_width && spacing(args.lines.axes[0].strides[1]) < spacing(args.in_stride);
  const int64_t bundle = by_columns ? lines_in_bundle(out, x, args) : 1;
  // Parts cost a second reading, so they are only for where the GPU would else be mostly idle.
  const int64_t groups = by_columns ? ceil_div(lines / bundle, usual_threads) : lines;
  const int64_t width = scan_width(out.itemsize());
  const int64_t step = by_columns ? int64_t{scan_depth} : usual_threads * width;
  const int64_t cores = device.limits().cores;
  const int64_t groups_per_core = by_columns ? 4 : 32;
  const int64_t wanted =
      groups >= 2 * cores ? 1 : std::min(groups_per_core * cores / groups, max_scan_parts);
  args.part_length = std::min(round_up(ceil_div(args.length, wanted), 4 * step), args.length);
  args.parts = ceil_div(args.length, args.part_length);

  const Scratch totals(device, args.parts > 1 ? lines * args.parts * scan_state_bytes : 0);
  const auto run = [&](bool only_totals) {
    const std::array bindings = {only_totals ? Binding{} : write(out), read(x),
                                 only_totals ? totals.write() : totals.read(), by_value(args)};
    launch(device, usual_threads, bindings, [&](int64_t threads) {
      const int64_t chunks = ceil_div(args.part_length, width);
      const int64_t widest =
          lines * simd_width >= cores * 4 * usual_threads ? int64_t{simd_width} : threads;
      const int64_t lanes = by_columns ? 1 : std::min(ceil_power_of_two(chunks), widest);
      args.lanes = static_cast<uint32_t>(lanes);
      const char* functor = traits(op).functor;
      const char* to = shader_type(out.dtype);
      const char* from = shader_type(x.dtype);
      const char* sums = only_totals ? "true" : "false";
      const char* index = index_type(device, {&out, &x});
      return Plan{
          by_columns
              ? ShaderKey{"scan.metal",
                          "scan_columns",
                          {functor, to, from, sums, bundle, index, threads}}
              : ShaderKey{"scan.metal", "scan_rows", {functor, to, from, sums, index, threads}},
          threads, ceil_div(lines / bundle * args.parts * lanes, threads)};
    });
  };
  if (args.parts > 1) run(true);
  run(false);
}

void run_scan(Op op, const Tensor& out, const Tensor& x, int axis) {
  const auto later = [](const Task& task, const Splice*) {
    run_scan(task.op, task[0], task[1], task.as<int>());
  };
  if (is_deferred(op, axis, later, {&out, &x})) return;
  ScanArgs args{{}, x.shape[axis], out.strides[axis], x.strides[axis]};
  for (int other = x.rank() - 1; other >= 0; --other) {
    if (other != axis) add_axis(args.lines, x.shape[other], {out.strides[other], x.strides[other]});
  }
  finish_walk(args.lines, {out.origin(), x.origin()});
  if (x.device().is_cpu()) return run_on_cpu(op, std::array{write(out), read(x), by_value(args)});
  args.in_packed =
      is_packed(x, axis, std::min<int64_t>(scan_width(out.itemsize()), pack_width(x.dtype)));
  args.out_packed = is_packed(out, axis, pack_width(out.dtype));
  launch_scan(op, out, x, args);
}

}  // namespace

Tensor scan(Op op, const Tensor& x, int64_t axis, bool include_initial, const Tensor* out) {
  Composition call(op, out, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const int along = checked_axis(traits(op).name, axis, x.rank());
  const bool adds = op == Op::cumulative_sum || op == Op::cumsum;
  Dims shape = x.shape;
  shape[along] += include_initial ? 1 : 0;
  const Tensor target = call.output(shape, total_dtype(dtype, out));
  if (!call.has_work()) return call.finish();
  const Tensor source = call.input(x, dtype);
  if (include_initial) fill(slice(target, along, 0, 1), Scalar::of_integer(adds ? 0 : 1));
  if (x.size() > 0) {
    run_scan(adds ? Op::cumulative_sum : Op::cumulative_prod,
             slice(target, along, include_initial ? 1 : 0, x.shape[along]), source, along);
  }
  return call.finish();
}

Tensor scan(Op op, const Tensor& x, int64_t axis, const Tensor* out) {
  return scan(op, x, axis, false, out);
}

Tensor differences(Op op, const Tensor& x, int64_t n, int64_t axis, const Tensor* prepend,
                   const Tensor* append, const Tensor* out) {
  Composition call(op, out, {&x, prepend, append});
  const int along = checked_axis("diff", axis, x.rank());
  if (n < 0) fail(ErrorKind::value, "diff: n is ", n, ", but must be 0 or more");
  CommonDType common(op);
  for (const auto& [name, part] : {std::pair("prepend", prepend), {"x", &x}, {"append", append}}) {
    if (part != nullptr) common.add(name, *part);
  }
  const DType dtype = common.result();
  const auto beside = [&](const Tensor* part, const char* name) {
    Dims shape = x.shape;
    shape[along] = part == nullptr ? 0 : part->rank() == x.rank() ? part->shape[along] : 1;
    return part != nullptr ? broadcast_to(call.input(*part, dtype), shape, "diff", name)
                           : empty(shape, dtype, call.device());
  };
  Tensor values = call.input(x, dtype);
  if (prepend != nullptr || append != nullptr) {
    const Tensor before = beside(prepend, "prepend");
    const Tensor after = beside(append, "append");
    values = concatenated({&before, &values, &after}, along);
  } else if (n == 0 || x.shape[along] == 0) {
    values = clone(values, dtype);
  }
  for (; n > 0 && values.shape[along] > 0; --n) {
    const int64_t count = values.shape[along] - 1;
    values = mapped(dtype == DType::boolean ? Op::not_equal : Op::subtract,
                    slice(values, along, 1, count), slice(values, along, 0, count));
  }
  return call.give(values, out);
}

}  // namespace tinsmith
