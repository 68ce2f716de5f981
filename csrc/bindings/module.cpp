#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/convert.h"
#include "core/errors.h"
#include "core/hooks.h"

namespace tinsmith::bindings {
namespace {

void warn(const std::string& message) {
  const nb::gil_scoped_acquire gil;  // The caller may be the C API.
  if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", message.c_str()) != 0)
    throw nb::python_error();
}

void print(const std::string& lines) {
  const nb::gil_scoped_acquire gil;
  PySys_FormatStderr("%s", lines.c_str());
}

// These references are never dropped, like the module itself.
void configure(nb::tuple dtypes, nb::callable as_dtype, nb::tuple errors,
               const std::vector<nb::bytes>& package_roots) {
  python_side().array_type = nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  python_side().scalar_type = nb::object(nb::module_::import_("numpy").attr("generic")).release();
  python_side().dtypes = dtypes.release();
  python_side().as_dtype = as_dtype.release();
  python_side().errors = errors.release();
  hooks() = {release_gil, reacquire_gil, warn,          print,
             {},          true,          can_interrupt, raise_if_interrupted};
  for (const nb::bytes& root : package_roots) hooks().package_roots.emplace_back(chars_of(root));
}

nb::list dtype_rows() {
  nb::list rows;
  for (const DTypeTraits& row : dtype_table) rows.append(nb::make_tuple(row.name, row.size));
  return rows;
}

}  // namespace

void translate_error(const std::exception_ptr& exception, void*) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    // If Ctrl-C caused it, KeyboardInterrupt takes its place.
    if (error.kind() == ErrorKind::runtime && PyErr_CheckSignals() != 0) return;
    // It may quote a path or a source that is not UTF-8.
    PyErr_Format(PyTuple_GET_ITEM(python_side().errors.ptr(), static_cast<size_t>(error.kind())),
                 "%s", error.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "the host is out of memory");
  }
}

}  // namespace tinsmith::bindings

// NOLINTNEXTLINE
NB_MODULE(_core, module) {
  using namespace tinsmith::bindings;
  // Tensors may outlive the interpreter, in daemon threads and in other libraries.
  nb::set_leak_warnings(false);
  prepare_for_exit();
  find_main_thread();
  nb::register_exception_translator(translate_error);
  module.attr("__version__") = TINSMITH_VERSION;
  module.def("configure", configure);
  module.def("dtype_rows", dtype_rows);
  bind_devices(module);
  bind_tensor(module);
  bind_subscript(module);
  bind_host_memory(module);
  bind_dlpack(module);
  bind_ops(module);
  bind_graph(module);
  bind_library(module);
  bind_profile(module);
  bind_shortcut(module);
  bind_testing(module);
}
