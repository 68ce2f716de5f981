// take, put, and their forms along an axis. All four walk one index space, in which the indexed
// tensor has stride 0 on the axes that the indices decide.
#include "ops/index.h"

#include "args/index.h"
#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

bool is_along_axis(Op op) { return op == Op::take_along_axis || op == Op::put_along_axis; }

struct IndexOperands {
  const Tensor& plain;  // broadcasts to the index space
  const Tensor& indexed;
  const Tensor& indices;
  int axis;
};

IndexArgs plan_walk(Op op, const Dims& shape, const IndexOperands& operands) {
  const auto& [plain, indexed, indices, axis] = operands;
  const Dims ordinals = contiguous_strides(indices.shape);
  const int lead = is_along_axis(op) ? 0 : axis;
  const int decided = is_along_axis(op) ? 1 : indices.rank();
  IndexArgs args{{}, indexed.shape[axis], indexed.strides[axis], index_type_of(&indices), 0};
  for (int at = shape.rank() - 1; at >= 0; --at) {
    std::array<int64_t, 4> strides = {broadcast_stride(plain, at, shape.rank())};
    if (at < axis || at >= axis + decided) {
      strides[operand_indexed] =
          broadcast_stride(indexed, at < axis ? at : at - decided + 1, indexed.rank());
    }
    if (at >= lead && at < lead + indices.rank()) {
      strides[operand_indices] = broadcast_stride(indices, at - lead, indices.rank());
      strides[operand_ordinal] = is_along_axis(op) ? 0 : ordinals[at - lead];
    }
    add_axis(args.walk, shape[at], strides);
  }
  finish_walk(args.walk, {plain.origin(), indexed.origin(), indices.origin(), 0});
  return args;
}

// Joins neighbouring elements that one index moves together, and returns their shader type.
const char* widen_elements(IndexArgs& args, const Binding& plain, const Binding& indexed) {
  Walk<4>& walk = args.walk;
  Axis<4>& run = walk.axes[0];
  int64_t bytes = size_of(plain.dtype);
  const auto can_halve = [&](int operand, const Binding& binding) {
    return run.strides[operand] == 1 && strides_are_multiples(walk, operand, 2, 1) &&
           walk.origins[operand] % 2 == 0 &&
           binding.address() % static_cast<uintptr_t>(2 * bytes) == 0;
  };
  while (bytes < pack_bytes && run.size.value % 2 == 0 && args.axis_stride % 2 == 0 &&
         run.strides[operand_indices] == 0 && run.strides[operand_ordinal] == 0 &&
         can_halve(operand_plain, plain) && can_halve(operand_indexed, indexed)) {
    for (const int operand : {operand_plain, operand_indexed}) {
      for (int64_t axis = 1; axis < walk.rank; ++axis) walk.axes[axis].strides[operand] /= 2;
      walk.origins[operand] /= 2;
    }
    run.size = make_divisor(run.size.value / 2);
    walk.count /= 2;
    args.axis_stride /= 2;
    bytes *= 2;
  }
  constexpr std::array types = {"uint8_t", "uint16_t", "uint32_t", "uint64_t", "uint4"};
  return types.at(static_cast<size_t>(std::countr_zero(static_cast<uint64_t>(bytes))));
}

void run_take(Op op, const IndexOperands& operands) {
  const Tensor& out = operands.plain;
  if (Recorder* recorder = Recorder::deferring()) {
    const auto run = [](const Task& task, const Splice*) {
      run_take(task.op, {task[0], task[1], task[2], task.as<int>()});
    };
    return recorder->defer({Task::Kind::other, op, operands.axis, run, true},
                           {&out, &operands.indexed, &operands.indices});
  }
  Device& device = out.device();
  IndexArgs args = plan_walk(op, out.shape, operands);
  std::array bindings = {write(out), picked(read(operands.indexed), out.bytes()),
                         read(operands.indices), Binding{}, by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::take, bindings);
  bindings[3] = device.stream().fault_flag(op);
  const char* type = widen_elements(args, bindings[0], bindings[1]);
  const char* index = index_type(device, {&out, &operands.indexed, &operands.indices});
  launch_threads(device, args.walk.count, bindings, {"index.metal", "take", {type, index}});
}

