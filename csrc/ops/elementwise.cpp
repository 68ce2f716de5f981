#include <algorithm>
#include <cmath>

#include "args/map.h"
#include "core/errors.h"
#include "dispatch/compose.h"

namespace tinsmith {
namespace {

using op_rows::if_equal, op_rows::if_greater, op_rows::if_less;

struct Operand {
  const char* name;
  const Value& value;
};

using Operands = std::initializer_list<Operand>;

Operand operand(Op op, size_t index, const Value& value) {
  return {traits(op).parameters[index].name, value};
}

Dims common_shape(Op op, Operands operands) {
  Dims shape;
  for (const Operand& each : operands) {
    const Tensor* given = each.value.tensor;
    if (given != nullptr && shape.rank() == 0) shape = given->shape;
    if (given == nullptr || given->shape == shape || broadcast_into(shape, given->shape)) continue;
    std::string shapes;
    for (const auto& [name, value] : operands) {
      if (value.tensor != nullptr)
        shapes += text(shapes.empty() ? "" : ", ", name, " is ", value.tensor->shape);
    }
    fail(ErrorKind::value, op, ": the shapes don't broadcast: ", shapes);
  }
  return shape;
}

DType common_dtype(Op op, Operands operands) {
  CommonDType common(op);
  for (const auto& [name, value] : operands) common.add(name, value);
  return common.result();
}

MapInput map_input(Call& call, Op op, const Value& value, DType dtype) {
  const bool picks = traits(op).has(op_rows::picks);
  if (value.tensor != nullptr) {
    const bool is_rounded = picks && is_float(value.tensor->dtype);
    // By way of float32, an integer that is picked would be rounded twice.
    const bool is_cast_first =
        picks && !traits(op).has(op_rows::gives_bool) && dtype == DType::bfloat16;
    const Tensor& tensor =
        is_cast_first ? call.input(*value.tensor, dtype, InPlace::yes)
                      : call.loaded(*value.tensor, is_rounded ? dtype : compute_dtype(dtype));
    return {&tensor, tensor.dtype};
  }
  check_fits(traits(op).name, value.scalar, dtype);
  const bool is_rounded = picks && is_16_bit_float(dtype);
  const Scalar scalar =
      is_rounded ? Scalar::from_bits(dtype, value.scalar.bits(dtype)) : value.scalar;
  return {nullptr, dtype, scalar.bits(compute_dtype(dtype))};
}

// `where` only moves its values, so one kernel serves all dtypes of a width.
MapInput moved_input(Call& call, const Value& value, DType dtype) {
  if (value.tensor != nullptr)
    return {&call.input(*value.tensor, dtype, InPlace::yes), bits_dtype(dtype)};
  check_fits("where", value.scalar, dtype);
  return {nullptr, bits_dtype(dtype), value.scalar.bits(dtype)};
}

bool is_comparison(const OpTraits& row) {
  return row.has(if_less) || row.has(if_equal) || row.has(if_greater);
}

bool is_beyond(const Value& value, DType dtype) {
  return value.tensor == nullptr && !value.scalar.fits(dtype);
}

// A comparison with an integer that the dtype can't hold has one answer for all elements.
bool settled_comparison(const OpTraits& row, const Value& x, const Value& y) {
  const Scalar::Integer left = x.tensor != nullptr ? 0 : x.scalar.integer;
  const Scalar::Integer right = y.tensor != nullptr ? 0 : y.scalar.integer;
  if (left == right) return row.has(if_equal);
  return row.has(left < right ? if_less : if_greater);
}

// Whether float32, in which they would be compared, might round either.
bool is_real_beside_integers(const Value& value, const Value& other) {
  return value.tensor == nullptr && value.scalar.kind == Kind::floating &&
         !std::isnan(value.scalar.real) && other.tensor != nullptr &&
         !is_float(other.tensor->dtype);
}

// The integer that every integer compares with as it does with `real`.
Value equivalent_integer(const OpTraits& row, double real, bool is_on_the_right) {
  constexpr double beyond_every_dtype = 0x1p100;
  const bool rounds_up = (row.has(if_less) != row.has(if_equal)) == is_on_the_right;
  double whole = rounds_up ? std::ceil(real) : std::floor(real);
  if (whole != real && row.has(if_less) == row.has(if_greater)) whole = beyond_every_dtype;
  whole = std::clamp(whole, -beyond_every_dtype, beyond_every_dtype);
  return {nullptr, Scalar::of_integer(static_cast<Scalar::Integer>(whole))};
}

// Runs the functor of `kernel`, under the name and the rules of `op`.
Tensor map_as(Op op, Op kernel, Operands operands, const Tensor* out) {
  const OpTraits& row = traits(op);
  const Operand* given = operands.begin();
  std::array<const Tensor*, map_inputs> tensors{};
  for (size_t i = 0; i < operands.size(); ++i) tensors[i] = given[i].value.tensor;
  Call call(op, out, tensors);
  const DType dtype = common_dtype(op, operands);
  const Tensor& target = call.output(common_shape(op, operands),
                                     row.has(op_rows::gives_bool) ? DType::boolean : dtype);
  if (is_comparison(row) &&
      (is_beyond(given[0].value, dtype) || is_beyond(given[1].value, dtype))) {
    fill(target, Scalar::of_bool(settled_comparison(row, given[0].value, given[1].value)));
    return call.finish();
  }
  const auto input = [&](size_t i) {
    return i < operands.size() ? map_input(call, op, given[i].value, dtype) : MapInput();
  };
  std::array inputs = {input(0), input(1), input(2)};
  // CUDA widens a float16 NaN without its sign, which is in the same place in a bfloat16.
  MapInput& last = inputs[operands.size() - 1];
  if (row.has(op_rows::signs_only) && last.tensor != nullptr && last.dtype == DType::float16 &&
      call.device().kind() == DeviceKind::cuda) {
    last = {&call.hold(reinterpret(*last.tensor, DType::bfloat16)), DType::bfloat16};
  }
  if (row.has(op_rows::swaps)) std::swap(inputs[0], inputs[1]);
  run_map(kernel, dtype, target, target.dtype, std::span(inputs).first(operands.size()));
  return call.finish();
}

// As in NumPy, an integer bound past the far end of the dtype's range is no bound.
const Value* effective_bound(const Value* bound, const Value& x, bool is_lower) {
  if (bound == nullptr || x.tensor == nullptr || !is_beyond(*bound, x.tensor->dtype)) return bound;
  return (bound->scalar.integer < 0) == is_lower ? nullptr : bound;
}

}  // namespace

Tensor map(Op op, const Value& x, const Tensor* out) {
  return map_as(op, op, {operand(op, 0, x)}, out);
}

Tensor map(Op op, const Value& x, const Value& y, const Tensor* out) {
  const OpTraits& row = traits(op);
  if (is_comparison(row) && is_real_beside_integers(x, y))
    return map(op, equivalent_integer(row, x.scalar.real, false), y, out);
  if (is_comparison(row) && is_real_beside_integers(y, x))
    return map(op, x, equivalent_integer(row, y.scalar.real, true), out);
  return map_as(op, op, {operand(op, 0, x), operand(op, 1, y)}, out);
}

Tensor map(Op op, const Value& x, const Value& y, const Value& z, const Tensor* out) {
  return map_as(op, op, {operand(op, 0, x), operand(op, 1, y), operand(op, 2, z)}, out);
}

Tensor power(Op op, const Value& x, const Value& y, const Tensor* out) {
  if (y.tensor == nullptr) {
    const DType dtype = common_dtype(op, {{"x", x}, {"y", y}});
    if (!is_float(dtype) && y.scalar.real < 0)
      fail(ErrorKind::value, "pow: x is ", dtype, ", whose power ", y.scalar,
           " is no integer; cast it to a float");
    if (y.scalar.real == 2 && x.tensor != nullptr && x.tensor->dtype == dtype)
      return map_as(op, Op::square, {{"x", x}}, out);
  }
  return map(op, x, y, out);
}

Tensor invert(Op op, const Value& x, const Tensor* out) {
  const DType dtype = common_dtype(op, {{"x", x}});
  const Value ones = {nullptr,
                      dtype == DType::boolean
                          ? Scalar::of_bool(true)
                          : Scalar::from_bits(dtype, UINT64_MAX >> (64 - 8 * size_of(dtype)))};
  return map_as(op, Op::bitwise_xor, {{"x", x}, {"x", ones}}, out);
}

Tensor next_after(Op op, const Tensor& x, const Tensor& y, const Tensor* out) {
  Composition call(op, out, {&x, &y});
  const DType dtype = CommonDType(op).add("x", x).add("y", y).result();
  const Tensor target = call.output(common_shape(op, {{"x", Term(x)}, {"y", Term(y)}}), dtype);
  if (!call.has_work()) return call.finish();
  const DType bits = dtype == DType::float32 ? DType::int32 : DType::int16;
  const Tensor from = reinterpret(call.input(x, dtype), bits);
  const Tensor towards = reinterpret(call.input(y, dtype), bits);
  const MapInput infinity = {nullptr, bits, Scalar::of_real(HUGE_VAL).bits(dtype)};
  run_map(op, bits, reinterpret(target, bits), bits,
          std::array{MapInput{&from, bits}, MapInput{&towards, bits}, infinity});
  return call.finish();
}

Tensor gelu(Op op, const Value& x, bool is_approximate, const Tensor* out) {
  return map_as(op, is_approximate ? Op::gelu_tanh : op, {{"x", x}}, out);
}

Tensor clip(Op op, const Value& x, const Value* min, const Value* max, const Tensor* out) {
  min = effective_bound(min, x, true);
  max = effective_bound(max, x, false);
  if (max == nullptr)
    return map_as(op, Op::maximum, {{"x", x}, {"min", min != nullptr ? *min : x}}, out);
  if (min == nullptr) return map_as(op, Op::minimum, {{"x", x}, {"max", *max}}, out);
  return map(op, x, *min, *max, out);
}

Tensor where(Op op, const Value& cond, const Value& x, const Value& y, const Tensor* out) {
  Call call(op, out, {cond.tensor, x.tensor, y.tensor});
  const DType dtype = common_dtype(op, {{"x", x}, {"y", y}});
  const Tensor& target = call.output(common_shape(op, {{"cond", cond}, {"x", x}, {"y", y}}), dtype);
  run_map(op, bits_dtype(dtype), target, bits_dtype(dtype),
          std::array{map_input(call, op, cond, DType::boolean), moved_input(call, x, dtype),
                     moved_input(call, y, dtype)});
  return call.finish();
}

}  // namespace tinsmith
