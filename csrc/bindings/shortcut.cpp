// Shortcut(native, python, explain) calls `native`, and `python` if that returns NotImplemented.
// So an op is a documented, typed Python function, and yet a call on tensors runs no Python.
// If a call is refused, `explain(shortcut, args, kwargs)` may give the error a better message.
#include <cstddef>

#include "bindings/bindings.h"

namespace tinsmith::bindings {
namespace {

struct Shortcut {
  PyObject base;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* native;
  PyObject* python;
  PyObject* explain;
};

Shortcut& shortcut(PyObject* self) { return *reinterpret_cast<Shortcut*>(self); }

[[gnu::cold]] void explain_refusal(PyObject* self, PyObject* const* arguments, size_t count,
                                   PyObject* keywords) {
  PyObject* kind = PyErr_Occurred();
  if (kind != PyExc_TypeError && kind != PyExc_ValueError) return;
  nb::python_error refusal;
  try {
    nb::list placed;
    nb::dict named;
    for (Py_ssize_t i = 0; i < PyVectorcall_NARGS(count); ++i)
      placed.append(nb::handle(*arguments++));
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i)
      named[nb::handle(PyTuple_GET_ITEM(keywords, i))] = nb::handle(*arguments++);
    const nb::object message = nb::handle(shortcut(self).explain)(nb::handle(self), placed, named);
    if (message.is_none()) return refusal.restore();
    PyErr_SetObject(kind, message.ptr());
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception&) {
    refusal.restore();
  }
}

// An op's own function is called directly, since a small call can feel the detour.
PyObject* call_native(PyObject* native, PyObject* const* arguments, size_t count,
                      PyObject* keywords) {
  if (!PyCFunction_CheckExact(native) ||
      PyCFunction_GET_FLAGS(native) != (METH_FASTCALL | METH_KEYWORDS))
    return PyObject_Vectorcall(native, arguments, count, keywords);
  using Function = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*);
  const auto function =
      reinterpret_cast<Function>(reinterpret_cast<void (*)()>(PyCFunction_GET_FUNCTION(native)));
  return function(PyCFunction_GET_SELF(native), arguments, PyVectorcall_NARGS(count), keywords);
}

PyObject* call(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  PyObject* result = call_native(shortcut(self).native, arguments, count, keywords);
  if (result == Py_NotImplemented) {
    Py_DECREF(result);
    result = PyObject_Vectorcall(shortcut(self).python, arguments, count, keywords);
  }
  if (result == nullptr) explain_refusal(self, arguments, count, keywords);
  return result;
}

PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject*) {
  PyObject* native = nullptr;
  PyObject* python = nullptr;
  PyObject* explain = nullptr;
  if (PyArg_ParseTuple(arguments, "OOO", &native, &python, &explain) == 0) return nullptr;
  PyObject* self = type->tp_alloc(type, 0);
  if (self == nullptr) return nullptr;
  shortcut(self) = {*self, call, nullptr, Py_NewRef(native), Py_NewRef(python), Py_NewRef(explain)};
  return self;
}

void destroy(PyObject* self) {
  Py_XDECREF(shortcut(self).attributes);
  Py_DECREF(shortcut(self).native);
  Py_DECREF(shortcut(self).python);
  Py_DECREF(shortcut(self).explain);
  Py_TYPE(self)->tp_free(self);
}

// In a class, it is a method.
PyObject* bind(PyObject* self, PyObject* instance, PyObject*) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                    : PyMethod_New(self, instance);
}

PyObject* represent(PyObject* self) { return PyObject_Repr(shortcut(self).python); }

// Pickled by name, like a function.
PyObject* reduce(PyObject* self, PyObject*) { return PyObject_GetAttrString(self, "__qualname__"); }

}  // namespace

void bind_shortcut(nb::module_& module) {
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr}, {}};
  static PyTypeObject type = {PyVarObject_HEAD_INIT(nullptr, 0)};
  type.tp_name = "tinsmith._core.Shortcut";
  type.tp_basicsize = sizeof(Shortcut);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
  type.tp_vectorcall_offset = offsetof(Shortcut, call);
  type.tp_dictoffset = offsetof(Shortcut, attributes);
  type.tp_new = create;
  type.tp_dealloc = destroy;
  type.tp_call = PyVectorcall_Call;
  type.tp_descr_get = bind;
  type.tp_repr = represent;
  type.tp_methods = methods;
  type.tp_getset = properties;
  if (PyType_Ready(&type) != 0) throw nb::python_error();
  module.attr("Shortcut") = nb::handle(reinterpret_cast<PyObject*>(&type));
}

}  // namespace tinsmith::bindings
