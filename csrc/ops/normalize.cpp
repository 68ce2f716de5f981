// softmax, log_softmax and the norms.
#include "ops/normalize.h"

#include <cmath>
#include <limits>

#include "core/errors.h"
#include "dispatch/compose.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

// Below this, a row's ragged ends would outnumber its threads, so it takes narrower loads.
constexpr int64_t min_ragged_length = 512;
constexpr int64_t narrow_width = 4;
constexpr int64_t min_row_threads = 128;
constexpr int64_t min_shifted_rows = 64;
constexpr int64_t min_shifted_elements = int64_t{1} << 22;
// Each threadgroup merges the stats of all of its row's slices, so their number is capped.
constexpr int64_t max_row_slices = 1024;
constexpr int64_t max_column_slices = 512;
constexpr int64_t min_slice_elements = 8192;
constexpr int64_t slices_per_core = 16;
constexpr int64_t min_columns = 8;
// Elements. Smaller inputs keep to the plan with two launches.
constexpr int64_t min_packed_channels = 1 << 15;

struct NormOperands {
  const Tensor& out;
  const Tensor& x;
  const Tensor* weight;
  const Tensor* bias;
};

struct NormOptions {
  int axis;
  double eps;
  RowChannels channels = {.siblings = 1};
};

NormOperands operands_of(const Task& task) {
  return {task[0], task[1], task.optional(2), task.optional(3)};
}

class NormalizePlan {
 public:
  NormalizePlan(Op op, const NormOperands& operands, int axis, NormalizeArgs& args,
                const Splice* splice)
      : op_(op),
        operands_(operands),
        args_(args),
        splice_(splice),
        device_(operands.x.device()),
        bindings_{unless_spliced(splice, write(operands.out)),
                  unless_spliced(splice, read(operands.x)), read_optional(operands.weight),
                  read_optional(operands.bias), by_value(args)},
        functor_(traits(op).functor),
        type_(shader_type(operands.x.dtype)),
        index_(index_type(device_, {&operands.out, &operands.x})) {
    const Tensor* affine = operands.weight != nullptr ? operands.weight : operands.bias;
    weight_type_ = affine != nullptr ? shader_type(affine->dtype) : type_;
    const int64_t full = pack_width(operands.x.dtype);
    const auto is_aligned = [&](int64_t width) {
      return args.length % width == 0 && is_packed(operands.x, axis, width) &&
             is_packed(operands.out, axis, width);
    };
    const bool is_long = args.length >= min_ragged_length;
    ragged_ = is_long && !is_aligned(full) && are_aligned_alike(operands, full);
    const bool takes_halves = !is_long && full > narrow_width && is_aligned(narrow_width);
    width_ = ragged_ || is_aligned(full) ? full : takes_halves ? narrow_width : 1;
    if (op == Op::group_norm && (args.channels.length.value < width_ || has_siblings())) {
      width_ = 1;
      ragged_ = false;
    }
    if (op == Op::group_norm && (ragged_ || args.channels.length.value % width_ != 0))
      functor_ = "StraddlingGroupNorm";
    args.phase = phase_of(read(operands.x));
  }

  void run() {
    const std::optional<Tensor> weights = shift(operands_.weight, bindings_[2]);
    const std::optional<Tensor> biases = shift(operands_.bias, bindings_[3]);
    const Axis<2>& neighbours = args_.rows.axes[0];
    const int64_t cores = device_.limits().cores;
    if (has_packs_of_channels()) return run_by_channels();
    if (has_siblings() || (neighbours.size.value >= min_columns &&
                           spacing(neighbours.strides[1]) < spacing(args_.in_stride))) {
      const int64_t across = std::min<int64_t>(ceil_power_of_two(args_.rows.count), simd_width);
      const int64_t wanted = ceil_div(cores * slices_per_core, ceil_div(args_.rows.count, across));
      const int64_t most = ceil_div(max_column_slices, args_.channels.siblings);
      return run_in_slices(across, std::min(wanted, most), usual_threads);
    }
    if (run_in_registers()) return;
    if (args_.rows.count < cores) return run_in_slices(1, max_row_slices, usual_threads);
    // One threadgroup reads a row twice, and finds much of it in the cache. Few are to run at once.
    run_in_slices(1, 1, width_ > 4 ? 512 : 1024);
  }

