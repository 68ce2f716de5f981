#include "ops/reduce.h"

#include <cmath>

#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/launch.h"
#include "ops/map.h"

namespace tinsmith {
namespace {

constexpr int64_t max_chunks_across = 16;
constexpr int64_t max_short_row_chunks = 4;

uint32_t mask_of(Op op, const Tensor& x, const Dims* axes) {
  return axes != nullptr ? axis_mask(traits(op).name, *axes, x.rank()) : ~0U;
}

DType result_dtype(Op op, DType dtype, const Tensor* out) {
  if (op == Op::argmin || op == Op::argmax) return DType::int64;
  if (op == Op::min || op == Op::max) return sum_dtype(dtype, out);
  return op == Op::mean && !is_float(dtype) ? DType::float32 : total_dtype(dtype, out);
}

Scalar result_of_nothing(Op op, const Tensor& x) {
  if (op == Op::sum || op == Op::prod) return Scalar::of_integer(op == Op::prod ? 1 : 0);
  if (op == Op::logsumexp) return Scalar::of_real(-HUGE_VAL);
  if (op == Op::mean || op == Op::var) return Scalar::of_real(NAN);
  fail(ErrorKind::value, op, ": x has shape ", x.shape, ", and there is no ", op,
       " of an empty axis");
}

ReduceArgs plan_walks(Op op, const Tensor& x, const Tensor& out, uint32_t mask) {
  const bool keepdims = out.rank() == x.rank();
  // Leaving positions out where they aren't needed lets more axes merge.
  int64_t position_stride = op == Op::argmin || op == Op::argmax ? 1 : 0;
  ReduceArgs args{};
  int out_axis = out.rank() - 1;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if ((mask >> axis & 1) == 0) {
      add_axis(args.kept, x.shape[axis], {x.strides[axis], out.strides[out_axis--]});
      continue;
    }
    add_axis(args.reduced, x.shape[axis], {x.strides[axis], position_stride});
    position_stride *= x.shape[axis];
    if (keepdims) --out_axis;
  }
  finish_walk(args.kept, {x.origin(), out.origin()});
  finish_walk(args.reduced, {0, 0});
  return args;
}

// A thread gets four chunks or more, to have them in flight together. A team outgrows a SIMD-group,
// and needs a barrier, once they would be more than a fused kernel can hold.
int64_t lanes_along_row(int64_t chunks, int64_t threads) {
  constexpr int64_t held_chunks = 12;
  const int64_t within_simd =
      std::clamp<int64_t>(chunks / 4, std::min<int64_t>(chunks, 2), simd_width);
  return std::min(
      std::max(floor_power_of_two(within_simd), ceil_power_of_two(ceil_div(chunks, held_chunks))),
      threads);
}

class ReducePlan {
 public:
  ReducePlan(Op op, const Tensor& x, const Tensor& out, ReduceArgs& args, const Splice* splice)
      : op_(op),
        x_(x),
        out_(out),
        args_(args),
        splice_(splice),
        device_(x.device()),
        index_(index_type(device_, {&x, &out})) {}

  void run() {
    const bool by_columns =
        spacing(args_.kept.axes[0].strides[0]) < spacing(args_.reduced.axes[0].strides[0]);
    // A column's thread holds a state for each element of its pack.
    const int64_t width =
        std::min(pack_width(x_.dtype),
                 by_columns ? std::min<int64_t>(64 / state_bytes(), 8) : int64_t{pack_bytes});
    cut_into_chunks(by_columns ? args_.kept : args_.reduced,
                    by_columns ? args_.reduced : args_.kept, width);
    if (!by_columns && has_short_rows(width)) return run_short_rows(width);
    if (by_columns) {
      const int64_t across = std::min<int64_t>(ceil_power_of_two(args_.chunks), max_chunks_across);
      cut_into_parts(args_.reduced.count, ceil_div(args_.chunks, across), usual_threads / across);
    } else {
      cut_into_parts(args_.chunks, args_.kept.count, usual_threads);
    }

    const Scratch partials(device_,
                           args_.parts > 1 ? args_.kept.count * args_.parts * state_bytes() : 0);
    launch(device_, usual_threads,
           std::array{unless_spliced(splice_, write(out_)), unless_spliced(splice_, read(x_)),
                      partials.write(), by_value(args_)},
           [&](int64_t threads) {
             const int64_t groups = by_columns ? plan_columns(threads) : plan_rows(threads);
             return Plan{{"reduce.metal",
                          by_columns ? "reduce_columns" : "reduce_rows",
                          {traits(op_).functor, shader_type(out_.dtype), shader_type(x_.dtype),
                           width, index_, threads}},
                         threads,
                         groups,
                         splice_,
                         args_.parts > 1 ? Splice::input_side : Splice::both_sides};
           });
    if (args_.parts > 1) merge_parts(partials);
  }

 private:
  // An upper bound on the size of the shader's State.
  [[nodiscard]] int64_t state_bytes() const {
    const bool is_wide = x_.itemsize() == 8 || std::string_view(index_) == "int64_t";
    if (op_ == Op::argmin || op_ == Op::argmax) return is_wide ? 16 : 8;
    return op_ == Op::var || (op_ == Op::mean && !is_float(x_.dtype)) ? 16 : 8;
  }

