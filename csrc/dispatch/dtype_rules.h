// How the dtypes of an op's operands adapt to one another.
#pragma once

#include "dispatch/ops.h"

namespace tinsmith {

// What two tensors' dtypes give, unless one is uint64 and the other signed.
std::optional<DType> promoted(DType a, DType b);

class CommonDType {
 public:
  explicit CommonDType(Op op) : op_(op) {}

  CommonDType& add(const char* argument, const Tensor& tensor);
  CommonDType& add(const char* argument, const Value& value);
  // The dtype that the op works in, or a TypeError.
  [[nodiscard]] DType result() const;

 private:
  struct Holder {
    const char* argument = nullptr;
    DType dtype = DType::boolean;
  };

  void adapt(const char* argument, DType dtype);

  Op op_;
  std::array<Holder, 3> by_kind_;
  Holder adapting_;  // the highest among scalars and lists
};

// For a weight, table or added mask beside operands of `dtype`: that dtype, or float32.
DType companion_dtype(Op op, const char* argument, const Tensor& tensor, DType dtype);

// A reduction or product of 16-bit floats is not rounded if `out` is float32.
inline DType sum_dtype(DType dtype, const Tensor* out) {
  const bool widened = out != nullptr && out->dtype == DType::float32 && is_16_bit_float(dtype);
  return widened ? DType::float32 : dtype;
}

// Raises OverflowError for an integer that the dtype can't hold.
void check_fits(std::string_view op, const Scalar& scalar, DType dtype);

}  // namespace tinsmith