  [[nodiscard]] int64_t aligned_width() const { return ragged_ ? 1 : width_; }

  // It follows from the row's length alone, so a row's bits don't depend on the batch.
  [[nodiscard]] std::optional<HeldRow> hold_row(int64_t limit) const {
    const int64_t chunks = args_.length / width_;
    const int64_t group = std::min(limit, usual_threads);
    int64_t most = chunks <= 2 * int64_t{simd_width} ? short_row_items(chunks) : usual_items();
    while (chunks > most * group && most * width_ < max_floats_per_thread) most *= 2;
    // 16-bit values can stay packed. Then a core has room for two rows, and one hides the other's
    // waits.
    if (width_ == 8 && chunks > most * group) most *= 2;
    // One more chunk to a thread is better than twice the threads, many of them idle.
    if (width_ == 8 && most == usual_items() && chunks > most * simd_width) ++most;
    int64_t lanes = ceil_power_of_two(ceil_div(chunks, most));
    // A core takes several small threadgroups of a cluster, and one loads while another computes.
    // But where a row is merged three times, that is not worth a cluster of two.
    const int64_t preferred = has_mean() && lanes == 2 * group ? limit : group;
    const int64_t threads =
        std::max(lanes / device_.limits().max_cluster, std::min(lanes, preferred));
    if (threads > limit) return std::nullopt;
    lanes = round_up(ceil_div(chunks, most), threads);
    // Scalar loads come in so many counts that they are rounded up, to keep pipelines few.
    const int64_t items = round_up(ceil_div(chunks, lanes), most > 8 ? most / 4 : 1);
    // A team that needs barriers has its threadgroups to itself, since it may measure twice.
    if (lanes > simd_width) return HeldRow{items, lanes, threads};
    // A threadgroup must move enough to pay for its start.
    return HeldRow{items, lanes, items == 1 ? group : std::min(min_row_threads, limit)};
  }

 private:
  [[nodiscard]] bool has_mean() const { return op_ == Op::layer_norm || op_ == Op::group_norm; }
  [[nodiscard]] bool has_siblings() const { return args_.channels.siblings > 1; }

  [[nodiscard]] bool has_packs_of_channels() const {
    return op_ == Op::group_norm && operands_.x.rank() == 3 &&
           operands_.x.shape[2] % channel_width == 0 && is_packed(operands_.x, 2, channel_width) &&
           is_packed(operands_.out, 2, channel_width) && operands_.x.size() >= min_packed_channels;
  }

  // Whether rows are contiguous, and each starts as far from a pack's boundary on both sides.
  [[nodiscard]] bool are_aligned_alike(const NormOperands& operands, int64_t width) const {
    const auto alike = [&](const Axis<2>& axis) {
      return (axis.strides[0] - axis.strides[1]) % width == 0;
    };
    return args_.in_stride == 1 && args_.out_stride == 1 &&
           (operands.x.address() - operands.out.address()) % pack_bytes == 0 &&
           std::all_of(args_.rows.axes, args_.rows.axes + args_.rows.rank, alike);
  }

  // Ragged rows start at every alignment. Many of them pay for a copy of the weight or bias that
  // suits each, in place of a load for each element.
  std::optional<Tensor> shift(const Tensor* affine, Binding& binding) {
    if (affine == nullptr || !ragged_ || op_ == Op::group_norm ||
        args_.rows.count < min_shifted_rows ||
        args_.rows.count * args_.length < min_shifted_elements)
      return std::nullopt;
    args_.affine_pitch = round_up(args_.length + 1, width_) - 1;
    Tensor copies = empty({width_, args_.affine_pitch}, affine->dtype, device_);
    copy_into(*affine, slice(copies, 1, 0, args_.length));
    binding = read(copies);
    return copies;
  }

  // A thread's loads are to be 32 bytes in all. But two threads fill a sector with one load, which
  // is better unless they must merge twice.
  [[nodiscard]] int64_t short_row_items(int64_t chunks) const {
    if (width_ == narrow_width && operands_.x.itemsize() == 2) return 4;
    return chunks == 2 && width_ > 1 && !has_mean() ? 1 : 2;
  }

