#include "bindings/convert.h"

#include <nanobind/stl/string_view.h>

#include "core/errors.h"
#include "core/streams/devices.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/transfer.h"

namespace tinsmith::bindings {
namespace {

// Reading a tensor as a number waits for its device, and what that raises must not be lost.
void clear_conversion_error() {
  if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_TypeError) == 0 &&
      PyErr_ExceptionMatches(PyExc_ValueError) == 0)
    throw nb::python_error();
  PyErr_Clear();
}

[[noreturn]] void refuse(const char* op, const char* argument, nb::handle object,
                         const char* wanted) {
  clear_conversion_error();
  fail(ErrorKind::type, op, ": ", argument, " is of type ", Py_TYPE(object.ptr())->tp_name,
       ", but must be ", wanted);
}

Scalar scalar_of_integer(PyObject* object) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return Scalar::of_integer(value);
  const unsigned long long large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return Scalar::of_integer(large);
  PyErr_Clear();
  // No integer dtype holds it, so only its sign and its value as a float matter.
  const double real = PyLong_AsDouble(object);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  const nb::handle exact(object);
  const nb::float_ nearest(real);
  const int excess = int{exact > nearest} - int{exact < nearest};
  return {Kind::integer, overflow * (Scalar::Integer{1} << 100), real, excess};
}

std::optional<Scalar> as_scalar(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyFloat_Check(raw)) return Scalar::of_real(PyFloat_AS_DOUBLE(raw));
  if (PyBool_Check(raw)) return Scalar::of_bool(raw == Py_True);
  if (PyLong_Check(raw)) return scalar_of_integer(raw);
  const std::optional<TypedScalar> typed = read_numpy_scalar(object);
  return typed ? std::optional(Scalar::from_bits(typed->dtype, typed->bits)) : std::nullopt;
}

}  // namespace

PythonSide& python_side() {
  static PythonSide side;
  return side;
}

nb::object to_python(Tensor&& tensor) {
  nb::object object = nb::inst_alloc(python_side().tensor_type);
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

nb::object to_python(const Dims& dims) {
  nb::object tuple = nb::steal(PyTuple_New(dims.rank()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < dims.rank(); ++axis)
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(dims[axis]).release().ptr());
  return tuple;
}

nb::object to_python(const Scalar& scalar) {
  if (scalar.kind == Kind::boolean) return nb::bool_(scalar.integer != 0);
  if (scalar.kind == Kind::floating) return nb::float_(scalar.real);
  return scalar.integer < 0 ? nb::int_(static_cast<int64_t>(scalar.integer))
                            : nb::int_(static_cast<uint64_t>(scalar.integer));
}

nb::object to_python(DType dtype) { return python_side().dtypes[static_cast<size_t>(dtype)]; }

int64_t to_integer(const char* op, const char* argument, nb::handle object) {
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  if (!index.is_valid()) refuse(op, argument, object, "an integer");
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(index.ptr(), &overflow);
  if (overflow != 0) fail(ErrorKind::value, op, ": ", argument, " does not fit in 64 bits");
  return value;
}

double to_real(const char* op, const char* argument, nb::handle object) {
  const double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) refuse(op, argument, object, "a number");
  return value;
}

bool to_flag(nb::handle object) { return static_cast<bool>(nb::bool_(object)); }

Dims to_dims(const char* op, const char* argument, nb::handle object) {
  if (PyLong_Check(object.ptr())) return {to_integer(op, argument, object)};
  const nb::object iterator = nb::steal(PyObject_GetIter(object.ptr()));
  if (!iterator.is_valid()) {
    clear_conversion_error();
    if (PyIndex_Check(object.ptr()) == 0)
      refuse(op, argument, object, "an integer or a sequence of them");
    return {to_integer(op, argument, object)};
  }
  Dims dims;
  for (const nb::handle item : iterator) dims.push_back(to_integer(op, argument, item));
  return dims;
}

Scalar to_scalar(const char* op, const char* argument, nb::handle object) {
  std::optional<Scalar> scalar = as_scalar(object);
  if (!scalar && nb::hasattr(object, "item")) scalar = as_scalar(object.attr("item")());
  if (!scalar) refuse(op, argument, object, "a real number");
  return *scalar;
}

DType to_dtype(nb::handle object) {
  for (size_t code = 0; code < dtype_table.size(); ++code) {
    if (object.is(PyTuple_GET_ITEM(python_side().dtypes.ptr(), code)))
      return static_cast<DType>(code);
  }
  return to_dtype(python_side().as_dtype(object));
}

Device& to_device(nb::handle object) {
  if (object.is_none()) return default_device();
  if (nb::isinstance<Device>(object)) return nb::cast<Device&>(object);
  if (!nb::isinstance<nb::str>(object))
    refuse("device", "it", object, "a name such as 'cpu', or a Device");
  return open_device(nb::cast<std::string_view>(object));
}

const Tensor* Operands::array(nb::handle object) {
  if (const Tensor* tensor = as_tensor(object)) return tensor;
  std::optional<Tensor> wrapped = wrap_plain_array(object);
  return wrapped ? &held_.emplace_front(std::move(*wrapped)) : nullptr;
}

const Tensor& Operands::tensor(nb::handle object) {
  if (const Tensor* tensor = array(object)) return *tensor;
  const std::optional<Scalar> scalar = as_scalar(object);
  foreign_ = foreign_ || !scalar;
  return held_.emplace_front(scalar ? literal_of(*scalar) : Tensor{});
}

const Tensor& Operands::flattened(const Tensor& whole) {
  const Unrecorded on_the_host(whole.source != Source::tensor);
  // Only the op reads it, so to a graph it is all one whether this is a view.
  std::optional<Tensor> view = reshaped(whole, {whole.size()});
  Tensor& flat = held_.emplace_front(view ? std::move(*view)
                                          : reshape(clone(whole, whole.dtype), {whole.size()}));
  flat.source = whole.source;
  return flat;
}

Value Operands::value(nb::handle object) {
  if (const Tensor* tensor = array(object)) return {tensor, {}};
  const std::optional<Scalar> scalar = as_scalar(object);
  foreign_ = foreign_ || !scalar;
  return {nullptr, scalar.value_or(Scalar{})};
}

}  // namespace tinsmith::bindings
