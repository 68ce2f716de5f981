// Sorts and searches, of any layout.
#include "dispatch/compose.h"
#include "ops/sort_plan.h"

namespace tinsmith {
namespace {

void sort_along(const Tensor& target, const Tensor& x, int axis, Direction direction,
                bool gives_indices) {
  const int64_t rows = x.size() / x.shape[axis];
  const Tensor matrix = in_shape(packed(with_axis_last(x, axis)), {rows, x.shape[axis]});
  write_packed(with_axis_last(target, axis), {rows, target.shape[axis]}, [&](const Tensor& out) {
    run_sort(out, matrix, order_of(x.dtype, direction), gives_indices);
  });
}

}  // namespace

Tensor sorted(Op op, const Tensor& x, int64_t axis, bool descending, bool, const Tensor* out) {
  Composition call(op, out, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const int along = checked_axis(traits(op).name, axis, x.rank());
  const Tensor target = call.output(x.shape, op == Op::argsort ? DType::int64 : dtype);
  if (call.has_work())
    sort_along(target, call.input(x, dtype), along, descending ? Direction::down : Direction::up,
               op == Op::argsort);
  return call.finish();
}

Results top_k(Op op, const Tensor& x, int64_t k, int64_t axis, bool largest, const Outs& outs) {
  Composition call(op, outs, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const int along = checked_axis("topk", axis, x.rank());
  if (k < 0 || k > x.shape[along])
    fail(ErrorKind::value, "topk: k is ", k, ", but must be from 0 to the axis's ", x.shape[along]);
  Dims shape = x.shape;
  shape[along] = k;
  const Tensor values = call.output(shape, dtype);
  const Tensor indices = call.output(shape, DType::int64);
  if (call.has_work()) {
    const Tensor source = call.input(x, dtype);
    sort_along(indices, source, along, largest ? Direction::down_from_nan : Direction::up, true);
    take(Op::take_along_axis, source, indices, along, &values);
  }
  return {call.finish(0), call.finish(1)};
}

Tensor search_sorted(Op op, const Tensor& x, const Tensor& values, bool is_after_equals,
                     const Tensor* sorter, const Tensor* out) {
  Composition call(op, out, {&x, &values, sorter});
  const DType dtype = CommonDType(op).add("x", x).add("values", values).result();
  if (x.rank() != 1)
    fail(ErrorKind::value, op, ": x has shape ", x.shape, ", but must be a vector");
  if (sorter != nullptr && sorter->shape != x.shape)
    fail(ErrorKind::value, op, ": sorter has shape ", sorter->shape, ", but x has ", x.shape);
  const Tensor target = call.output(values.shape, DType::int64);
  const Tensor order =
      sorter != nullptr ? call.indices(*sorter, -x.size(), x.size() - 1) : Tensor{};
  if (!call.has_work()) return call.finish();
  const Tensor source = call.input(x, dtype);
  const Tensor in_order = sorter != nullptr ? take(op, source, order, 0, nullptr) : packed(source);
  const Tensor wanted = packed(call.input(values, dtype));
  write_packed(target, target.shape, [&](const Tensor& places) {
    run_search(places, in_order, wanted, is_after_equals);
  });
  return call.finish();
}

Tensor is_in(Op op, const Tensor& x, const Tensor& values, bool invert, const Tensor* out) {
  Composition call(op, out, {&x, &values});
  const DType dtype = CommonDType(op).add("x", x).add("values", values).result();
  const Tensor target = call.output(x.shape, DType::boolean);
  if (!call.has_work()) return call.finish();
  if (values.size() == 0) {
    fill(target, Scalar::of_bool(invert));
    return call.finish();
  }
  const Tensor wanted = call.input(x, dtype);
  const Tensor all = sorted(Op::sort, in_shape(call.input(values, dtype), {values.size()}), 0,
                            false, true, nullptr);
  // Leaving the last out keeps each place inside.
  const Tensor places = search_sorted(Op::searchsorted, slice(all, 0, 0, all.size() - 1), wanted,
                                      false, nullptr, nullptr);
  mapped(invert ? Op::not_equal : Op::equal, take(Op::take, all, places, 0, nullptr), wanted,
         &target);
  return call.finish();
}

}  // namespace tinsmith