  // Chunks to a thread, where a row is long enough for all of them to be in flight.
  [[nodiscard]] int64_t usual_items() const { return width_ > 1 ? 4 : 8; }

  bool run_in_registers() {
    const auto planner = [&](int64_t limit) -> std::optional<Plan> {
      const std::optional<HeldRow> held = hold_row(limit);
      if (!held) return std::nullopt;
      return Plan{{"normalize.metal",
                   "normalize_rows",
                   {functor_, type_, weight_type_, width_, held->items, held->lanes,
                    ragged_ ? "true" : "false", index_, held->threads}},
                  held->threads,
                  ceil_div(args_.rows.count * held->lanes, held->threads),
                  splice_,
                  Splice::both_sides,
                  held->cluster()};
    };
    return launch(device_, device_.limits().max_threads, bindings_, planner);
  }

  // A threadgroup takes `across` rows, or more if they are short.
  void run_in_slices(int64_t across, int64_t most_slices, int64_t most_threads) {
    args_.slice_length = round_up(ceil_div(args_.length, most_slices), min_slice_elements / across);
    args_.slices = ceil_div(args_.length, args_.slice_length);
    const auto groups_of = [&](int64_t threads) {
      const int64_t lanes =
          width_ > 1 ? threads
                     : std::min(threads / across,
                                ceil_power_of_two(ceil_div(args_.length, usual_items())));
      args_.lanes = static_cast<uint32_t>(lanes);
      return ceil_div(args_.rows.count, threads / lanes) * args_.slices;
    };
    const int64_t items = width_ == 4 && most_threads > usual_threads ? 8 : usual_items();
    const int64_t partials =
        args_.slices > 1 || has_siblings() ? args_.rows.count * args_.slices : 0;
    const Scratch stats(device_, partials * row_stats_bytes);
    const auto [out, x, weight, bias, args] = bindings_;
    if (partials > 0) {
      launch(device_, most_threads, std::array{stats.write(), x, args}, [&](int64_t threads) {
        return Plan{{"normalize.metal",
                     "measure_slices",
                     {functor_, type_, width_, items, index_, threads}},
                    threads,
                    groups_of(threads),
                    splice_,
                    Splice::input_side};
      });
    }
    launch(device_, most_threads, std::array{out, x, weight, bias, stats.read(), args},
           [&](int64_t threads) {
             return Plan{{"normalize.metal",
                          "normalize_slices",
                          {functor_, type_, weight_type_, width_, items, index_, threads}},
                         threads,
                         groups_of(threads),
                         splice_};
           });
  }

  void run_by_channels() {
    const int64_t rows = args_.rows.count;
    const int64_t tiles = ceil_div(rows, int64_t{channel_width} * channel_packs);
    const int64_t most_slices = std::min(ceil_div(device_.limits().cores * slices_per_core, tiles),
                                         ceil_div(max_row_slices, args_.channels.siblings));
    const int64_t step = usual_threads / channel_packs * channel_items;
    args_.slice_length = round_up(ceil_div(args_.length, most_slices), step);
    args_.slices = ceil_div(args_.length, args_.slice_length);
    const int64_t groups = rows / args_.channels.siblings;
    const Scratch partials(device_, rows * args_.slices * row_stats_bytes);
    const Scratch totals(device_, groups * row_stats_bytes);
    const auto [out, x, weight, bias, args] = bindings_;
    launch(device_, usual_threads, std::array{partials.write(), x, args}, [&](int64_t threads) {
      return Plan{{"channels.metal", "measure_channels", {type_, index_, threads}},
                  threads,
                  tiles * args_.slices};
    });
    launch(device_, usual_threads, std::array{totals.write(), partials.read(), args},
           [&](int64_t most) {
             const bool is_few = args_.slices * args_.channels.siblings <= 4 * simd_width;
             const int64_t threads = is_few ? int64_t{simd_width} : most;
             return Plan{{"channels.metal", "merge_channels", {index_, threads}}, threads, groups};
           });
    launch(device_, usual_threads, std::array{out, x, weight, bias, totals.read(), args},
           [&](int64_t threads) {
             return Plan{
                 {"channels.metal", "normalize_channels", {type_, weight_type_, index_, threads}},
                 threads,
                 tiles * args_.slices};
           });
  }

