// The ops, as every front calls them. Each checks all that it is given before it queues any work.
// `out` may be null; if not, it is also what is returned.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "core/op.h"
#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"

namespace tinsmith {

// An operand that is a tensor, or else a scalar.
struct Value {
  const Tensor* tensor = nullptr;
  Scalar scalar;
};

// What a front made of one parameter. An option that is a number or a flag is in the scalar.
struct Argument {
  Value value;
  bool is_none = false;
  const Dims* dims = nullptr;
  std::span<const Tensor* const> tensors;
  std::string_view words;

  // As the op's function takes it.
  template <ParameterKind KIND, bool MAY_BE_NONE>
  [[nodiscard]] decltype(auto) as() const {
    using enum ParameterKind;
    if constexpr (MAY_BE_NONE && KIND == real) {
      return is_none ? std::nullopt : std::optional(this->value.scalar.real);
    } else if constexpr (MAY_BE_NONE && KIND == integer) {
      return is_none ? std::nullopt
                     : std::optional(static_cast<int64_t>(this->value.scalar.integer));
    } else if constexpr (MAY_BE_NONE) {
      return is_none ? nullptr : &as<KIND, false>();
    } else if constexpr (KIND == value) {
      return (this->value);
    } else if constexpr (KIND == tensor || KIND == indices || KIND == target) {
      return *this->value.tensor;
    } else if constexpr (KIND == tensors) {
      return this->tensors;
    } else if constexpr (KIND == dims) {
      return *this->dims;
    } else if constexpr (KIND == text) {
      return this->words;
    } else if constexpr (KIND == number) {
      return (this->value.scalar);
    } else if constexpr (KIND == real) {
      return this->value.scalar.real;
    } else if constexpr (KIND == flag || KIND == choice) {
      return this->value.scalar.integer != 0;
    } else {
      return static_cast<int64_t>(this->value.scalar.integer);
    }
  }
};

inline constexpr size_t max_arguments = std::ranges::max(op_table, {}, [](const OpTraits& row) {
                                          return row.parameters.size();
                                        }).parameters.size();
using Arguments = std::array<Argument, max_arguments>;

// Calls the op's function. One with a target gives an empty tensor.
Tensor run_op(Op op, const Arguments& arguments, const Tensor* out);

// The same for an op that has several results.
using Results = std::array<Tensor, max_results>;
using Outs = std::array<const Tensor*, max_results>;
Results run_op(Op op, const Arguments& arguments, const Outs& outs);

template <Op OP, size_t INDEX>
decltype(auto) argument_of(const Arguments& arguments) {
  constexpr OpParameter parameter = traits(OP).parameters[INDEX];
  return arguments[INDEX].as<parameter.kind, parameter.may_be_none>();
}

template <Op OP, typename = std::make_index_sequence<traits(OP).parameters.size()>>
struct FunctionOf;

template <Op OP, size_t... INDEX>
struct FunctionOf<OP, std::index_sequence<INDEX...>> {
  static constexpr bool has_several = result_count(OP) > 1;
  using Result = std::conditional_t<has_several, Results, Tensor>;
  using Out = std::conditional_t<has_several, const Outs&, const Tensor*>;
  using type = std::conditional_t<traits(OP).has_out(),
                                  Result(Op, decltype(argument_of<OP, INDEX>({}))..., Out),
                                  void(Op, decltype(argument_of<OP, INDEX>({}))...)>;

  template <type* FUNCTION>
  static Result call(const Arguments& arguments, Out out) {
    if constexpr (traits(OP).has_out()) {
      return FUNCTION(OP, argument_of<OP, INDEX>(arguments)..., out);
    } else {
      FUNCTION(OP, argument_of<OP, INDEX>(arguments)...);
      return {};
    }
  }
};

// Declares each row's function, so one in ops/ that does not fit its row fails to link.
#define OP(name, function, ...) FunctionOf<Op::name>::type function;
#include "op_table.h"

Tensor full(const Dims& shape, const Scalar& value, DType dtype, Device& device);
// These three return the tensor itself where it is already as asked.
Tensor contiguous(const Tensor& tensor);
Tensor cast(const Tensor& tensor, DType dtype);
Tensor to_device(const Tensor& tensor, Device& device);
// A new contiguous tensor, on the same device.
Tensor clone(const Tensor& tensor, DType dtype);
Tensor reshape(const Tensor& tensor, const Dims& shape);

}  // namespace tinsmith