void claim_places(Op op, IndexArgs args, const Tensor& indices, const Scratch& claims,
                  const char* index) {
  const Dims ordinals = contiguous_strides(indices.shape);
  args.walk = {};
  for (int axis = indices.rank() - 1; axis >= 0; --axis) {
    add_axis(args.walk, indices.shape[axis], {0, 0, indices.strides[axis], ordinals[axis]});
  }
  finish_walk(args.walk, {0, 0, indices.origin(), 0});
  Device& device = indices.device();
  const std::array bindings = {claims.write(), read(indices), device.stream().fault_flag(op),
                               by_value(args)};
  launch_threads(device, args.walk.count, bindings, {"index.metal", "claim_places", {index}});
}

// The shape of what the indices pick.
Dims index_space(Op op, const Tensor& indexed, const Tensor& indices, int axis) {
  Dims shape = indexed.shape;
  if (!is_along_axis(op)) {
    shape.erase(axis);
    for (int i = 0; i < indices.rank(); ++i) shape.insert(axis + i, indices.shape[i]);
    return shape;
  }
  shape[axis] = 1;
  if (indices.rank() != indexed.rank() || !broadcast_into(shape, indices.shape)) {
    fail(ErrorKind::value, op, ": indices has shape ", indices.shape,
         ", but must have the rank of ", indexed.shape, " and broadcast with it on every axis but ",
         axis);
  }
  return shape;
}

void run_put(Op op, const IndexOperands& operands) {
  const auto& [source, target, indices, axis] = operands;
  if (Recorder* recorder = Recorder::deferring()) {
    const auto run = [](const Task& task, const Splice*) {
      run_put(task.op, {task[1], task[0], task[2], task.as<int>()});
    };
    return recorder->defer({Task::Kind::put, op, axis, run, true}, {&target, &source, &indices},
                           Use::update);
  }
  Device& device = target.device();
  IndexArgs args = plan_walk(op, index_space(op, target, indices, axis), operands);
  std::array bindings = {picked(update(target), args.walk.count * target.itemsize()),
                         read(source),
                         read(indices),
                         Binding{},
                         Binding{},
                         by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::put, bindings);
  const char* type = widen_elements(args, bindings[1], bindings[0]);
  const char* index = index_type(device, {&target, &source, &indices}, args.walk.count);

  // Where several threads write one index's slice, duplicate indices could mix their slices.
  const bool may_mix = !is_along_axis(op) && indices.size() > 1 && args.walk.count > indices.size();
  const Scratch claims(device, may_mix ? args.axis_size * int64_t{sizeof(uint32_t)} : 0);
  if (may_mix) claim_places(op, args, indices, claims, index);
  args.has_claims = may_mix ? 1 : 0;
  // Otherwise duplicate indices write one whole slice each, and any may be the last.
  bindings[0].any_write_wins = !may_mix;
  bindings[3] = claims.read();
  bindings[4] = device.stream().fault_flag(op);
  launch_threads(device, args.walk.count, bindings, {"index.metal", "put", {type, index}});
}

}  // namespace

Assignment checked_assignment(Op op, const Tensor& dst, const Tensor& indices, const Tensor& src,
                              int64_t axis) {
  if (CommonDType(op).add("dst", dst).add("src", src).result() != dst.dtype)
    fail(ErrorKind::type, op, ": src is ", src.dtype, ", which does not adapt to dst's ", dst.dtype,
         "; cast it with .astype()");
  const int along = checked_axis(traits(op).name, axis, dst.rank());
  const Dims shape = index_space(op, dst, indices, along);
  return {along, shape, as_assigned(src, shape, traits(op).name)};
}

Tensor take(Op op, const Tensor& x, const Tensor& indices, int64_t axis, const Tensor* out) {
  Call call(op, out, {&x, &indices});
  const DType dtype = CommonDType(op).add("x", x).result();
  const int along = checked_axis(traits(op).name, axis, x.rank());
  const Tensor& target = call.output(index_space(op, x, indices, along), dtype);
  const Tensor& places = call.indices(indices, -x.shape[along], x.shape[along] - 1);
  if (call.has_work()) run_take(op, {target, call.input(x, dtype), places, along});
  return call.finish();
}

void put(Op op, const Tensor& dst, const Tensor& indices, const Tensor& src, int64_t axis) {
  Call call(op, &dst, {&indices, &src});
  const auto [along, shape, trimmed] = checked_assignment(op, dst, indices, src, axis);
  const Tensor& target = call.output_to_update();
  const Tensor& places = call.indices(indices, -dst.shape[along], dst.shape[along] - 1);
  const Tensor& source = call.input(trimmed, dst.dtype);
  if (call.device().kind() != DeviceKind::meta && shape.product() > 0) {
    run_put(op, {source, target, places, along});
  }
  call.finish();
}

}  // namespace tinsmith
