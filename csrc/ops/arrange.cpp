// The ops that only lay a tensor's elements out anew.
#include <vector>

#include "dispatch/compose.h"

namespace tinsmith {
namespace {

DType own_dtype(Op op, const Tensor& x) { return CommonDType(op).add("x", x).result(); }

int64_t times(Op op, int64_t size, int64_t repeats) {
  if (repeats < 0) fail(ErrorKind::value, op, ": it can't repeat anything ", repeats, " times");
  return checked_bytes({size, repeats}, 1);
}

// A view in which `axis` is two, the inner of this size.
Tensor split_axis(Tensor tensor, int axis, int64_t inner) {
  tensor.shape[axis] /= inner;
  tensor.shape.insert(axis + 1, inner);
  tensor.strides.insert(axis + 1, tensor.strides[axis]);
  tensor.strides[axis] *= inner;
  return tensor;
}

void roll_from(const Tensor& source, const Tensor& target, const Dims& shifts, int axis = 0) {
  while (axis < source.rank() && shifts[axis] == 0) ++axis;
  if (axis == source.rank()) return copy_into(source, target);
  const int64_t moved = shifts[axis];
  const int64_t rest = source.shape[axis] - moved;
  roll_from(slice(source, axis, 0, rest), slice(target, axis, moved, rest), shifts, axis + 1);
  roll_from(slice(source, axis, rest, moved), slice(target, axis, 0, moved), shifts, axis + 1);
}

}  // namespace

Tensor stack(Op op, std::span<const Tensor* const> tensors, int64_t axis, const Tensor* out) {
  if (tensors.empty()) fail(ErrorKind::value, "stack: tensors is empty, but needs at least one");
  const int along = checked_axis("stack", axis, tensors.front()->rank() + 1);
  std::vector<Tensor> slices;
  std::vector<const Tensor*> listed;
  slices.reserve(tensors.size());
  listed.reserve(tensors.size());
  for (const Tensor* tensor : tensors) {
    if (tensor->shape != tensors.front()->shape) {
      fail(ErrorKind::value, "stack: tensors[", listed.size(), "] has shape ", tensor->shape,
           ", but the first has ", tensors.front()->shape);
    }
    listed.push_back(&slices.emplace_back(unsqueeze(*tensor, along)));
  }
  return concat(op, listed, along, out);
}

Tensor tile(Op op, const Tensor& x, const Dims& repetitions, const Tensor* out) {
  Composition call(op, out, {&x});
  Dims sizes = x.shape;
  while (sizes.rank() < repetitions.rank()) sizes.insert(0, 1);
  Dims shape = sizes;
  for (int place = 1; place <= repetitions.rank(); ++place)
    shape[shape.rank() - place] = times(op, sizes.back(place), repetitions.back(place));
  Tensor target = call.output(shape, own_dtype(op, x));
  if (!call.has_work()) return call.finish();
  Tensor source = in_shape(call.input(x, target.dtype), sizes);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (sizes[axis] == 1 || sizes[axis] == shape[axis]) continue;
    target = split_axis(target, axis, sizes[axis]);
    source = unsqueeze(source, axis);
  }
  copy_into(source, target);
  return call.finish();
}

Tensor repeat(Op op, const Tensor& x, const Value& repeats, int64_t axis, const Tensor* out) {
  Composition call(op, out, {&x, repeats.tensor});
  const int along = checked_axis("repeat", axis, x.rank());
  if (repeats.tensor != nullptr) {
    const Tensor counts =
        broadcast_to(cast(call.indices(*repeats.tensor, INT64_MIN, INT64_MAX), DType::int64),
                     {x.shape[along]}, "repeat", "repeats");
    if (counts.size() > 0)
      times(op, 1, size_from(op, reduce(Op::min, counts, nullptr, false, nullptr)));
    if (counts.size() > 0)
      times(op, counts.size(), size_from(op, reduce(Op::max, counts, nullptr, false, nullptr)));
    const Tensor numbers =
        counting(size_from(op, reduce(Op::sum, counts, nullptr, false, nullptr)), call.device());
    const Tensor places = search_sorted(Op::searchsorted, scan(Op::cumsum, counts, 0, nullptr),
                                        numbers, true, nullptr, nullptr);
    return call.give(take(Op::take, call.input(x, own_dtype(op, x)), places, along, nullptr), out);
  }
  if (repeats.scalar.kind != Kind::integer)
    fail(ErrorKind::type, "repeat: repeats is ", repeats.scalar, ", but must be an integer");
  check_fits("repeat", repeats.scalar, DType::int64);
  const auto count = static_cast<int64_t>(repeats.scalar.integer);
  Dims shape = x.shape;
  shape[along] = times(op, shape[along], count);
  const Tensor target = call.output(shape, own_dtype(op, x));
  if (call.has_work())
    copy_into(unsqueeze(call.input(x, target.dtype), along + 1), split_axis(target, along, count));
  return call.finish();
}

Tensor roll(Op op, const Tensor& x, const Dims& shift, const Dims* axes, const Tensor* out) {
  Composition call(op, out, {&x});
  const Dims shape = axes != nullptr ? x.shape : Dims{x.size()};
  const Dims named = axes != nullptr ? *axes : Dims{0};
  if (shift.rank() != named.rank() && shift.rank() != 1 && named.rank() != 1)
    fail(ErrorKind::value, "roll: there are ", shift.rank(), " shifts for ", named.rank(), " axes");
  Dims shifts;
  while (shifts.rank() < shape.rank()) shifts.push_back(0);
  for (int i = 0; i < (named.rank() == 1 ? shift.rank() : named.rank()); ++i) {
    const int axis = checked_axis("roll", named[named.rank() > 1 ? i : 0], shape.rank());
    const int64_t size = std::max<int64_t>(shape[axis], 1);
    shifts[axis] = ((shifts[axis] + shift[shift.rank() > 1 ? i : 0] % size) % size + size) % size;
  }
  const Tensor target = call.output(x.shape, own_dtype(op, x));
  if (!call.has_work()) return call.finish();
  const Tensor source = in_shape(call.input(x, target.dtype), shape);
  write_packed(target, shape, [&](const Tensor& rolled) { roll_from(source, rolled, shifts); });
  return call.finish();
}

Tensor triangle(Op op, const Tensor& x, int64_t k, const Tensor* out) {
  Composition call(op, out, {&x});
  if (x.rank() < 2)
    fail(ErrorKind::value, op, ": x has shape ", x.shape, ", but needs at least two axes");
  const Tensor target = call.output(x.shape, own_dtype(op, x));
  if (!call.has_work()) return call.finish();
  const int64_t rows = x.shape.back(2);
  const int64_t columns = x.shape.back();
  const Tensor diagonal =
      unsqueeze(counting(rows, call.device(), std::clamp(k, -rows, columns)), 1);
  const Tensor is_kept = mapped(op == Op::tril ? Op::less_equal : Op::greater_equal,
                                counting(columns, call.device()), diagonal);
  const Tensor source = call.input(x, target.dtype);
  where(Op::where, {&is_kept}, {&source}, {nullptr, Scalar::of_bool(false)}, &target);
  return call.finish();
}

}  // namespace tinsmith
