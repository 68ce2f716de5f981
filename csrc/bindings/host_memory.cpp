// Sharing memory with the host's arrays, through the buffer protocol.
#include <nanobind/stl/string_view.h>

#include <cstring>
#include <memory>

#include "bindings/convert.h"
#include "core/errors.h"
#include "core/memory/loan.h"
#include "core/streams/devices.h"
#include "core/streams/recorder.h"
#include "core/system.h"
#include "dispatch/transfer.h"

namespace tinsmith::bindings {
namespace {

// In the order of DType. The buffer protocol has no bfloat16.
constexpr std::array<const char*, dtype_table.size()> formats = {
    "?", "b", "h", "i", "l", "B", "H", "I", "L", "e", nullptr, "f", "d"};
static_assert(sizeof(long) == sizeof(int64_t));

struct ExportedLayout {
  explicit ExportedLayout(const BufferRef& buffer) : loan(buffer) {}

  Loan loan;
  std::array<Py_ssize_t, max_rank> shape;
  std::array<Py_ssize_t, max_rank> strides;
};

void release_view(Py_buffer* view) {
  if (Py_IsInitialized() != 0) {
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(view);
  }
  delete view;
}

using View = std::shared_ptr<Py_buffer>;

// Null, with Python's error set, if the object gives no such buffer.
View view_of(nb::handle array, int flags) {
  const View view(new Py_buffer{}, release_view);
  return PyObject_GetBuffer(array.ptr(), view.get(), flags) == 0 ? view : nullptr;
}

// The elements must be aligned and in the machine's byte order.
Tensor tensor_of(const View& view, DType dtype, Source source) {
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < view->ndim; ++axis) {
    shape.push_back(view->shape[axis]);
    strides.push_back(view->strides[axis] / view->itemsize);
  }
  Tensor tensor =
      borrow_tensor(cpu_device(), describe_host_memory(static_cast<std::byte*>(view->buf)), shape,
                    strides, dtype, [view] {});
  tensor.read_only = view->readonly != 0;
  tensor.source = source;
  return tensor;
}

nb::object wrap_host(nb::handle array, nb::handle dtype_object, Source source) {
  const DType dtype = to_dtype(dtype_object);
  const View view = view_of(array, PyBUF_STRIDES);
  if (view == nullptr) throw nb::python_error();
  if (view->itemsize != size_of(dtype))
    fail(ErrorKind::type, "elements of ", view->itemsize, " bytes can't be ", dtype);
  Tensor tensor = tensor_of(view, dtype, source);
  Loan::tie_to_first_owner(*tensor.buffer);
  return to_python(std::move(tensor));
}

void check_layout(const Py_buffer& view, int flags) {
  const auto asks = [&](int flag) { return (flags & flag) == flag; };
  char order = '\0';
  if (asks(PyBUF_ANY_CONTIGUOUS)) order = 'A';
  if (asks(PyBUF_F_CONTIGUOUS)) order = 'F';
  if (asks(PyBUF_C_CONTIGUOUS) || !asks(PyBUF_STRIDES)) order = 'C';
  if (order != '\0' && PyBuffer_IsContiguous(&view, order) == 0) {
    fail(ErrorKind::buffer, "the tensor is not contiguous; pass t.contiguous()");
  }
}

void export_buffer(const Tensor& tensor, Py_buffer& view, int flags) {
  check_readable(*tensor.buffer);
  // NumPy asks this first, and does not say whether its caller allows sharing.
  if (!tensor.device().is_cpu()) {
    fail(ErrorKind::buffer, "only a tensor on cpu is a buffer, and this one is on ",
         tensor.device(), "; pass t.numpy()");
  }
  // Such a reader guesses the dtype, as torch.asarray does.
  if ((flags & PyBUF_FORMAT) == 0) {
    fail(ErrorKind::buffer,
         "this reader would take the tensor for plain bytes; if that is meant, pass memoryview(t)");
  }
  const char* format = formats.at(static_cast<size_t>(tensor.dtype));
  if (format == nullptr)
    fail(ErrorKind::buffer, "the buffer protocol has no bfloat16; use t.view(ts.uint16)");
  if (tensor.read_only && (flags & PyBUF_WRITABLE) != 0)
    fail(ErrorKind::buffer, "the tensor is read-only");

  auto layout = std::make_unique<ExportedLayout>(tensor.buffer);
  std::ranges::copy(tensor.shape, layout->shape.begin());
  std::ranges::transform(tensor.strides, layout->strides.begin(),
                         [&](int64_t stride) { return stride * tensor.itemsize(); });
  view.buf = tensor.size() > 0 ? static_cast<void*>(tensor.host_data()) : layout.get();
  view.len = tensor.bytes();
  view.itemsize = tensor.itemsize();
  view.readonly = tensor.read_only ? 1 : 0;
  view.ndim = tensor.rank();
  view.format = const_cast<char*>(format);
  view.shape = layout->shape.data();
  view.strides = layout->strides.data();
  check_layout(view, flags);
  if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES) view.strides = nullptr;
  if ((flags & PyBUF_ND) != PyBUF_ND) {
    view.shape = nullptr;
    view.ndim = 1;
  }
  view.internal = layout.release();
}

