// The ops, under their public names and signatures. See `Operands` for what they take.
#include <vector>

#include "bindings/convert.h"
#include "core/errors.h"

namespace tinsmith::bindings {
namespace {

using namespace nb::literals;
using nb::handle;

auto required(const char* name) { return nb::arg(name).none(); }
auto none_by_default(const char* name) { return nb::arg(name) = nb::none(); }

template <typename Value>
auto by_default(const char* name, Value value) {
  return nb::arg(name).none() = value;
}

// Which of two words a string argument is.
bool is_second(const char* op, const char* argument, handle word, const char* first,
               const char* second) {
  if (PyUnicode_Check(word.ptr())) {
    if (PyUnicode_CompareWithASCIIString(word.ptr(), first) == 0) return false;
    if (PyUnicode_CompareWithASCIIString(word.ptr(), second) == 0) return true;
  }
  fail(ErrorKind::value, op, ": ", argument, " is ", nb::repr(word).c_str(), ", but must be '",
       first, "' or '", second, "'");
}

int64_t axis_or_first(const char* op, handle axis) {
  return axis.is_none() ? 0 : to_integer(op, "axis", axis);
}

nb::object call_unary(Op op, handle x, handle out) {
  Operands operands;
  const Value value = operands.value(x);
  return operands.run(out, [&](const Tensor* target) { return unary(op, value, target); });
}

void bind_elementwise(nb::module_& module) {
  for (const Op op : {Op::negative, Op::abs, Op::relu, Op::exp, Op::log, Op::sqrt, Op::rsqrt,
                      Op::sin, Op::cos, Op::tanh, Op::sigmoid, Op::silu, Op::logical_not}) {
    module.def(
        traits(op).name, [op](handle x, handle out) { return call_unary(op, x, out); },
        required("x"), nb::kw_only(), none_by_default("out"));
  }
  module.def(
      "gelu",
      [](handle x, handle approximate, handle out) {
        return call_unary(is_second("gelu", "approximate", approximate, "none", "tanh")
                              ? Op::gelu_tanh
                              : Op::gelu,
                          x, out);
      },
      required("x"), nb::kw_only(), by_default("approximate", "none"), none_by_default("out"));

  for (const Op op : {Op::add, Op::subtract, Op::multiply, Op::divide, Op::swiglu, Op::maximum,
                      Op::minimum, Op::equal, Op::not_equal, Op::less, Op::less_equal, Op::greater,
                      Op::greater_equal, Op::logical_and, Op::logical_or, Op::logical_xor}) {
    module.def(
        traits(op).name,
        [op](handle x, handle y, handle out) {
          Operands operands;
          const std::array values = {operands.value(x), operands.value(y)};
          return operands.run(
              out, [&](const Tensor* target) { return binary(op, values[0], values[1], target); });
        },
        required(op == Op::swiglu ? "gate" : "x"), required(op == Op::swiglu ? "up" : "y"),
        nb::kw_only(), none_by_default("out"));
  }

  module.def(
      "where",
      [](handle cond, handle x, handle y, handle out) {
        Operands operands;
        const std::array values = {operands.value(cond), operands.value(x), operands.value(y)};
        return operands.run(out, [&](const Tensor* target) {
          return where(values[0], values[1], values[2], target);
        });
      },
      required("cond"), required("x"), required("y"), nb::kw_only(), none_by_default("out"));

  module.def(
      "clip",
      [](handle x, handle min, handle max, handle out) {
        Operands operands;
        const Value value = operands.value(x);
        const Value low = min.is_none() ? Value{} : operands.value(min);
        const Value high = max.is_none() ? Value{} : operands.value(max);
        return operands.run(out, [&](const Tensor* target) {
          return clip(value, min.is_none() ? nullptr : &low, max.is_none() ? nullptr : &high,
                      target);
        });
      },
      required("x"), none_by_default("min"), none_by_default("max"), nb::kw_only(),
      none_by_default("out"));
}

void bind_copies(nb::module_& module) {
  module.def(
      "copy",
      [](handle src, handle out) {
        Operands operands;
        const Value value = operands.value(src);
        return operands.run(out, [&](const Tensor* target) { return copy(value, target); });
      },
      required("src"), nb::kw_only(), none_by_default("out"));

  module.def(
      "copy_nd",
      [](handle src, handle dst, handle shape, handle src_strides, handle dst_strides,
         handle src_offset, handle dst_offset) {
        constexpr const char* op = "copy_nd";
        if (dst.is_none()) return nb::borrow(Py_NotImplemented);
        Operands operands;
        const Tensor& source = operands.tensor(src);
        return operands.run(dst, [&](const Tensor* target) {
          copy_nd(source, *target, to_dims(op, "shape", shape),
                  to_dims(op, "src_strides", src_strides), to_dims(op, "dst_strides", dst_strides),
                  to_integer(op, "src_offset", src_offset),
                  to_integer(op, "dst_offset", dst_offset));
        });
      },
      required("src"), required("dst"), required("shape"), nb::kw_only(), required("src_strides"),
      required("dst_strides"), by_default("src_offset", 0), by_default("dst_offset", 0));

  module.def(
      "concat",
      [](handle tensors, handle axis, handle out) {
        if (!PyList_Check(tensors.ptr()) && !PyTuple_Check(tensors.ptr()))
          return nb::borrow(Py_NotImplemented);
        // Another thread could change a list while the op runs.
        const nb::tuple held(tensors);
        Operands operands;
        std::vector<const Tensor*> sources;
        for (const handle tensor : held) sources.push_back(&operands.along(tensor, axis));
        return operands.run(out, [&](const Tensor* target) {
          return concat(sources, axis_or_first("concat", axis), target);
        });
      },
      required("tensors"), by_default("axis", 0), nb::kw_only(), none_by_default("out"));
}

template <typename Axis>
void bind_take_and_put(nb::module_& module, const char* take_name, decltype(&take) taker,
                       const char* put_name, decltype(&put) putter, const Axis& axis_argument) {
  module.def(
      take_name,
      [=](handle x, handle indices, handle axis, handle out) {
        Operands operands;
        const std::array tensors = {&operands.along(x, axis), &operands.tensor(indices)};
        return operands.run(out, [&](const Tensor* target) {
          return taker(*tensors[0], *tensors[1], axis_or_first(take_name, axis), target);
        });
      },
      required("x"), required("indices"), axis_argument, nb::kw_only(), none_by_default("out"));

  module.def(
      put_name,
      [=](handle dst, handle indices, handle src, handle axis) {
        if (dst.is_none()) return nb::borrow(Py_NotImplemented);
        Operands operands;
        const std::array tensors = {&operands.tensor(indices), &operands.tensor(src)};
        return operands.run(dst, [&](const Tensor* target) {
          putter(*target, *tensors[0], *tensors[1], to_integer(put_name, "axis", axis));
        });
      },
      required("dst"), required("indices"), required("src"), axis_argument);
}

void bind_reductions(nb::module_& module) {
  for (const Op op : {Op::sum, Op::prod, Op::mean, Op::min, Op::max, Op::argmin, Op::argmax}) {
    module.def(
        traits(op).name,
        [op](handle x, handle axis, handle keepdims, handle out) {
          Operands operands;
          const Tensor& tensor = operands.tensor(x);
          return operands.run(out, [&](const Tensor* target) {
            return reduce(op, tensor, to_optional_dims(traits(op).name, "axis", axis),
                          to_flag(keepdims), target);
          });
        },
        required("x"), none_by_default("axis"), nb::kw_only(), by_default("keepdims", false),
        none_by_default("out"));
  }
}

nb::object call_norm(Op op, handle x, handle weight, handle bias, handle eps, handle out) {
  Operands operands;
  const std::array tensors = {&operands.tensor(x), operands.optional(weight),
                              operands.optional(bias)};
  return operands.run(out, [&](const Tensor* target) {
    return norm(op, *tensors[0], tensors[1], tensors[2], to_real(traits(op).name, "eps", eps),
                target);
  });
}

void bind_normalizations(nb::module_& module) {
  for (const Op op : {Op::softmax, Op::log_softmax}) {
    module.def(
        traits(op).name,
        [op](handle x, handle axis, handle out) {
          Operands operands;
          const Tensor& tensor = operands.tensor(x);
          return operands.run(out, [&](const Tensor* target) {
            return softmax(op, tensor, to_integer(traits(op).name, "axis", axis), target);
          });
        },
        required("x"), by_default("axis", -1), nb::kw_only(), none_by_default("out"));
  }
  module.def(
      "rms_norm",
      [](handle x, handle weight, handle eps, handle out) {
        return call_norm(Op::rms_norm, x, weight, nb::none(), eps, out);
      },
      required("x"), none_by_default("weight"), nb::kw_only(), by_default("eps", 1e-5),
      none_by_default("out"));
  module.def(
      "layer_norm",
      [](handle x, handle weight, handle bias, handle eps, handle out) {
        return call_norm(Op::layer_norm, x, weight, bias, eps, out);
      },
      required("x"), none_by_default("weight"), none_by_default("bias"), nb::kw_only(),
      by_default("eps", 1e-5), none_by_default("out"));
}

void bind_products(nb::module_& module) {
  module.def(
      "matmul",
      [](handle a, handle b, handle out) {
        Operands operands;
        const std::array tensors = {&operands.tensor(a), &operands.tensor(b)};
        return operands.run(
            out, [&](const Tensor* target) { return matmul(*tensors[0], *tensors[1], target); });
      },
      required("a"), required("b"), nb::kw_only(), none_by_default("out"));

  module.def(
      "addmm",
      [](handle c, handle a, handle b, handle alpha, handle beta, handle out) {
        Operands operands;
        const std::array tensors = {&operands.tensor(c), &operands.tensor(a), &operands.tensor(b)};
        return operands.run(out, [&](const Tensor* target) {
          return addmm(*tensors[0], *tensors[1], *tensors[2], to_scalar("addmm", "alpha", alpha),
                       to_scalar("addmm", "beta", beta), target);
        });
      },
      required("c"), required("a"), required("b"), nb::kw_only(), by_default("alpha", 1.0),
      by_default("beta", 1.0), none_by_default("out"));
}

void bind_attention(nb::module_& module) {
  module.def(
      "rope",
      [](handle x, handle cos, handle sin, handle interleaved, handle layout, handle positions,
         handle out) {
        Operands operands;
        const std::array tensors = {&operands.tensor(x), &operands.tensor(cos),
                                    &operands.tensor(sin)};
        const RopeOptions options = {to_flag(interleaved),
                                     is_second("rope", "layout", layout, "bhtd", "bthd"),
                                     operands.optional(positions)};
        return operands.run(out, [&](const Tensor* target) {
          return rope(*tensors[0], *tensors[1], *tensors[2], options, target);
        });
      },
      required("x"), required("cos"), required("sin"), nb::kw_only(),
      by_default("interleaved", false), by_default("layout", "bhtd"), none_by_default("positions"),
      none_by_default("out"));

  module.def(
      "attention",
      [](handle q, handle k, handle v, handle mask, handle causal, handle scale, handle kv_length,
         handle out) {
        Operands operands;
        const std::array tensors = {&operands.tensor(q), &operands.tensor(k), &operands.tensor(v)};
        AttentionOptions options = {operands.optional(mask), to_flag(causal), std::nullopt,
                                    operands.optional(kv_length)};
        if (!scale.is_none()) options.scale = to_real("attention", "scale", scale);
        return operands.run(out, [&](const Tensor* target) {
          return attention(*tensors[0], *tensors[1], *tensors[2], options, target);
        });
      },
      required("q"), required("k"), required("v"), nb::kw_only(), none_by_default("mask"),
      by_default("causal", false), none_by_default("scale"), none_by_default("kv_length"),
      none_by_default("out"));
}

}  // namespace

void bind_ops(nb::module_& module) {
  nb::module_ ops = module.def_submodule("ops");
  bind_elementwise(ops);
  bind_copies(ops);
  bind_take_and_put(ops, "take", take, "put", put, by_default("axis", 0));
  bind_take_and_put(ops, "take_along_axis", take_along_axis, "put_along_axis", put_along_axis,
                    required("axis"));
  bind_reductions(ops);
  bind_normalizations(ops);
  bind_products(ops);
  bind_attention(ops);
}

}  // namespace tinsmith::bindings
