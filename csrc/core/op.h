// The table of ops: their names, their dtype rules, and their functions in the shaders.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace tinsmith {

// The dtypes that an op's value operands may have, once they have adapted to one another.
enum class Domain : uint8_t {
  storage,     // all, float64 too
  arithmetic,  // all but float64
  numbers,     // integers and floats
  to_float,    // all but float64; without a float operand, the op works in float32
  floats,
  booleans,
};

// clang-format off
#define TINSMITH_OPS(X)                               \
  X(copy,            storage,    "Identity")          \
  X(copy_nd,         storage,    "")                  \
  X(concat,          storage,    "")                  \
  X(where,           storage,    "Where")             \
  X(take,            storage,    "")                  \
  X(put,             storage,    "")                  \
  X(take_along_axis, storage,    "")                  \
  X(put_along_axis,  storage,    "")                  \
  X(negative,        numbers,    "Negative")          \
  X(abs,             arithmetic, "Abs")               \
  X(relu,            numbers,    "Relu")              \
  X(exp,             to_float,   "Exp")               \
  X(log,             to_float,   "Log")               \
  X(sqrt,            to_float,   "Sqrt")              \
  X(rsqrt,           to_float,   "Rsqrt")             \
  X(sin,             to_float,   "Sin")               \
  X(cos,             to_float,   "Cos")               \
  X(tanh,            to_float,   "Tanh")              \
  X(sigmoid,         to_float,   "Sigmoid")           \
  X(silu,            floats,     "Silu")              \
  X(gelu,            floats,     "Gelu")              \
  X(gelu_tanh,       floats,     "GeluTanh")          \
  X(logical_not,     booleans,   "LogicalNot")        \
  X(add,             arithmetic, "Add")               \
  X(subtract,        numbers,    "Subtract")          \
  X(multiply,        arithmetic, "Multiply")          \
  X(divide,          to_float,   "Divide")            \
  X(swiglu,          floats,     "Swiglu")            \
  X(maximum,         arithmetic, "Maximum")           \
  X(minimum,         arithmetic, "Minimum")           \
  X(equal,           arithmetic, "Equal")             \
  X(not_equal,       arithmetic, "NotEqual")          \
  X(less,            arithmetic, "Less")              \
  X(less_equal,      arithmetic, "LessEqual")         \
  X(greater,         arithmetic, "")                  \
  X(greater_equal,   arithmetic, "")                  \
  X(logical_and,     booleans,   "")                  \
  X(logical_or,      booleans,   "")                  \
  X(logical_xor,     booleans,   "")                  \
  X(clip,            arithmetic, "Clip")              \
  X(sum,             arithmetic, "Sum")               \
  X(prod,            arithmetic, "Prod")              \
  X(mean,            arithmetic, "Mean")              \
  X(min,             arithmetic, "Min")               \
  X(max,             arithmetic, "Max")               \
  X(argmin,          arithmetic, "ArgMin")            \
  X(argmax,          arithmetic, "ArgMax")            \
  X(softmax,         floats,     "Softmax")           \
  X(log_softmax,     floats,     "LogSoftmax")        \
  X(rms_norm,        floats,     "RmsNorm")           \
  X(layer_norm,      floats,     "LayerNorm")         \
  X(rope,            floats,     "")                  \
  X(matmul,          arithmetic, "")                  \
  X(addmm,           numbers,    "")                  \
  X(attention,       floats,     "")                  \
  X(transpose,       storage,    "")                  \
  X(check_indices,   storage,    "")
// clang-format on

enum class Op : uint8_t {
#define TINSMITH_OP_ENUMERATOR(name, domain, functor) name,
  TINSMITH_OPS(TINSMITH_OP_ENUMERATOR)
#undef TINSMITH_OP_ENUMERATOR
};

struct OpTraits {
  const char* name;
  Domain domain;
  const char* functor;
};

inline constexpr std::array op_table = {
#define TINSMITH_OP_ROW(name, domain, functor) OpTraits{#name, Domain::domain, functor},
    TINSMITH_OPS(TINSMITH_OP_ROW)
#undef TINSMITH_OP_ROW
};

constexpr const OpTraits& traits(Op op) { return op_table[static_cast<size_t>(op)]; }

// What an op calls the indices that it takes.
constexpr const char* index_argument(Op op) {
  if (op == Op::rope) return "positions";
  return op == Op::attention ? "kv_length" : "indices";
}

inline void append(std::string& message, Op op) {
  message += traits(op == Op::gelu_tanh ? Op::gelu : op).name;
}

}  // namespace tinsmith
