#include "ops/map.h"

#include "args/map.h"
#include "core/streams/recorder.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

// Below this, a transposing tile would be mostly empty.
constexpr int64_t min_transposed_side = 16;

using PerOperand = std::array<int64_t, 1 + map_inputs>;

void plan_walk(MapArgs& args, const Tensor& out, std::span<const MapInput> inputs) {
  args.immediates = {};
  std::ranges::fill(args.phases, 0);
  bool is_flat = out.is_contiguous();
  const auto has_tensor = [&](size_t i) {
    return i < inputs.size() && inputs[i].tensor != nullptr;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Tensor* tensor = inputs[i].tensor) {
      is_flat = is_flat && tensor->shape == out.shape && tensor->strides == out.strides;
    } else {
      args.immediates.bits[i] = inputs[i].bits;
      args.immediates.mask |= 1U << i;
    }
  }
  if (is_flat) {
    args.walk.rank = 1;
    args.walk.count = out.size();
    args.walk.axes[0].size = make_divisor(args.walk.count);
    args.walk.axes[0].strides[0] = 1;
    for (size_t i = 0; i < map_inputs; ++i)
      args.walk.axes[0].strides[1 + i] = has_tensor(i) ? 1 : 0;
    std::ranges::fill(args.walk.origins, 0);
    return;
  }
  start_walk(args.walk);
  for (int axis = out.rank() - 1; axis >= 0; --axis) {
    PerOperand strides = {out.strides[axis]};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor* tensor = inputs[i].tensor;
      if (tensor != nullptr) strides[1 + i] = broadcast_stride(*tensor, axis, out.rank());
    }
    add_axis(args.walk, out.shape[axis], strides);
  }
  const auto origin = [&](size_t i) { return has_tensor(i) ? inputs[i].tensor->origin() : 0; };
  finish_walk(args.walk, {out.origin(), origin(0), origin(1), origin(2)});
}

// The axis along which a copy's input runs fastest, if tiles pay; else zero.
int64_t transposed_axis(const MapArgs& args) {
  const auto& axes = args.walk.axes;
  int64_t best = 0;
  for (int64_t axis = 1; axis < args.walk.rank; ++axis) {
    if (spacing(axes[axis].strides[1]) < spacing(axes[best].strides[1])) best = axis;
  }
  const bool pays = std::min(axes[0].size.value, axes[best].size.value) >= min_transposed_side;
  return pays && axes[0].strides[1] != 0 ? best : 0;
}

// Whether both sides can move whole packs along their fastest axes.
bool turns_in_blocks(const TransposeArgs& args, const Tensor& out, const Tensor& in,
                     int64_t width) {
  return out.dtype == in.dtype && args.along.strides[0] == 1 && args.across.strides[1] == 1 &&
         (args.along.size.value | args.across.size.value | args.along.strides[1] |
          args.across.strides[0]) %
                 width ==
             0 &&
         strides_are_multiples(args.batch, 0, width) &&
         strides_are_multiples(args.batch, 1, width) && is_aligned(out, width) &&
         is_aligned(in, width);
}

// Returns the number of tiles.
int64_t cut_into_tiles(TransposeArgs& args, int64_t along, int64_t across) {
  args.tiles_along = make_divisor(ceil_div(args.along.size.value, along));
  args.tiles_across = make_divisor(ceil_div(args.across.size.value, across));
  return args.tiles_along.value * args.tiles_across.value * args.batch.count;
}

void run_transpose(const MapArgs& map, int64_t across, const Tensor& out, const Tensor& in,
                   Binding out_binding, Binding in_binding) {
  const auto pair_of = [&](int64_t index) {
    const auto& axis = map.walk.axes[index];
    return Axis<2>{axis.size, {axis.strides[0], axis.strides[1]}};
  };
  TransposeArgs args{};
  args.along = pair_of(0);
  args.across = pair_of(across);
  for (int64_t axis = 1; axis < map.walk.rank; ++axis) {
    if (axis != across) args.batch.axes[args.batch.rank++] = pair_of(axis);
  }
  finish_walk(args.batch, {map.walk.origins[0], map.walk.origins[1]});
  const std::array bindings = {out_binding, in_binding, by_value(args)};
  Device& device = out.device();
  if (device.is_cpu()) return run_on_cpu(Op::transpose, bindings);

  const char* index = index_type(device, {&out, &in});
  constexpr int64_t width = 8;
  // Wider elements fill a cache line one to a thread, and are faster through a tile.
  if (out.itemsize() < 4 && turns_in_blocks(args, out, in, width)) {
    launch(device, usual_threads, bindings, [&](int64_t threads) {
      const int64_t down = std::min<int64_t>(16, threads / simd_width * turned_lanes_down);
      return Plan{{"transpose.metal",
                   "copy_turned_blocks",
                   {shader_type(out_binding.dtype), width, down, index, threads}},
                  threads,
                  cut_into_tiles(args, down * width, threads / down * width)};
    });
    return;
  }
  // The larger tile keeps 16-bit rows a cache line long, and fits in 32 KB up to 32 bits.
  const bool large =
      out.itemsize() <= 4 && std::min(args.along.size.value, args.across.size.value) > 32;
  const int64_t side = large ? 64 : 32;
  const int64_t tiles = cut_into_tiles(args, side, side);
  launch(device, usual_threads, bindings, [&](int64_t threads) {
    return Plan{
        {"transpose.metal",
         "copy_transposed",
         {shader_type(out_binding.dtype), shader_type(in_binding.dtype), side, index, threads}},
        threads,
        tiles};
  });
}

