#include "dispatch/dtype_rules.h"

#include "core/errors.h"

namespace tinsmith {
namespace {

[[noreturn]] void refuse_float64(Op op, const char* argument) {
  fail(ErrorKind::type, op, ": ", argument, " is float64, which is for storage only; cast it with ",
       argument, ".astype(ts.float32)");
}

}  // namespace

void CommonDType::adapt(const char* argument, DType dtype) {
  if (adapting_.argument == nullptr || dtype > adapting_.dtype) adapting_ = {argument, dtype};
}

CommonDType& CommonDType::add(const char* argument, const Tensor& tensor) {
  if (tensor.source == Source::literal) {
    adapt(argument,
          tensor.dtype == DType::uint64 ? tensor.dtype : default_dtype(kind_of(tensor.dtype)));
    return *this;
  }
  if (tensor.dtype == DType::float64 && traits(op_).domain != Domain::storage) {
    refuse_float64(op_, argument);
  }
  Holder& holder = by_kind_[static_cast<size_t>(kind_of(tensor.dtype))];
  if (holder.argument != nullptr && holder.dtype != tensor.dtype) {
    fail(ErrorKind::type, op_, ": ", holder.argument, " is ", holder.dtype, " but ", argument,
         " is ", tensor.dtype, "; cast one to the other's dtype with .astype()");
  }
  holder = {argument, tensor.dtype};
  return *this;
}

CommonDType& CommonDType::add(const char* argument, const Value& value) {
  if (value.tensor != nullptr) return add(argument, *value.tensor);
  adapt(argument, value.scalar.own_dtype());
  return *this;
}

DType CommonDType::result() const {
  Holder chosen = adapting_;
  bool all_adapt = true;
  for (const Holder& holder : by_kind_) {
    if (holder.argument == nullptr) continue;
    all_adapt = false;
    if (kind_of(holder.dtype) >= kind_of(chosen.dtype)) chosen = holder;
  }
  const Kind kind = kind_of(chosen.dtype);
  const auto refuse = [&](const char* wanted) {
    fail(ErrorKind::type, op_, ": ", chosen.argument, " is ", chosen.dtype, ", but must be ",
         wanted);
  };
  const Domain domain = traits(op_).domain;
  if (domain == Domain::booleans && kind != Kind::boolean) refuse("bool");
  if (domain == Domain::numbers && kind == Kind::boolean) refuse("an integer or a float");
  if (domain == Domain::floats && kind != Kind::floating && !all_adapt) {
    refuse("float16, bfloat16 or float32");
  }
  return traits(op_).works_in_floats() && kind != Kind::floating ? DType::float32 : chosen.dtype;
}

DType companion_dtype(Op op, const char* argument, const Tensor& tensor, DType dtype) {
  if (tensor.source == Source::literal || !is_float(tensor.dtype)) return DType::float32;
  if (tensor.dtype == DType::float64) refuse_float64(op, argument);
  if (tensor.dtype != dtype && tensor.dtype != DType::float32) {
    fail(ErrorKind::type, op, ": ", argument, " is ", tensor.dtype, ", but must be ", dtype,
         dtype == DType::float32 ? "" : " or float32");
  }
  return tensor.dtype;
}

void check_fits(std::string_view op, const Scalar& scalar, DType dtype) {
  if (!scalar.fits(dtype))
    fail(ErrorKind::overflow, op, ": ", scalar, " is out of range for ", dtype);
}

}  // namespace tinsmith