  Op op_;
  NormOperands operands_;
  NormalizeArgs& args_;
  const Splice* splice_;
  Device& device_;
  std::array<Binding, 5> bindings_;
  const char* functor_;
  const char* type_;
  const char* index_;
  const char* weight_type_ = nullptr;
  int64_t width_ = 1;
  bool ragged_ = false;
};

void plan_args(NormalizeArgs& args, const NormOperands& operands, const NormOptions& options) {
  const auto& [out, x, weight, bias] = operands;
  const auto& [axis, eps, channels] = options;
  args.channels = channels;
  start_walk(args.rows);
  args.slices = args.slice_length = args.affine_pitch = 0;
  args.lanes = args.phase = args.zero = 0;
  for (int other = x.rank() - 1; other >= 0; --other) {
    if (other != axis) add_axis(args.rows, x.shape[other], {out.strides[other], x.strides[other]});
  }
  finish_walk(args.rows, {out.origin(), x.origin()});
  args.length = x.shape[axis];
  args.out_stride = out.strides[axis];
  args.in_stride = x.strides[axis];
  args.eps = eps == 0 ? 0 : std::max(static_cast<float>(eps), std::numeric_limits<float>::min());
  args.root_eps = eps == 0 ? 0 : static_cast<float>(std::sqrt(eps));
  args.has_weight = weight != nullptr;
  args.has_bias = bias != nullptr;
}

void run_normalize(Op op, const NormOperands& operands, const NormOptions& options,
                   const Splice* splice = nullptr) {
  const auto& [out, x, weight, bias] = operands;
  if (Recorder* recorder = Recorder::deferring()) {
    const auto run = [](const Task& task, const Splice* given) {
      run_normalize(task.op, operands_of(task), task.as<NormOptions>(), given);
    };
    // Fusion would lose the rows' numbers, which their channels follow from.
    const Task::Kind kind = op == Op::group_norm ? Task::Kind::other : Task::Kind::normalize;
    return recorder->defer({kind, op, options, run}, {&out, &x, weight, bias});
  }
  NormalizeArgs args;
  plan_args(args, operands, options);
  if (x.device().is_cpu()) {
    run_on_cpu(op, std::array{write(out), read(x), read_optional(weight), read_optional(bias),
                              by_value(args)});
  } else {
    NormalizePlan(op, operands, options.axis, args, splice).run();
  }
}

// Checks a norm's options, and gives the dtype in which its kernel takes the weight and bias.
DType checked_affine(Op op, const NormOperands& given, DType dtype, int64_t length, double eps) {
  DType affine_dtype = dtype;
  for (const auto& [argument, tensor] :
       {std::pair("weight", given.weight), std::pair("bias", given.bias)}) {
    if (tensor == nullptr) continue;
    if (companion_dtype(op, argument, *tensor, dtype) != dtype) affine_dtype = DType::float32;
    if (tensor->shape != Dims{length})
      fail(ErrorKind::value, op, ": ", argument, " has shape ", tensor->shape, ", but ",
           traits(op).parameters[0].name, " of shape ", given.x.shape, " needs ", Dims{length});
  }
  if (!(eps >= 0))
    fail(ErrorKind::value, op, ": eps is ", Scalar::of_real(eps), ", but must be 0 or more");
  return affine_dtype;
}

// The kernels take a weight or bias only contiguous and aligned. It is one row, so a copy is cheap.
const Tensor* packed_affine(Call& call, const Tensor* operand, DType dtype) {
  if (operand == nullptr) return nullptr;
  const Tensor& tensor = call.input(*operand, dtype);
  return is_packed(tensor, 0, pack_width(dtype)) ? &tensor : &call.hold(clone(tensor, dtype));
}

}  // namespace

NormalizeArgs args_of_normalization(const Task& task) {
  NormalizeArgs args{};
  plan_args(args, operands_of(task), task.as<NormOptions>());
  return args;
}

