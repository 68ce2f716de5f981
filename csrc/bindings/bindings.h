// The parts of the extension module.
#pragma once

#include <nanobind/nanobind.h>

namespace tinsmith::bindings {

namespace nb = nanobind;

void bind_devices(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_host_memory(nb::module_& module);
void bind_library(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_shortcut(nb::module_& module);
void bind_subscript(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_testing(nb::module_& module);

// For the library's hooks.
void* release_gil();
void reacquire_gil(void* state) noexcept;
bool can_interrupt();
void raise_if_interrupted();
// Only it runs Python's signal handlers.
void find_main_thread();
// Makes the process wait, as it exits, for daemon threads that are in long native work.
void prepare_for_exit();

// The buffer protocol of Tensor.
int get_tensor_buffer(PyObject* self, Py_buffer* view, int flags);
void release_tensor_buffer(PyObject* self, Py_buffer* view);

// Sets Python's error from the C++ exception in flight, if it is the library's; else rethrows it.
void translate_error(const std::exception_ptr& exception, void* unused);

}  // namespace tinsmith::bindings
