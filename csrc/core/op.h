// The columns of op_table.h, and its rows as an enum and as data.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace tinsmith {

// The dtypes that an op's value operands may have, once they have adapted to one another.
enum class Domain : uint8_t {
  storage,     // all, float64 too
  arithmetic,  // all but float64
  numbers,     // integers and floats
  to_float,    // all but float64; without a float operand, the op works in float32
  floats,
  integers,
  bits,  // integers and booleans
  booleans,
};

enum class ParameterKind : uint8_t {
  // Operands.
  value,    // a tensor or a scalar
  tensor,   // a scalar becomes one
  indices,  // the same, but it does not adapt to the other operands
  target,   // a tensor that is written to in place of `out`
  tensors,
  // Options.
  integer,
  axis_or_flat,  // Python's None means axis 0 of the first operand, flattened
  dims,
  real,
  number,  // which may be an integer that no double holds
  flag,
  choice,  // of two words; it is true for the second
  text,
};

struct OpParameter {
  ParameterKind kind;
  const char* name;
  const char* usual = nullptr;  // the default, as Python spells it, or a choice's first word
  const char* other = nullptr;  // a choice's second word
  bool may_be_none = false;
  bool is_named = false;  // Python takes it, and all after it, by keyword only

  [[nodiscard]] constexpr bool is_operand() const { return kind <= ParameterKind::tensors; }
};

// The words that rows are written in.
namespace op_rows {

enum Flags : uint16_t {
  plain = 0,
  // Scalars are rounded to a 16-bit dtype first, so that x == 0.1 holds where x was set to 0.1.
  // Without it they keep float32's precision, so that the result is rounded once.
  picks = 1,
  gives_bool = 2,
  // A comparison, and the orders of x and y for which it holds.
  if_less = 4 | picks | gives_bool,
  if_equal = 8 | picks | gives_bool,
  if_greater = 16 | picks | gives_bool,
  swaps = 32,           // the functor takes the two operands the other way round
  own_c_function = 64,  // its signature differs from Python's, and is written by hand
  only_in_c = 128,
  own_python_function = 256,  // users call one that is written by hand
  takes_dtype = 512,          // Python's has `dtype`, to which its operand and its result are cast
  takes_quantized = 2048,     // in Python, its `w`, or else its `x`, may be a QuantizedTensor
  signs_only = 1024,          // of its last operand
};

#define TINSMITH_PARAMETER(kind)                                            \
  constexpr OpParameter kind(const char* name, const char* usual = nullptr, \
                             const char* other = nullptr) {                 \
    return {ParameterKind::kind, name, usual, other};                       \
  }
TINSMITH_PARAMETER(value)
TINSMITH_PARAMETER(tensor)
TINSMITH_PARAMETER(indices)
TINSMITH_PARAMETER(target)
TINSMITH_PARAMETER(tensors)
TINSMITH_PARAMETER(integer)
TINSMITH_PARAMETER(axis_or_flat)
TINSMITH_PARAMETER(dims)
TINSMITH_PARAMETER(real)
TINSMITH_PARAMETER(number)
TINSMITH_PARAMETER(choice)
TINSMITH_PARAMETER(text)
#undef TINSMITH_PARAMETER

constexpr OpParameter flag(const char* name, const char* usual = "False") {
  return {ParameterKind::flag, name, usual};
}
constexpr OpParameter maybe(OpParameter given) {
  return {given.kind, given.name, "None", nullptr, true};
}
constexpr OpParameter named(OpParameter given) {
  given.is_named = true;
  return given;
}

inline constexpr OpParameter x = value("x");
inline constexpr OpParameter y = value("y");
inline constexpr OpParameter axes = maybe(dims("axis"));
inline constexpr OpParameter channels_last = named(flag("channels_last"));
inline constexpr OpParameter keepdims = named(flag("keepdims"));

#define OP(name, function, functor, domain, flags, summary, ...) \
  inline constexpr int name##_flags = flags;                     \
  inline constexpr std::array name##_parameters = {__VA_ARGS__};
#include "op_table.h"

}  // namespace op_rows

enum class Op : uint8_t {
#define OP(name, ...) name,
#define STEP(name) name,
#include "op_table.h"
};

struct OpTraits {
  const char* name;
  const char* functor = nullptr;
  Domain domain = Domain::storage;
  int flags = 0;
  std::span<const OpParameter> parameters;

  [[nodiscard]] constexpr bool has(op_rows::Flags wanted) const {
    return (flags & wanted) == wanted;
  }
  [[nodiscard]] constexpr bool works_in_floats() const {
    return domain == Domain::floats || domain == Domain::to_float;
  }
  // Of its first parameter of this kind, if it has one.
  [[nodiscard]] constexpr std::string_view name_of(ParameterKind kind) const {
    for (const OpParameter& parameter : parameters) {
      if (parameter.kind == kind) return parameter.name;
    }
    return {};
  }
  [[nodiscard]] constexpr bool has_out() const { return name_of(ParameterKind::target).empty(); }
};

inline constexpr std::array op_table = {
#define OP(name, function, functor, domain, ...) \
  OpTraits{#name, #functor, Domain::domain, op_rows::name##_flags, op_rows::name##_parameters},
#define STEP(name) OpTraits{#name},
#include "op_table.h"
};

constexpr const OpTraits& traits(Op op) { return op_table[static_cast<size_t>(op)]; }

inline constexpr size_t max_results = 4;

constexpr size_t result_count(Op op) {
#define RESULTS(name, ...) \
  if (op == Op::name) return std::array{__VA_ARGS__}.size();
#include "op_table.h"
  return traits(op).has_out() ? 1 : 0;
}

constexpr std::string_view index_argument(Op op, int64_t which) {
  for (const OpParameter& parameter : traits(op).parameters) {
    if (parameter.kind == ParameterKind::indices && which-- == 0) return parameter.name;
  }
  return {};
}

inline void append(std::string& message, Op op) { message += traits(op).name; }

}  // namespace tinsmith
