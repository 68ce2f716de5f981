// The ops, as functions whose parameters are those of their rows. A call with a foreign operand, or
// one that does not fit the signature, returns NotImplemented: the Python function then wraps the
// operand, or raises Python's own TypeError.
#include <nanobind/stl/string_view.h>

#include <vector>

#include "bindings/convert.h"
#include "core/errors.h"
#include "ops/quantized_formats.h"

namespace tinsmith::bindings {
namespace {

using nb::handle;

bool is_second_word(const char* op, const OpParameter& choice, handle word) {
  if (PyUnicode_Check(word.ptr())) {
    if (PyUnicode_CompareWithASCIIString(word.ptr(), choice.usual) == 0) return false;
    if (PyUnicode_CompareWithASCIIString(word.ptr(), choice.other) == 0) return true;
  }
  fail(ErrorKind::value, op, ": ", choice.name, " is ", nb::repr(word).c_str(), ", but must be '",
       choice.usual, "' or '", choice.other, "'");
}

// An op's row, with what each call would otherwise work out again. `function` is its Python twin,
// whose defaults are so the only ones.
struct Signature {
  Signature(Op op, handle function, handle results)
      : op(op), row(traits(op)), has_out(row.has_out()), results(nb::borrow(results)) {
    const nb::object by_place = function.attr("__defaults__");
    const nb::object by_name = function.attr("__kwdefaults__");
    size_t taken = 0;
    for (const OpParameter& parameter : row.parameters) {
      const bool is_positional = !parameter.is_named && positional == names.size();
      positional += is_positional ? 1 : 0;
      names.emplace_back(parameter.name);
      nb::object& usual = defaults.emplace_back();
      if (parameter.usual == nullptr) continue;
      usual = is_positional ? nb::object(by_place[taken++]) : nb::object(by_name[parameter.name]);
    }
    if (has_out) names.emplace_back("out");
  }

  Op op;
  const OpTraits& row;
  bool has_out;
  nb::object results;  // the named tuple of an op that has several, or None
  size_t positional = 0;
  std::vector<std::string_view> names;
  std::vector<nb::object> defaults;
};

class PythonCall {
 public:
  explicit PythonCall(const Signature& signature)
      : signature_(signature), parameters_(signature.row.parameters) {}

  bool match(std::span<PyObject* const> positional, PyObject* keywords) {
    if (positional.size() > signature_.positional) return false;
    for (size_t i = 0; i < positional.size(); ++i) given_[i] = positional[i];
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
      PyObject* keyword = PyTuple_GET_ITEM(keywords, i);
      if (!PyUnicode_IS_ASCII(keyword)) return false;
      const auto& names = signature_.names;
      const auto found = std::ranges::find(
          names, std::string_view(static_cast<const char*>(PyUnicode_DATA(keyword)),
                                  static_cast<size_t>(PyUnicode_GET_LENGTH(keyword))));
      const auto place = static_cast<size_t>(found - names.begin());
      if (found == names.end() || given_[place].is_valid()) return false;
      given_[place] = positional.data()[std::ssize(positional) + i];
    }
    for (size_t i = positional.size(); i < parameters_.size(); ++i) {
      if (!given_[i].is_valid()) given_[i] = signature_.defaults[i];
      if (!given_[i].is_valid()) return false;
    }
    return true;
  }

  nb::object run() {
    const handle out = given_[parameters_.size()];
    const bool has_out = out.is_valid() && !out.is_none();
    if (!signature_.results.is_none()) return run_for_several(has_out ? out : handle());
    const Tensor* target = has_out ? operands_.array(out) : nullptr;
    if ((has_out && target == nullptr) || !take_operands()) return nb::borrow(Py_NotImplemented);
    take_options();
    Tensor result = run_op(signature_.op, arguments_, target);
    if (!signature_.has_out) return nb::none();
    return has_out ? nb::borrow(out) : to_python(std::move(result));
  }

 private:
  nb::object run_for_several(handle out) {
    const size_t count = result_count(signature_.op);
    if (out.is_valid() && (!PyTuple_Check(out.ptr()) || nb::len(out) != count))
      fail(ErrorKind::type, signature_.op, ": out must be a tuple of ", count, " tensors");
    Outs outs{};
    for (size_t i = 0; out.is_valid() && i < count; ++i) {
      outs[i] = operands_.array(out[i]);
      if (outs[i] == nullptr) return nb::borrow(Py_NotImplemented);
    }
    if (!take_operands()) return nb::borrow(Py_NotImplemented);
    take_options();
    Results results = run_op(signature_.op, arguments_, outs);
    if (out.is_valid()) return nb::borrow(out);
    nb::list made;
    for (Tensor& result : std::span(results).first(count))
      made.append(to_python(std::move(result)));
    return signature_.results(*made);
  }

  // After the operands, since reading an option may use up an iterator.
  void take_options() {
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (!parameters_[i].is_operand() && !arguments_[i].is_none) take_option(i);
    }
  }

