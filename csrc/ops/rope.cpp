#include "ops/rope.h"

#include "args/rope.h"
#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/launch.h"
#include "ops/map.h"

namespace tinsmith {
namespace {

constexpr int feature_axis = 3;

struct RopeOperands {
  const Tensor& out;
  const Tensor& x;
  const Tensor& cos;
  const Tensor& sin;
  const Tensor* positions;
};

void check_shapes(const Tensor& x, const Tensor& cos, const Tensor& sin, const Tensor* positions,
                  int token_axis) {
  if (x.rank() != 4) fail(ErrorKind::value, "rope: x has shape ", x.shape, ", but needs 4 axes");
  const int64_t batches = x.shape[0];
  const int64_t tokens = x.shape[token_axis];
  const auto fits_batches = [&](const Tensor& tensor, int shared_rank) {
    return tensor.rank() == shared_rank || (tensor.rank() == shared_rank + 1 &&
                                            (tensor.shape[0] == batches || tensor.shape[0] == 1));
  };
  if (!fits_batches(cos, 2)) {
    fail(ErrorKind::value, "rope: cos has shape ", cos.shape, ", but must be (rows, pairs) or (",
         batches, ", rows, pairs)");
  }
  if (sin.shape != cos.shape) {
    fail(ErrorKind::value, "rope: sin has shape ", sin.shape, ", but cos has ", cos.shape);
  }
  if (2 * cos.shape.back() > x.shape.back()) {
    fail(ErrorKind::value, "rope: cos has ", cos.shape.back(),
         " columns, one for each pair, but x's ", x.shape.back(), " features make at most ",
         x.shape.back() / 2, " pairs");
  }
  if (positions == nullptr && cos.shape.back(2) < tokens) {
    fail(ErrorKind::value, "rope: cos has ", cos.shape.back(2), " rows, but x has ", tokens,
         " tokens");
  }
  if (positions != nullptr && (!fits_batches(*positions, 1) || positions->shape.back() != tokens)) {
    fail(ErrorKind::value, "rope: positions has shape ", positions->shape, ", but must be ",
         Dims{tokens}, " or ", Dims{batches, tokens});
  }
}

RopeArgs plan_args(const RopeOperands& operands, int token_axis, bool interleaved) {
  const auto& [out, x, cos, sin, positions] = operands;
  const int heads = 3 - token_axis;
  const auto position_stride = [&](int axis) {
    return operands.positions != nullptr ? broadcast_stride(*operands.positions, axis, 2) : 0;
  };
  const int64_t rows_per_token = positions != nullptr ? 0 : 1;

  const int64_t block = x.device().is_cpu() ? rope_heads_per_thread : rope_heads_per_gpu_thread;
  RopeArgs args{};
  args.heads = x.shape[heads];
  args.pairs = cos.shape.back();
  args.table_rows = cos.shape.back(2);
  args.head_strides = {out.strides[heads], x.strides[heads]};
  const int64_t step = interleaved ? 2 : 1;
  const int64_t partner = interleaved ? 1 : args.pairs;
  args.pair_strides = {out.strides.back() * step, x.strides.back() * step};
  args.partner_strides = {out.strides.back() * partner, x.strides.back() * partner};
  args.cos_strides = {cos.strides.back(2), cos.strides.back()};
  args.sin_strides = {sin.strides.back(2), sin.strides.back()};
  args.position_type = index_type_of(positions);
  add_axis(args.walk, x.shape[token_axis],
           {out.strides[token_axis], x.strides[token_axis], args.cos_strides.row * rows_per_token,
            args.sin_strides.row * rows_per_token, position_stride(1), 0});
  add_axis(args.walk, ceil_div(args.heads, block),
           {args.head_strides.out * block, args.head_strides.x * block, 0, 0, 0, block});
  add_axis(args.walk, x.shape[0],
           {out.strides[0], x.strides[0], broadcast_stride(cos, 0, 3), broadcast_stride(sin, 0, 3),
            position_stride(0), 0});
  finish_walk(args.walk, {out.origin(), x.origin(), cos.origin(), sin.origin(),
                          positions != nullptr ? positions->origin() : 0, 0});
  return args;
}

void run_rope(const RopeOperands& operands, int token_axis, bool interleaved) {
  const auto& [out, x, cos, sin, positions] = operands;
  if (Recorder* recorder = Recorder::deferring()) {
    const auto run = [](const Task& task, const Splice*) {
      const auto& options = task.as<RopeOptions>();
      run_rope({task[0], task[1], task[2], task[3], task.optional(4)}, options.token_axis,
               options.interleaved);
    };
    return recorder->defer({Task::Kind::rope, Op::rope, RopeOptions{token_axis, interleaved}, run,
                            positions != nullptr},
                           {&out, &x, &cos, &sin, positions});
  }
  Device& device = x.device();
  RopeArgs args = plan_args(operands, token_axis, interleaved);
  const int64_t rows = positions != nullptr ? positions->size() : x.shape[0] * x.shape[token_axis];
  const int64_t table_bytes = rows * args.pairs * cos.itemsize();
  std::array bindings = {write(out),
                         read(x),
                         picked(read(cos), table_bytes),
                         picked(read(sin), table_bytes),
                         read_optional(positions),
                         Binding{},
                         by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::rope, bindings);
  bindings[5] = device.stream().fault_flag(Op::rope);

  const int64_t width = pack_width(x.dtype);
  const int64_t packed_pairs = interleaved ? width / 2 : width;
  const bool packed = args.pairs % packed_pairs == 0 && is_packed(x, feature_axis, width) &&
                      is_packed(out, feature_axis, width) &&
                      is_packed(cos, cos.rank() - 1, packed_pairs) &&
                      is_packed(sin, sin.rank() - 1, packed_pairs);
  const int64_t pairs = packed ? packed_pairs : 1;
  args.chunks_per_head = make_divisor(args.pairs / pairs);
  const char* type = shader_type(x.dtype);
  const char* table_type = shader_type(cos.dtype);
  const char* adjacent = packed && interleaved ? "true" : "false";
  const char* index = index_type(device, {&out, &x, &cos, &sin, positions});
  launch_threads(device, args.walk.count * args.chunks_per_head.value, bindings,
                 {"rope.metal", "rope", {type, table_type, pairs, adjacent, index}},
                 usual_threads / 2);
}

}  // namespace

Tensor rope(Op op, const Tensor& x, const Tensor& cos, const Tensor& sin, bool interleaved,
            bool tokens_before_heads, const Tensor* positions, const Tensor* out) {
  const int token_axis = tokens_before_heads ? 1 : 2;
  Call call(op, out, {&x, &cos, &sin, positions});
  CommonDType common(op);
  common.add("x", x);
  if (x.source == Source::literal || !is_float(x.dtype)) common.add("cos", cos);
  const DType dtype = common.result();
  const DType cos_dtype = companion_dtype(op, "cos", cos, dtype);
  const DType table_dtype =
      companion_dtype(op, "sin", sin, dtype) == cos_dtype ? cos_dtype : DType::float32;
  check_shapes(x, cos, sin, positions, token_axis);
  const Tensor& target = call.output(x.shape, dtype);
  if (positions != nullptr) positions = &call.indices(*positions, 0, cos.shape.back(2) - 1);
  if (!call.has_work()) return call.finish();

  const Tensor& source = call.input(x, dtype, InPlace::yes);
  const int64_t turned = 2 * cos.shape.back();
  if (turned > 0) {
    run_rope(
        {target, source, call.input(cos, table_dtype), call.input(sin, table_dtype), positions},
        token_axis, interleaved);
  }
  const int64_t passed = x.shape.back() - turned;
  if (passed > 0 && !same_elements(source, target)) {
    copy_into(slice(source, feature_axis, turned, passed),
              slice(target, feature_axis, turned, passed));
  }
  return call.finish();
}

}  // namespace tinsmith