  void cut_into_chunks(const Walk<2>& along, const Walk<2>& other, int64_t width) {
    const int64_t run_length = along.axes[0].size.value;
    args_.chunks_per_run = make_divisor(ceil_div(run_length, width));
    args_.chunks = along.count / run_length * args_.chunks_per_run.value;
    args_.phase = phase_of(read(x_));
    args_.packed = along.axes[0].strides[0] == 1 && is_aligned(x_, width) &&
                   strides_are_multiples(along, 0, width, 1) &&
                   strides_are_multiples(other, 0, width);
  }

  // `groups` threadgroups would each go through `length` with `lanes` threads.
  void cut_into_parts(int64_t length, int64_t groups, int64_t lanes) {
    args_.part_length = part_length_for(device_, length, groups, lanes);
    args_.parts = ceil_div(length, args_.part_length);
  }

  [[nodiscard]] bool has_short_rows(int64_t width) const {
    return splice_ == nullptr && args_.chunks <= max_short_row_chunks && args_.packed != 0 &&
           args_.reduced.rank == 1 && args_.reduced.count % width == 0 && args_.kept.rank == 1;
  }

  void run_short_rows(int64_t width) {
    args_.lanes = static_cast<uint32_t>(lanes_along_row(args_.chunks, simd_width));
    launch_threads(
        device_, ceil_div(args_.kept.count * args_.lanes, short_rows_per_team),
        std::array{write(out_), read(x_), by_value(args_)},
        {"reduce.metal",
         "reduce_short_rows",
         {traits(op_).functor, shader_type(out_.dtype), shader_type(x_.dtype), width, index_}});
  }

  int64_t plan_rows(int64_t threads) {
    const int64_t lanes = lanes_along_row(std::min(args_.chunks, args_.part_length), threads);
    args_.lanes = static_cast<uint32_t>(lanes);
    return ceil_div(args_.kept.count * args_.parts, threads / lanes);
  }

  int64_t plan_columns(int64_t threads) {
    const int64_t across = std::min<int64_t>(ceil_power_of_two(args_.chunks), max_chunks_across);
    const int64_t lanes = std::min(threads / across, floor_power_of_two(args_.reduced.count / 8));
    args_.lanes = static_cast<uint32_t>(lanes);
    return ceil_div(args_.chunks, threads / lanes) * args_.parts;
  }

  void merge_parts(const Scratch& partials) {
    launch(device_, usual_threads,
           std::array{unless_spliced(splice_, write(out_)), partials.read(), by_value(args_)},
           [&](int64_t threads) {
             const int64_t lanes = lanes_for_partials(args_.kept.count, args_.parts, threads);
             args_.lanes = static_cast<uint32_t>(lanes);
             return Plan{{"reduce.metal",
                          "reduce_partials",
                          {traits(op_).functor, shader_type(out_.dtype), shader_type(x_.dtype),
                           index_, threads}},
                         threads,
                         ceil_div(args_.kept.count, threads / lanes),
                         splice_,
                         Splice::result_side};
           });
  }

  Op op_;
  const Tensor& x_;
  const Tensor& out_;
  ReduceArgs& args_;
  const Splice* splice_;
  Device& device_;
  const char* index_;
};

void run_reduce(Op op, const Tensor& out, const Tensor& x, uint32_t mask, const Splice* splice) {
  if (Recorder* recorder = Recorder::deferring()) {
    const auto run = [](const Task& task, const Splice* given) {
      run_reduce(task.op, task[0], task[1], task.as<uint32_t>(), given);
    };
    return recorder->defer({Task::Kind::reduce, op, mask, run}, {&out, &x});
  }
  ReduceArgs args = plan_walks(op, x, out, mask);
  if (!x.device().is_cpu()) return ReducePlan(op, x, out, args, splice).run();
  run_on_cpu(op, std::array{write(out), unless_spliced(splice, read(x)), by_value(args)}, splice);
}

}  // namespace

Dims reduced_shape(Op op, const Tensor& x, const Dims* axes, bool keepdims) {
  const uint32_t mask = mask_of(op, x, axes);
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool reduced = (mask >> axis & 1) != 0;
    if (!reduced || keepdims) shape.push_back(reduced ? 1 : x.shape[axis]);
  }
  return shape;
}

DType total_dtype(DType dtype, const Tensor* out) {
  if (is_float(dtype)) return sum_dtype(dtype, out);
  return traits(dtype).is_signed || dtype == DType::boolean ? DType::int64 : DType::uint64;
}

ReduceArgs walks_of_reduction(const Task& task) {
  return plan_walks(task.op, task[1], task[0], task.as<uint32_t>());
}

std::optional<RowOrder> order_along_rows(Device& device, DType dtype, int64_t rows,
                                         int64_t length) {
  const int64_t chunks = ceil_div(length, pack_width(dtype));
  if (part_length_for(device, chunks, rows, usual_threads) < chunks) return std::nullopt;
  return RowOrder{pack_width(dtype), lanes_along_row(chunks, usable_threads(device))};
}

Tensor reduce(Op op, const Tensor& x, const Dims* axes, bool keepdims, const Tensor* out) {
  Call call(op, out, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const uint32_t mask = mask_of(op, x, axes);
  bool reduces_nothing = false;
  for (int axis = 0; axis < x.rank(); ++axis)
    reduces_nothing = reduces_nothing || ((mask >> axis & 1) != 0 && x.shape[axis] == 0);
  const Tensor& target =
      call.output(reduced_shape(op, x, axes, keepdims), result_dtype(op, dtype, out));
  if (reduces_nothing) {
    fill(target, result_of_nothing(op, x));
  } else if (call.has_work()) {
    run_reduce(op, target, call.input(x, dtype), mask, nullptr);
  }
  return call.finish();
}

}  // namespace tinsmith