  bool take_operands() {
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const ParameterKind kind = parameters_[i].kind;
      Argument& argument = arguments_[i] = {};
      argument.is_none = parameters_[i].may_be_none && given_[i].is_none();
      if (argument.is_none || !parameters_[i].is_operand()) continue;
      if (kind == ParameterKind::value) {
        argument.value = operands_.value(given_[i]);
      } else if (kind == ParameterKind::target) {
        argument.value.tensor = operands_.array(given_[i]);
        if (argument.value.tensor == nullptr) return false;
      } else if (kind == ParameterKind::tensors) {
        if (!PyList_Check(given_[i].ptr()) && !PyTuple_Check(given_[i].ptr())) return false;
        // Another thread could change a list while the op runs.
        held_ = nb::tuple(given_[i]);
        for (const handle item : held_) listed_.push_back(&operands_.tensor(item));
        argument.tensors = listed_;
      } else {
        argument.value.tensor = &operands_.tensor(given_[i]);
      }
    }
    return !operands_.has_foreign();
  }

  void take_option(size_t index) {
    const OpParameter& parameter = parameters_[index];
    const char* op = signature_.row.name;
    const handle object = given_[index];
    Scalar& scalar = arguments_[index].value.scalar;
    switch (parameter.kind) {
      case ParameterKind::dims:
        arguments_[index].dims = &dims_.emplace_front(to_dims(op, parameter.name, object));
        break;
      case ParameterKind::real: scalar.real = to_real(op, parameter.name, object); break;
      case ParameterKind::number: scalar = to_scalar(op, parameter.name, object); break;
      case ParameterKind::flag: scalar.integer = to_flag(object); break;
      case ParameterKind::choice: scalar.integer = is_second_word(op, parameter, object); break;
      case ParameterKind::text:
        if (!nb::try_cast(object, arguments_[index].words))
          fail(ErrorKind::type, op, ": ", parameter.name, " must be a string");
        break;
      default:
        if (parameter.kind == ParameterKind::axis_or_flat && object.is_none())
          return flatten_first_operand();
        scalar.integer = to_integer(op, parameter.name, object);
    }
  }

  void flatten_first_operand() {
    for (const Tensor*& item : listed_) item = &operands_.flattened(*item);
    if (const Tensor*& first = arguments_[0].value.tensor) first = &operands_.flattened(*first);
  }

  const Signature& signature_;
  std::span<const OpParameter> parameters_;
  std::array<handle, max_arguments + 1> given_;  // and then `out`
  union {                                        // so that only those that the op has are cleared
    Arguments arguments_;
  };
  Operands operands_;
  nb::object held_;
  std::vector<const Tensor*> listed_;
  std::forward_list<Dims> dims_;
};

std::array<const Signature*, op_table.size()> signatures;  // never freed, like the module itself

// `self` is the op's number, as a byte.
PyObject* call_op(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                  PyObject* keywords) {
  try {
    PythonCall call(*signatures[static_cast<uint8_t>(*PyBytes_AS_STRING(self))]);
    if (!call.match({arguments, static_cast<size_t>(count)}, keywords))
      return Py_NewRef(Py_NotImplemented);
    return call.run().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error&) {
    translate_error(std::current_exception(), nullptr);
  } catch (const std::bad_alloc&) {
    translate_error(std::current_exception(), nullptr);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

size_t op_named(std::string_view name) {
  return static_cast<size_t>(std::ranges::find(op_table, name, &OpTraits::name) - op_table.begin());
}

nb::object native_op(handle function, handle results) {
  static std::array<PyMethodDef, op_table.size()> methods;
  const size_t op = op_named(nb::cast<std::string_view>(function.attr("__name__")));
  PyMethodDef& method = methods.at(op);
  method = {op_table[op].name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_op)),
            METH_FASTCALL | METH_KEYWORDS, nullptr};
  const auto number = static_cast<Op>(op);
  signatures[op] = new Signature(number, function, results);
  return nb::steal(PyCFunction_New(&method, nb::bytes(&number, 1).ptr()));
}

// By name, each element-wise op's functor, and whether that takes only floats and gives a bool.
nb::dict functors() {
  nb::dict rows;
  const auto add = [&](const OpTraits& row) {
    rows[row.name] =
        nb::make_tuple(row.functor, row.works_in_floats(), row.has(op_rows::gives_bool));
  };
#define ELEMENTWISE(name, ...) add(traits(Op::name));
#include "op_table.h"
  return rows;
}

// By name, the kind of each of the op's operands, and whether it may be None.
nb::dict operand_kinds(std::string_view name) {
  constexpr std::array operands = {"value", "tensor", "indices", "target", "tensors"};
  nb::dict kinds;
  for (const OpParameter& each : op_table.at(op_named(name)).parameters) {
    if (!each.is_operand()) continue;
    kinds[each.name] =
        nb::make_tuple(operands.at(static_cast<size_t>(each.kind)), each.may_be_none);
  }
  return kinds;
}

}  // namespace

void bind_ops(nb::module_& module) {
  module.def_submodule("ops");
  module.def("native_op", native_op, nb::arg(), nb::arg().none());
  module.def("functors", functors);
  module.def("quantized_block", [](std::string_view name) {
    const QuantizedFormat format = format_named(Op::pack_blocks, name);
    return nb::make_tuple(chunk_span(format.packing), format.given_bytes);
  });
  module.def("operand_kinds", operand_kinds);
}

}  // namespace tinsmith::bindings
