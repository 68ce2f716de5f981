#include "dispatch/dtype_rules.h"

#include "core/errors.h"

namespace tinsmith {
namespace {

[[noreturn]] void refuse_float64(Op op, const char* argument) {
  fail(ErrorKind::type, op, ": ", argument, " is float64, which is for storage only; cast it with ",
       argument, ".astype(ts.float32)");
}

using Promoted = std::optional<DType>;
constexpr Promoted i1 = DType::int8, i2 = DType::int16, i4 = DType::int32, i8 = DType::int64;
constexpr Promoted u1 = DType::uint8, u2 = DType::uint16, u4 = DType::uint32, u8 = DType::uint64;
constexpr Promoted f2 = DType::float16, bf = DType::bfloat16, f4 = DType::float32;
constexpr Promoted f8 = DType::float64, b1 = DType::boolean, no = std::nullopt;

// Within a kind, the smallest dtype that holds both. Across kinds, that of the higher.
// clang-format off
constexpr Promoted promotions[][dtype_table.size()] = {
    {b1, i1, i2, i4, i8, u1, u2, u4, u8, f2, bf, f4, f8},
    {i1, i1, i2, i4, i8, i2, i4, i8, no, f2, bf, f4, f8},
    {i2, i2, i2, i4, i8, i2, i4, i8, no, f2, bf, f4, f8},
    {i4, i4, i4, i4, i8, i4, i4, i8, no, f2, bf, f4, f8},
    {i8, i8, i8, i8, i8, i8, i8, i8, no, f2, bf, f4, f8},
    {u1, i2, i2, i4, i8, u1, u2, u4, u8, f2, bf, f4, f8},
    {u2, i4, i4, i4, i8, u2, u2, u4, u8, f2, bf, f4, f8},
    {u4, i8, i8, i8, i8, u4, u4, u4, u8, f2, bf, f4, f8},
    {u8, no, no, no, no, u8, u8, u8, u8, f2, bf, f4, f8},
    {f2, f2, f2, f2, f2, f2, f2, f2, f2, f2, f4, f4, f8},
    {bf, bf, bf, bf, bf, bf, bf, bf, bf, f4, bf, f4, f8},
    {f4, f4, f4, f4, f4, f4, f4, f4, f4, f4, f4, f4, f8},
    {f8, f8, f8, f8, f8, f8, f8, f8, f8, f8, f8, f8, f8},
};
// clang-format on

}  // namespace

std::optional<DType> promoted(DType a, DType b) {
  return promotions[static_cast<size_t>(a)][static_cast<size_t>(b)];
}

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
  if (holder.argument == nullptr || holder.dtype == tensor.dtype) {
    holder = {argument, tensor.dtype};
    return *this;
  }
  const std::optional<DType> both = promoted(holder.dtype, tensor.dtype);
  if (!both) {
    fail(ErrorKind::type, op_, ": ", holder.argument, " is ", holder.dtype, " but ", argument,
         " is ", tensor.dtype, ", and no dtype holds both; cast one with .astype()");
  }
  holder = {argument, *both};
  return *this;
}

CommonDType& CommonDType::add(const char* argument, const Value& value) {
  if (value.tensor != nullptr) return add(argument, *value.tensor);
  adapt(argument, value.scalar.own_dtype());
  return *this;
}

DType CommonDType::result() const {
  const Holder* highest = &adapting_;
  bool all_adapt = true;
  for (const Holder& holder : by_kind_) {
    if (holder.argument == nullptr) continue;
    all_adapt = false;
    if (kind_of(holder.dtype) >= kind_of(highest->dtype)) highest = &holder;
  }
  const Holder& chosen = *highest;
  const Kind kind = kind_of(chosen.dtype);
  const auto refuse = [&](const char* wanted) {
    fail(ErrorKind::type, op_, ": ", chosen.argument, " is ", chosen.dtype, ", but must be ",
         wanted);
  };
  const Domain domain = traits(op_).domain;
  if (domain == Domain::booleans && kind != Kind::boolean) refuse("bool");
  if (domain == Domain::integers && kind != Kind::integer) refuse("an integer");
  if (domain == Domain::bits && kind == Kind::floating) refuse("an integer or bool");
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
