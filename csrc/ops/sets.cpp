// The ops whose results' shapes depend on values.
#include "dispatch/compose.h"

namespace tinsmith {
namespace {

// Where a vector of booleans is true, given its running totals.
Tensor places_of_truths(Op op, const Tensor& totals) {
  const int64_t count =
      size_from(op, totals.size() > 0 ? select(totals, 0, totals.size() - 1)
                                      : reduce(Op::sum, totals, nullptr, false, nullptr));
  return search_sorted(Op::searchsorted, totals, counting(count, totals.device()), true, nullptr,
                       nullptr);
}

// For each of these sorted values, how many distinct ones there are up to it.
Tensor count_distinct(const Tensor& values) {
  const Tensor is_new = full(values.shape, Scalar::of_bool(true), DType::boolean, values.device());
  if (const int64_t rest = values.size() - 1; rest > 0) {
    const Tensor later = slice(is_new, 0, 1, rest);
    mapped(Op::not_equal, slice(values, 0, 1, rest), slice(values, 0, 0, rest), &later);
  }
  return scan(Op::cumsum, is_new, 0, nullptr);
}

Tensor flat_input(Op op, Composition& call, const Tensor& x) {
  return in_shape(call.input(x, CommonDType(op).add("x", x).result()), {x.size()});
}

Tensor gathered(const Tensor& vector, const Tensor& places) {
  return take(Op::take, vector, places, 0, nullptr);
}

}  // namespace

Tensor nonzero(Op op, const Tensor& x, const Tensor* out) {
  Composition call(op, out, {&x});
  if (x.rank() == 0) fail(ErrorKind::value, "nonzero: x has shape (), but needs at least one axis");
  Tensor places = places_of_truths(
      op, scan(Op::cumsum, cast(flat_input(op, call, x), DType::boolean), 0, nullptr));
  if (x.rank() == 1) return call.give(unsqueeze(places, 0), out);
  const Tensor indices = empty({x.rank(), places.size()}, DType::int64, call.device());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const Tensor own = select(indices, 0, axis);
    mapped(Op::remainder, places, x.shape[axis], &own);
    mapped(Op::floor_divide, places, x.shape[axis], &places);
  }
  copy_into(places, select(indices, 0, 0));
  return call.give(indices, out);
}

Tensor unique_values(Op op, const Tensor& x, const Tensor* out) {
  Composition call(op, out, {&x});
  const Tensor values = sorted(Op::sort, flat_input(op, call, x), 0, false, true, nullptr);
  return call.give(gathered(values, places_of_truths(op, count_distinct(values))), out);
}

Results unique(Op op, const Tensor& x, const Outs& outs) {
  Composition call(op, outs, {&x});
  const Tensor flat = flat_input(op, call, x);
  const bool needs_order = op != Op::unique_counts;
  const Tensor order = sorted(needs_order ? Op::argsort : Op::sort, flat, 0, false, true, nullptr);
  const Tensor values = needs_order ? gathered(flat, order) : order;
  const Tensor numbers = count_distinct(values);
  const Tensor starts = places_of_truths(op, numbers);

  std::vector<Tensor> made = {gathered(values, starts)};
  if (op == Op::unique_all) made.push_back(gathered(order, starts));
  if (needs_order) {
    const Tensor inverse = empty(flat.shape, DType::int64, call.device());
    put(Op::put, inverse, order, mapped(Op::subtract, numbers, 1), 0);
    made.push_back(in_shape(inverse, x.shape));
  }
  if (op != Op::unique_inverse) {
    const Tensor end = full({1}, Scalar::of_integer(x.size()), DType::int64, call.device());
    made.push_back(differences(Op::diff, starts, 1, 0, nullptr, &end, nullptr));
  }
  Results results;
  for (size_t i = 0; i < made.size(); ++i) results[i] = call.give(made[i], outs[i], i);
  return results;
}

}  // namespace tinsmith