void run_task(const Task& task, const Splice*) {
  MapOptions options = task.as<MapOptions>();
  for (size_t i = 0; i < options.arity; ++i) options.inputs[i].tensor = task.optional(1 + i);
  run_map(task.op, options.dtype, task[0], options.out_dtype,
          std::span(options.inputs).first(options.arity));
}

}  // namespace

void run_map(Op op, DType dtype, const Tensor& out, DType out_dtype,
             std::span<const MapInput> inputs) {
  Device& device = out.device();
  if (device.kind() == DeviceKind::meta || out.size() == 0) return;
  const auto tensor = [&](size_t i) { return i < inputs.size() ? inputs[i].tensor : nullptr; };
  if (Recorder* recorder = Recorder::deferring()) {
    MapOptions options = {dtype, out_dtype, inputs.size(), {}};
    for (size_t i = 0; i < inputs.size(); ++i)
      options.inputs[i] = {nullptr, inputs[i].dtype, inputs[i].bits};
    return recorder->defer({Task::Kind::map, op, options, run_task},
                           {&out, tensor(0), tensor(1), tensor(2)});
  }
  MapArgs args;
  plan_walk(args, out, inputs);
  args.dtype = static_cast<int64_t>(dtype);
  const std::array tensors = {&out, tensor(0), tensor(1), tensor(2)};
  std::array bindings = {write(out), read_optional(tensor(0)), read_optional(tensor(1)),
                         read_optional(tensor(2)), by_value(args)};
  for (size_t i = 0; i < inputs.size(); ++i) bindings[1 + i].dtype = inputs[i].dtype;
  bindings[0].dtype = out_dtype;
  const int64_t across = op == Op::copy ? transposed_axis(args) : 0;
  if (across != 0) return run_transpose(args, across, out, *tensors[1], bindings[0], bindings[1]);
  if (device.is_cpu()) return run_on_cpu(op, bindings);

  int64_t width = pack_width(out_dtype);
  std::array<const char*, map_inputs> stored = {"Unused", "Unused", "Unused"};
  for (size_t i = 0; i < inputs.size(); ++i) {
    width = std::min(width, pack_width(inputs[i].dtype));
    stored[i] = shader_type(inputs[i].dtype);
  }
  bool dense = args.walk.rank == 1;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] == nullptr) continue;
    args.phases[i] = phase_of(bindings[i]);
    const bool one_element = args.walk.count == 1;
    dense = dense &&
            (one_element || (args.walk.axes[0].strides[i] == 1 && is_aligned(*tensors[i], width)));
  }
  const DenseMapArgs dense_args = {args.walk.count, args.immediates};
  if (dense) bindings.back() = by_value(dense_args);
  const char* index = index_type(device, {tensors[0], tensors[1], tensors[2], tensors[3]});
  launch_threads(device, ceil_div(args.walk.count, width), bindings,
                 {"map.metal",
                  dense ? "map_dense" : "map_strided",
                  {traits(op).functor, shader_type(dtype), shader_type(out_dtype), stored[0],
                   stored[1], stored[2], width, index}});
}

void copy_into(const Tensor& source, const Tensor& target) {
  const bool casts = source.dtype != target.dtype;
  const MapInput input = {&source, casts ? source.dtype : bits_dtype(source.dtype)};
  run_map(Op::copy, input.dtype, target, casts ? target.dtype : input.dtype, {&input, 1});
}

void fill(const Tensor& target, const Scalar& value) {
  const MapInput input = {nullptr, bits_dtype(target.dtype), value.bits(target.dtype)};
  run_map(Op::copy, input.dtype, target, input.dtype, {&input, 1});
}

}  // namespace tinsmith
