#include "core/errors.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/launch.h"
#include "ops/map.h"
#include "ops/matmul_plan.h"
#include "ops/quantized_formats.h"

namespace tinsmith {
namespace {

Dims product_shape(Op op, const Tensor& a, const Tensor& b) {
  const auto refuse = [&](const auto&... reason) {
    fail(ErrorKind::value, op, ": a has shape ", a.shape, " and b has ", b.shape, ", but ",
         reason...);
  };
  if (a.rank() == 0 || b.rank() == 0) refuse("each needs at least one axis");
  const int64_t b_rows = b.shape.back(b.rank() == 1 ? 1 : 2);
  if (a.shape.back() != b_rows)
    refuse("a's ", a.shape.back(), " columns must match b's ", b_rows, " rows");
  Dims shape = a.shape.first(std::max(a.rank() - 2, 0));
  if (!broadcast_into(shape, b.shape.first(std::max(b.rank() - 2, 0))))
    refuse("their batch axes don't broadcast");
  if (a.rank() > 1) shape.push_back(a.shape.back(2));
  if (b.rank() > 1) shape.push_back(b.shape.back());
  return shape;
}

Factor make_factor(const char* argument, const Scalar& scalar, DType dtype) {
  Scalar whole = scalar;
  if (!is_float(dtype) && scalar.kind == Kind::floating) {
    whole = Scalar::from_bits(DType::int64, scalar.bits(DType::int64));
    if (whole.real != scalar.real) {
      fail(ErrorKind::type, "addmm: ", argument, " is ", scalar, ", but must be whole for ", dtype,
           " operands");
    }
  }
  if (!is_float(dtype)) check_fits("addmm", whole, whole.own_dtype());
  return {static_cast<int64_t>(whole.integer), static_cast<float>(scalar.real),
          scalar.real == 0 ? 1U : 0U};
}

// Gives a vector operand its missing axis, and the result and c theirs.
void run_with_vectors(const Product& product) {
  const bool a_is_vector = product.a.rank() == 1;
  const bool b_is_vector = product.b.rank() == 1;
  if (!a_is_vector && !b_is_vector) return run_product(product);
  const auto as_result = [&](const Tensor& tensor) {
    Tensor matrix = broadcast_to(tensor, product.out.shape);
    if (b_is_vector) matrix = unsqueeze(std::move(matrix), -1);
    return a_is_vector ? unsqueeze(std::move(matrix), -2) : matrix;
  };
  const Tensor c = product.c != nullptr ? as_result(*product.c) : Tensor{};
  run_product({as_result(product.out), a_is_vector ? unsqueeze(product.a, 0) : product.a,
               b_is_vector ? unsqueeze(product.b, 1) : product.b,
               product.c != nullptr ? &c : nullptr, product.alpha, product.beta, nullptr,
               product.packing});
}

Dims linear_shape(const Tensor& x, const Dims& w, const Tensor* bias) {
  if (x.rank() == 0 || w.rank() != 2 || x.shape.back() != w[1]) {
    fail(ErrorKind::value, "linear: x has shape ", x.shape, " and w has ", w,
         ", but they must be (..., inputs) and (outputs, inputs)");
  }
  Dims shape = x.shape.first(x.rank() - 1);
  shape.push_back(w[0]);
  if (bias != nullptr) broadcast_to(*bias, shape, "linear", "bias");
  return shape;
}

constexpr Factor one = Factor::one();
constexpr Factor zero = Factor::zero();

}  // namespace

Tensor matmul(Op op, const Tensor& a, const Tensor& b, const Tensor* out) {
  Call call(op, out, {&a, &b});
  const DType dtype = CommonDType(op).add("a", a).add("b", b).result();
  const Tensor& target = call.output(product_shape(op, a, b), sum_dtype(dtype, out));
  if (!call.has_work()) return call.finish();
  if (dtype != DType::boolean) {
    run_with_vectors({target, call.input(a, dtype), call.input(b, dtype), nullptr, one, zero});
    return call.finish();
  }
  const Tensor counts = empty(target.shape, DType::float32, call.device());
  run_with_vectors(
      {counts, call.input(a, counts.dtype), call.input(b, counts.dtype), nullptr, one, zero});
  copy_into(counts, target);
  return call.finish();
}

Tensor addmm(Op op, const Tensor& c, const Tensor& a, const Tensor& b, const Scalar& alpha,
             const Scalar& beta, const Tensor* out) {
  Call call(op, out, {&c, &a, &b});
  const DType dtype = CommonDType(op).add("a", a).add("b", b).add("c", c).result();
  const Factor alpha_factor = make_factor("alpha", alpha, dtype);
  const Factor beta_factor = make_factor("beta", beta, dtype);
  const Dims shape = product_shape(op, a, b);
  broadcast_to(c, shape, "addmm", "c");
  const Tensor& target = call.output(shape, sum_dtype(dtype, out));
  if (call.has_work()) {
    const Tensor* addend = beta_factor.is_zero != 0 ? nullptr : &call.input(c, dtype, InPlace::yes);
    run_with_vectors(
        {target, call.input(a, dtype), call.input(b, dtype), addend, alpha_factor, beta_factor});
  }
  return call.finish();
}

Tensor linear(Op op, const Tensor& x, const Tensor& w, const Tensor* bias, const Tensor* out) {
  Call call(op, out, {&x, &w, bias});
  CommonDType common(op);
  common.add("x", x).add("w", w);
  if (bias != nullptr) common.add("bias", *bias);
  const DType dtype = common.result();
  const Tensor& target = call.output(linear_shape(x, w.shape, bias), sum_dtype(dtype, out));
  if (call.has_work()) {
    if (bias != nullptr) bias = &call.input(*bias, dtype, InPlace::yes);
    run_with_vectors({target, call.input(x, dtype), permute(call.input(w, dtype), {1, 0}), bias,
                      one, bias != nullptr ? one : zero});
  }
  return call.finish();
}

Tensor quantized_linear(Op op, const Tensor& x, const Tensor& w, std::string_view format,
                        int64_t rows, const Tensor* bias, const Tensor* out) {
  Call call(Op::linear, out, {&x, &w, bias});
  CommonDType common(op);
  common.add("x", x);
  if (bias != nullptr) common.add("bias", *bias);
  const DType dtype = common.result();
  const Dims weights = unpacked_shape(op, w, format, rows);
  const Tensor& target = call.output(linear_shape(x, weights, bias), sum_dtype(dtype, out));
  if (!call.has_work()) return call.finish();
  if (bias != nullptr) bias = &call.input(*bias, dtype, InPlace::yes);
  const Tensor* factor = &call.input(x, dtype);
  if (weights[1] == 0) {
    bias != nullptr ? copy_into(*bias, target) : fill(target, Scalar::of_real(0));
    return call.finish();
  }
  if (!is_packed(*factor, x.rank() - 1, pack_width(dtype)))
    factor = &call.hold(clone(*factor, dtype));
  run_with_vectors({target, *factor, call.input(w, DType::uint8), bias, one,
                    bias != nullptr ? one : zero, nullptr, format_named(op, format).packing});
  return call.finish();
}

}  // namespace tinsmith
