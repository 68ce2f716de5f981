#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "ops/map.h"

namespace tinsmith {
namespace {

struct Argument {
  const char* name;
  const Value& value;
};

Dims common_shape(Op op, std::initializer_list<Argument> arguments) {
  Dims shape;
  for (const Argument& argument : arguments) {
    if (argument.value.tensor == nullptr || broadcast_into(shape, argument.value.tensor->shape))
      continue;
    std::string shapes;
    for (const auto& [name, value] : arguments) {
      if (value.tensor != nullptr)
        shapes += text(shapes.empty() ? "" : ", ", name, " is ", value.tensor->shape);
    }
    fail(ErrorKind::value, op, ": the shapes don't broadcast: ", shapes);
  }
  return shape;
}

DType common_dtype(Op op, std::initializer_list<Argument> arguments) {
  CommonDType common(op);
  for (const Argument& argument : arguments) common.add(argument.name, argument.value);
  return common.result();
}

bool is_comparison(Op op) { return op >= Op::equal && op <= Op::greater_equal; }

// Arithmetic takes what adapts at float32's precision, so that a 16-bit result is rounded once.
// Ops that compare or pick round it first, so that x == 0.1 holds where x was set to 0.1.
bool rounds_scalars(Op op) { return op >= Op::maximum && op <= Op::clip; }

MapInput map_input(Call& call, Op op, const Value& value, DType dtype) {
  if (value.tensor != nullptr) {
    const Tensor& tensor = *value.tensor;
    const bool keeps_precision =
        tensor.dtype != dtype &&
        (!rounds_scalars(op) || (is_comparison(op) && !is_float(tensor.dtype)));
    const DType read_as = keeps_precision ? compute_dtype(dtype) : dtype;
    return {&call.input(tensor, read_as, InPlace::yes), read_as};
  }
  check_fits(traits(op).name, value.scalar, dtype);
  const bool rounded = is_16_bit_float(dtype) && rounds_scalars(op);
  const Scalar scalar = rounded ? Scalar::from_bits(dtype, value.scalar.bits(dtype)) : value.scalar;
  return {nullptr, dtype, scalar.bits(compute_dtype(dtype))};
}

// `where` only moves its values, so one kernel serves all dtypes of a width.
MapInput moved_input(Call& call, const Value& value, DType dtype) {
  if (value.tensor != nullptr)
    return {&call.input(*value.tensor, dtype, InPlace::yes), bits_dtype(dtype)};
  check_fits("where", value.scalar, dtype);
  return {nullptr, bits_dtype(dtype), value.scalar.bits(dtype)};
}

// Ops that another's kernel does.
Op kernel_of(Op op) {
  switch (op) {
    case Op::greater: return Op::less;
    case Op::greater_equal: return Op::less_equal;
    case Op::logical_and: return Op::multiply;
    case Op::logical_or: return Op::add;
    case Op::logical_xor: return Op::not_equal;
    default: return op;
  }
}

bool is_beyond(const Value& value, DType dtype) {
  return value.tensor == nullptr && !value.scalar.fits(dtype);
}

// A comparison with an integer that the dtype can't hold has one answer for all elements.
bool settled_comparison(Op op, const Value& x, const Value& y) {
  const Scalar::Integer left = x.tensor != nullptr ? 0 : x.scalar.integer;
  const Scalar::Integer right = y.tensor != nullptr ? 0 : y.scalar.integer;
  if (op == Op::equal || op == Op::not_equal) return (left == right) == (op == Op::equal);
  if (op == Op::less || op == Op::greater_equal) return (left < right) == (op == Op::less);
  return (left > right) == (op == Op::greater);
}

// Whether float32, in which they would be compared, might round either.
bool is_real_beside_integers(const Value& value, const Value& other) {
  return value.tensor == nullptr && value.scalar.kind == Kind::floating &&
         !std::isnan(value.scalar.real) && other.tensor != nullptr &&
         !is_float(other.tensor->dtype);
}

// The integer that every integer compares with as it does with `real`.
Value equivalent_integer(Op op, double real, bool is_on_the_right) {
  constexpr double beyond_every_dtype = 0x1p100;
  const bool rounds_up = (op == Op::less || op == Op::greater_equal) == is_on_the_right;
  double whole = rounds_up ? std::ceil(real) : std::floor(real);
  if (whole != real && (op == Op::equal || op == Op::not_equal)) whole = beyond_every_dtype;
  whole = std::clamp(whole, -beyond_every_dtype, beyond_every_dtype);
  return {nullptr, Scalar::of_integer(static_cast<Scalar::Integer>(whole))};
}

Tensor binary_as(Op op, Op kernel, const Argument& x, const Argument& y, const Tensor* out) {
  Call call(op, out, {x.value.tensor, y.value.tensor});
  const DType dtype = common_dtype(op, {x, y});
  const Tensor& target =
      call.output(common_shape(op, {x, y}), is_comparison(op) ? DType::boolean : dtype);
  if (is_comparison(op) && (is_beyond(x.value, dtype) || is_beyond(y.value, dtype))) {
    fill(target, Scalar::of_bool(settled_comparison(op, x.value, y.value)));
    return call.finish();
  }
  std::array inputs = {map_input(call, op, x.value, dtype), map_input(call, op, y.value, dtype)};
  if (op == Op::greater || op == Op::greater_equal) std::swap(inputs[0], inputs[1]);
  run_map(kernel, target, target.dtype, inputs);
  return call.finish();
}

// As in NumPy, an integer bound past the far end of the dtype's range is no bound.
const Value* effective_bound(const Value* bound, const Value& x, bool is_lower) {
  if (bound == nullptr || x.tensor == nullptr || !is_beyond(*bound, x.tensor->dtype)) return bound;
  return (bound->scalar.integer < 0) == is_lower ? nullptr : bound;
}

}  // namespace

Tensor unary(Op op, const Value& x, const Tensor* out) {
  Call call(op, out, {x.tensor});
  const DType dtype = common_dtype(op, {{"x", x}});
  const Tensor& target = call.output(x.tensor != nullptr ? x.tensor->shape : Dims{}, dtype);
  run_map(op, target, dtype, std::array{map_input(call, op, x, dtype)});
  return call.finish();
}

Tensor binary(Op op, const Value& x, const Value& y, const Tensor* out) {
  if (is_comparison(op) && is_real_beside_integers(x, y))
    return binary(op, equivalent_integer(op, x.scalar.real, false), y, out);
  if (is_comparison(op) && is_real_beside_integers(y, x))
    return binary(op, x, equivalent_integer(op, y.scalar.real, true), out);
  const bool gated = op == Op::swiglu;
  return binary_as(op, kernel_of(op), {gated ? "gate" : "x", x}, {gated ? "up" : "y", y}, out);
}

Tensor where(const Value& cond, const Value& x, const Value& y, const Tensor* out) {
  Call call(Op::where, out, {cond.tensor, x.tensor, y.tensor});
  const DType dtype = common_dtype(Op::where, {{"x", x}, {"y", y}});
  const Tensor& target =
      call.output(common_shape(Op::where, {{"cond", cond}, {"x", x}, {"y", y}}), dtype);
  run_map(Op::where, target, bits_dtype(dtype),
          std::array{map_input(call, Op::where, cond, DType::boolean), moved_input(call, x, dtype),
                     moved_input(call, y, dtype)});
  return call.finish();
}

Tensor clip(const Value& x, const Value* min, const Value* max, const Tensor* out) {
  min = effective_bound(min, x, true);
  max = effective_bound(max, x, false);
  if (max == nullptr)
    return binary_as(Op::clip, Op::maximum, {"x", x}, {"min", min != nullptr ? *min : x}, out);
  if (min == nullptr) return binary_as(Op::clip, Op::minimum, {"x", x}, {"max", *max}, out);
  Call call(Op::clip, out, {x.tensor, min->tensor, max->tensor});
  const std::initializer_list<Argument> arguments = {{"x", x}, {"min", *min}, {"max", *max}};
  const DType dtype = common_dtype(Op::clip, arguments);
  const Tensor& target = call.output(common_shape(Op::clip, arguments), dtype);
  run_map(Op::clip, target, dtype,
          std::array{map_input(call, Op::clip, x, dtype), map_input(call, Op::clip, *min, dtype),
                     map_input(call, Op::clip, *max, dtype)});
  return call.finish();
}

}  // namespace tinsmith
