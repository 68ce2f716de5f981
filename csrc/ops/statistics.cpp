// The reductions that are made of others.
#include <cmath>

#include "dispatch/compose.h"
#include "ops/reduce.h"

namespace tinsmith {

Tensor variance(Op op, const Tensor& x, const Dims* axes, double correction, bool keepdims,
                const Tensor* out) {
  Composition call(op, out, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const Tensor target = call.output(reduced_shape(op, x, axes, keepdims), sum_dtype(dtype, out));
  if (!call.has_work()) return call.finish();
  const Tensor plain = empty(target.shape, DType::float32, call.device());
  reduce(Op::var, call.input(x, dtype), axes, keepdims, &plain);
  const int64_t count = x.size() / target.size();
  const double scale =
      static_cast<double>(count) / std::max(static_cast<double>(count) - correction, 0.0);
  const Tensor corrected = scale == 1 ? plain : mapped(Op::multiply, plain, scale);
  copy_into(op == Op::std ? mapped(Op::sqrt, corrected) : corrected, target);
  return call.finish();
}

Tensor log_sum_exp(Op op, const Tensor& x, const Dims* axes, bool keepdims, const Tensor* out) {
  Composition call(op, out, {&x});
  const DType dtype = CommonDType(op).add("x", x).result();
  const Tensor target = call.output(reduced_shape(op, x, axes, keepdims), sum_dtype(dtype, out));
  if (!call.has_work()) return call.finish();
  if (x.size() == 0) {
    fill(target, Scalar::of_real(-HUGE_VAL));
    return call.finish();
  }
  const Tensor source = call.input(x, dtype);
  const Tensor largest = cast(reduce(Op::max, source, axes, true, nullptr), DType::float32);
  const Tensor shift = either(mapped(Op::isfinite, largest), largest, 0);
  const Tensor powers = mapped(Op::subtract, source, shift);
  map(Op::exp, {&powers}, &powers);
  const Tensor logarithms = mapped(Op::log, reduce(Op::sum, powers, axes, true, nullptr));
  copy_into(in_shape(mapped(Op::add, logarithms, shift), target.shape), target);
  return call.finish();
}

Tensor reduce_truths(Op op, const Tensor& x, const Dims* axes, bool keepdims, const Tensor* out) {
  Composition call(op, out, {&x});
  const bool counts = op == Op::count_nonzero;
  const Tensor target =
      call.output(reduced_shape(op, x, axes, keepdims), counts ? DType::int64 : DType::boolean);
  if (!call.has_work()) return call.finish();
  if (x.size() == 0) {
    fill(target, Scalar::of_bool(op == Op::all));
  } else {
    const Tensor truths = call.input(x, DType::boolean);
    reduce(counts ? Op::sum : op == Op::all ? Op::min : Op::max, truths, axes, keepdims, &target);
  }
  return call.finish();
}

}  // namespace tinsmith