// NumPy's format is one letter only for aligned elements in the machine's byte order.
std::optional<DType> plain_dtype(const View& view) {
  if (view == nullptr) PyErr_Clear();
  for (size_t code = 0; view != nullptr && code < formats.size(); ++code) {
    if (formats[code] != nullptr && std::string_view(formats[code]) == view->format)
      return static_cast<DType>(code);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Tensor> wrap_plain_array(nb::handle object) {
  if (!object.type().is(python_side().array_type)) return std::nullopt;
  const View view = view_of(object, PyBUF_RECORDS_RO);
  const std::optional<DType> dtype = plain_dtype(view);
  return dtype ? std::optional(tensor_of(view, *dtype, Source::host_array)) : std::nullopt;
}

std::optional<TypedScalar> read_numpy_scalar(nb::handle object) {
  if (!nb::isinstance(object, python_side().scalar_type)) return std::nullopt;
  const View view = view_of(object, PyBUF_RECORDS_RO);
  const std::optional<DType> dtype = plain_dtype(view);
  // Scalars of other types give their bytes as an array.
  if (!dtype || view->ndim != 0) return std::nullopt;
  TypedScalar scalar = {*dtype, 0};
  std::memcpy(&scalar.bits, view->buf, static_cast<size_t>(size_of(*dtype)));
  return scalar;
}

int get_tensor_buffer(PyObject* self, Py_buffer* view, int flags) {
  *view = {};
  try {
    export_buffer(*nb::inst_ptr<Tensor>(self), *view, flags);
  } catch (const Error&) {
    translate_error(std::current_exception(), nullptr);
    return -1;
  } catch (nb::python_error& error) {
    error.restore();
    return -1;
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
    return -1;
  }
  view->obj = Py_NewRef(self);
  return 0;
}

void release_tensor_buffer(PyObject*, Py_buffer* view) {
  delete static_cast<ExportedLayout*>(view->internal);
}

void bind_host_memory(nb::module_& module) {
  module.def("wrap_host", [](nb::handle array, nb::handle dtype) {
    return wrap_host(array, dtype, Source::tensor);
  });
  module.def("wrap_operand", [](nb::handle array, nb::handle dtype, bool is_literal) {
    return wrap_host(array, dtype, is_literal ? Source::literal : Source::host_array);
  });
  module.def("check_no_repeats", [](std::string_view what, nb::handle sizes, nb::handle steps) {
    const Dims shape = to_dims("array", "shape", sizes);
    const Dims strides = to_dims("array", "strides", steps);
    checked_extent(shape, strides, 1);
    if (!has_distinct_elements(shape, strides)) refuse_repeats(what, shape, strides);
  });
  module.def("as_operand", [](Tensor tensor) {
    if (tensor.device().is_cpu()) tensor.source = Source::host_array;
    return to_python(std::move(tensor));
  });
  module.def("host_view", [](const Tensor& tensor) { return to_python(host_view(tensor)); });
  module.def("share_with", [](const Tensor& tensor, Device& device) {
    return to_python(share_with(tensor, device));
  });
}

}  // namespace tinsmith::bindings