std::optional<HeldRow> held_row_of(const Task& task) {
  Device& device = task[0].device();
  NormalizeArgs args = args_of_normalization(task);
  const NormalizePlan plan(task.op, operands_of(task), task.as<NormOptions>().axis, args, nullptr);
  const std::optional<HeldRow> held = plan.hold_row(device.limits().max_threads);
  const bool is_usual = held && std::max(held->lanes, held->threads) <= usable_threads(device);
  return is_usual && plan.aligned_width() == pack_width(task[0].dtype) ? held : std::nullopt;
}

Tensor softmax(Op op, const Tensor& x, int64_t axis, const Tensor* out) {
  Call call(op, out, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const int along = checked_axis(traits(op).name, axis, std::max(x.rank(), 1));
  const Tensor& target = call.output(x.shape, dtype);
  if (!call.has_work()) return call.finish();
  const Tensor& source = call.input(x, dtype, InPlace::yes);
  if (x.rank() == 0) {
    run_normalize(op, {unsqueeze(target, 0), unsqueeze(source, 0), nullptr, nullptr}, {0, 0});
  } else {
    run_normalize(op, {target, source, nullptr, nullptr}, {along, 0});
  }
  return call.finish();
}

Tensor norm(Op op, const Tensor& x, const Tensor* weight, const Tensor* bias, double eps,
            const Tensor* out) {
  Call call(op, out, {&x, weight, bias});
  CommonDType common(op);
  common.add("x", x);
  // An x of integers, or a list, takes its dtype from the weights.
  if (x.source == Source::literal || !is_float(x.dtype)) {
    if (weight != nullptr) common.add("weight", *weight);
  }
  const DType dtype = common.result();
  if (x.rank() == 0) fail(ErrorKind::value, op, ": x has shape (), but needs at least one axis");
  const DType affine_dtype = checked_affine(op, {x, x, weight, bias}, dtype, x.shape.back(), eps);
  const Tensor& target = call.output(x.shape, dtype);
  if (call.has_work()) {
    const NormOperands operands = {target, call.input(x, dtype, InPlace::yes),
                                   packed_affine(call, weight, affine_dtype),
                                   packed_affine(call, bias, affine_dtype)};
    run_normalize(op, operands, {x.rank() - 1, eps});
  }
  return call.finish();
}

Tensor norm(Op op, const Tensor& x, const Tensor* weight, double eps, const Tensor* out) {
  return norm(op, x, weight, nullptr, eps, out);
}

// With channels first, a group is one row. With them last, each channel is, and a group's are
// siblings.
Tensor group_norm(Op op, const Tensor& input, int64_t groups, const Tensor* weight,
                  const Tensor* bias, double eps, bool channels_last, const Tensor* out) {
  Composition call(op, out, {&input, weight, bias});
  const DType dtype = CommonDType(op).add("input", input).result();
  const int64_t channels = input.rank() < 2 ? 0 : input.shape[channels_last ? input.rank() - 1 : 1];
  if (input.rank() < 2 || groups < 1 || channels % groups != 0)
    fail(ErrorKind::value, op, ": input has shape ", input.shape,
         ", and no axis of channels that makes ", groups, " groups");
  const DType affine_dtype = checked_affine(op, {input, input, weight, bias}, dtype, channels, eps);
  const Tensor target = call.output(input.shape, dtype);
  if (!call.has_work()) return call.finish();

  const int64_t batches = input.shape[0];
  const int64_t own = channels / groups;
  const int64_t pixels = input.size() / batches / channels;
  const bool by_columns = channels_last && pixels > 1;
  const Dims shape =
      by_columns ? Dims{batches, pixels, channels} : Dims{batches * groups, own * pixels};
  const RowChannels places = {make_divisor(by_columns ? channels : groups), make_divisor(pixels),
                              by_columns ? 1 : own, by_columns ? own : 1};
  const auto affine = [&](const Tensor* given) {
    return given != nullptr ? packed(call.input(*given, affine_dtype)) : Tensor{};
  };
  const Tensor factors = affine(weight);
  const Tensor terms = affine(bias);
  const Tensor rows = in_shape(call.input(input, dtype), shape);
  write_packed(target, shape, [&](const Tensor& result) {
    run_normalize(
        op,
        {result, rows, weight != nullptr ? &factors : nullptr, bias != nullptr ? &terms : nullptr},
        {1, eps, places});
  });
  return call.finish();
}

}  // namespace tinsmith
