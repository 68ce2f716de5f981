// t[...] with integers, slices, None and an ellipsis. Arrays of indices go to the Python package.
#include "bindings/convert.h"
#include "core/errors.h"
#include "core/tensor/views.h"

namespace tinsmith::bindings {
namespace {

Tensor slice_by(Tensor tensor, int axis, PyObject* item) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(item, &start, &stop, &step) != 0) throw nb::python_error();
  const Py_ssize_t count = PySlice_AdjustIndices(tensor.shape[axis], &start, &stop, step);
  return slice(std::move(tensor), axis, start, count, step);
}

Tensor select_by(Tensor tensor, int axis, PyObject* item) {
  const Py_ssize_t index = PyNumber_AsSsize_t(item, nullptr);
  const int64_t size = tensor.shape[axis];
  if (index < -size || index >= size) {
    fail(ErrorKind::index, "index ", nb::str(item).c_str(), " is out of range for an axis of size ",
         size);
  }
  return select(std::move(tensor), axis, index < 0 ? index + size : index);
}

std::optional<Tensor> subscript(const Tensor& tensor, nb::handle key) {
  PyObject* only = key.ptr();
  const std::span<PyObject*> items =
      PyTuple_Check(only)
          ? std::span(PySequence_Fast_ITEMS(only), static_cast<size_t>(PyTuple_GET_SIZE(only)))
          : std::span(&only, 1);
  int64_t used = 0;
  for (PyObject* item : items) {
    if (item == Py_None || item == Py_Ellipsis) continue;
    if (!PyLong_CheckExact(item) && !PySlice_Check(item)) return std::nullopt;
    ++used;
  }
  if (std::ranges::count(items, Py_Ellipsis) > 1)
    fail(ErrorKind::index, "an index can have only one ellipsis");
  if (used > tensor.rank())
    fail(ErrorKind::index, used, " indices are too many for the shape ", tensor.shape);

  Tensor view = tensor;
  int axis = 0;
  for (PyObject* item : items) {
    if (item == Py_Ellipsis) {
      axis += tensor.rank() - static_cast<int>(used);
    } else if (item == Py_None) {
      view = unsqueeze(std::move(view), axis++);
    } else if (PySlice_Check(item)) {
      view = slice_by(std::move(view), axis++, item);
    } else {
      view = select_by(std::move(view), axis, item);
    }
  }
  return view;
}

nb::object get_item(const Tensor& tensor, nb::handle key) {
  std::optional<Tensor> view = subscript(tensor, key);
  return view ? to_python(std::move(*view)) : nb::borrow(Py_NotImplemented);
}

nb::object set_item(const Tensor& tensor, nb::handle key, nb::handle value) {
  const std::optional<Tensor> view = subscript(tensor, key);
  if (!view) return nb::borrow(Py_NotImplemented);
  Operands operands;
  const Value source = operands.value(value);
  if (operands.has_foreign()) return nb::borrow(Py_NotImplemented);
  copy(Op::copy, source, &*view);
  return nb::none();
}

}  // namespace

void bind_subscript(nb::module_& module) {
  module.def("get_item", get_item, nb::arg(), nb::arg().none());
  module.def("set_item", set_item, nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace tinsmith::bindings
