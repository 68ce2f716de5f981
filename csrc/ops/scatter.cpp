// Sums by index. With no atomics on floats, a GPU sorts the indices first.
#include "args/scatter.h"

#include "dispatch/compose.h"
#include "dispatch/launch.h"
#include "ops/index.h"

namespace tinsmith {
namespace {

// The operands are the target and the source, in the shapes of ScatterArgs, and then the indices;
// or on a GPU their order, and where each place's start in it.
void add_slices(const Tensor& target, const Tensor& source, const Tensor& indices,
                const Tensor* starts) {
  const auto later = [](const Task& task, const Splice*) {
    add_slices(task[0], task[1], task[2], task.optional(3));
  };
  if (is_deferred(Op::scatter_add, 0, later, {&target, &source, &indices, starts}, Use::update))
    return;
  Device& device = target.device();
  ScatterArgs args = {target.shape[0], target.shape[1], source.shape[1], target.shape[2]};
  const std::array bindings = {update(target), read(source), read(indices), read_optional(starts),
                               by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::scatter_add, bindings);
  launch(device, usual_threads, bindings, [&](int64_t threads) {
    // While the GPU has threads to spare, they guard against most indices being one.
    const int64_t spare = device.limits().cores * 64 * usual_threads / target.size();
    const int64_t wanted = std::min(std::max(args.count / args.places, spare), args.count / 8);
    const int64_t side_by_side = std::min<int64_t>(ceil_power_of_two(args.inner), 8);
    const int64_t lanes = std::min(floor_power_of_two(wanted), threads / side_by_side);
    args.lanes = static_cast<uint32_t>(lanes);
    return Plan{{"scatter.metal",
                 "add_slices",
                 {shader_type(target.dtype), index_type(device, {&target, &source}), threads}},
                threads,
                ceil_div(target.size() * lanes, threads)};
  });
}

struct SortedIndices {
  Tensor order;
  Tensor starts;
};

// `take` checks the indices, and gives a bad one the number 0, which no place has.
SortedIndices sort_indices(Op op, const Tensor& indices, int64_t places, bool needs_order) {
  const DType dtype = places < UINT16_MAX   ? DType::uint16
                      : places < UINT32_MAX ? DType::uint32
                                            : DType::uint64;
  const Tensor all = cast(counting(places + 1, indices.device(), 1), dtype);
  const Tensor numbers = take(op, slice(all, 0, 0, places), indices, 0, nullptr);
  const Tensor made =
      sorted(needs_order ? Op::argsort : Op::sort, numbers, 0, false, true, nullptr);
  return {made, search_sorted(Op::searchsorted, needs_order ? numbers : made, all, false,
                              needs_order ? &made : nullptr, nullptr)};
}

void add_along(Op op, const Tensor& target, const Tensor& indices, const Tensor& source, int axis) {
  const int64_t outer = target.shape.first(axis).product();
  const int64_t places = target.shape[axis];
  const int64_t inner = source.size() / outer / indices.size();
  const Tensor slices = in_shape(packed(source), {outer, indices.size(), inner});
  const Tensor flat = in_shape(indices, {indices.size()});
  const Tensor sums = in_shape(packed(target), {outer, places, inner});
  if (target.device().is_cpu()) {
    add_slices(sums, slices, packed(cast(flat, DType::int64)), nullptr);
  } else {
    const auto [order, starts] = sort_indices(op, flat, places, true);
    if (places > 0) add_slices(sums, slices, order, &starts);
  }
  if (!target.is_contiguous()) copy_into(in_shape(sums, target.shape), target);
}

}  // namespace

void scatter_add(Op op, const Tensor& dst, const Tensor& indices, const Tensor& src, int64_t axis) {
  Composition call(op, &dst, {&indices, &src});
  const auto [along, shape, trimmed] = checked_assignment(op, dst, indices, src, axis);
  const Tensor target = call.output_to_update();
  const Tensor places = call.indices(indices, -dst.shape[along], dst.shape[along] - 1);
  const Tensor source = broadcast_to(call.input(trimmed, dst.dtype), shape);
  if (call.device().kind() != DeviceKind::meta && source.size() > 0)
    add_along(op, target, places, source, along);
  call.finish();
}

Tensor bincount(Op op, const Tensor& x, const Tensor* weights, int64_t minlength,
                const Tensor* out) {
  Composition call(op, out, {&x, weights});
  if (x.rank() != 1)
    fail(ErrorKind::value, op, ": x has shape ", x.shape, ", but must be a vector");
  if (weights != nullptr && weights->shape != x.shape)
    fail(ErrorKind::value, op, ": weights has shape ", weights->shape, ", but x has ", x.shape);
  if (minlength < 0)
    fail(ErrorKind::value, op, ": minlength is ", minlength, ", but must be 0 or more");
  const DType given =
      weights != nullptr ? CommonDType(op).add("weights", *weights).result() : DType::int64;
  const DType dtype = weights != nullptr && !is_float(given) ? DType::float32 : given;
  const bool is_captured = Recorder::current() != nullptr;
  const Tensor numbers =
      call.indices(x, is_captured ? 0 : INT64_MIN, is_captured ? minlength - 1 : INT64_MAX);
  int64_t length = minlength;
  if (!is_captured && x.size() > 0) {
    if (const int64_t least = size_from(op, reduce(Op::min, numbers, nullptr, false, nullptr));
        least < 0)
      fail(ErrorKind::value, op, ": x holds ", least, ", but must hold no negative number");
    length = std::max(length, size_from(op, reduce(Op::max, numbers, nullptr, false, nullptr)) + 1);
  }
  const Tensor sums = full({length}, Scalar::of_integer(0), dtype, call.device());
  if (x.size() == 0 || call.device().kind() == DeviceKind::meta) return call.give(sums, out);
  // A negative number must not count from the end.
  const Tensor places =
      is_captured ? either(mapped(Op::less, numbers, 0), length, cast(numbers, DType::int64))
                  : numbers;
  if (weights == nullptr && !call.device().is_cpu())
    return call.give(differences(Op::diff, sort_indices(op, places, length, false).starts, 1, 0,
                                 nullptr, nullptr, nullptr),
                     out);
  const Tensor terms = weights != nullptr
                           ? call.input(*weights, dtype)
                           : full(x.shape, Scalar::of_integer(1), dtype, call.device());
  add_along(op, sums, places, terms, 0);
  return call.give(sums, out);
}

}  // namespace tinsmith
