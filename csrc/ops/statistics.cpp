// The reductions that are made of others.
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
