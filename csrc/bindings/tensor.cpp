// The Tensor class, and the functions that make one. The Python package adds more methods.
#include "bindings/convert.h"
#include "core/errors.h"
#include "core/tensor/views.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/launch.h"
#include "dispatch/transfer.h"

namespace tinsmith::bindings {
namespace {

using namespace nb::literals;

constexpr const char* tensor_doc =
    "A strided view of memory on one device.\n\n"
    "Make one with `asarray`, `from_dlpack`, `empty`, `zeros`, `ones`, `full` or `arange`.";

// For methods that take either several integers or one sequence.
Dims dims_of_arguments(const char* op, const char* argument, const nb::args& arguments) {
  return to_dims(op, argument,
                 arguments.size() == 1 ? nb::handle(arguments[0]) : nb::handle(arguments));
}

Tensor reverse_axes(Tensor tensor) {
  for (int axis = 0; axis < tensor.rank() / 2; ++axis)
    tensor = swap_axes(tensor, axis, tensor.rank() - 1 - axis);
  return tensor;
}

Tensor transpose_matrices(const Tensor& tensor) {
  if (tensor.rank() < 2)
    fail(ErrorKind::value, "mT: the shape is ", tensor.shape, ", but needs two axes or more");
  return swap_axes(tensor, tensor.rank() - 2, tensor.rank() - 1);
}

// So every Tensor that Python sees is a whole one.
PyObject* refuse_construction(PyTypeObject*, PyObject*, PyObject*) {
  PyErr_SetString(PyExc_TypeError, "a Tensor is not made directly; use ts.asarray");
  return nullptr;
}

// Keeps the object's identity where nothing had to change.
nb::object changed(nb::handle self, Tensor&& result) {
  return result.buffer.get() == as_tensor(self)->buffer.get() ? nb::borrow(self)
                                                              : to_python(std::move(result));
}

void bind_properties(nb::class_<Tensor>& type) {
  type.def_prop_ro(
          "shape", [](const Tensor& t) { return to_python(t.shape); }, "The size of each axis.")
      .def_prop_ro(
          "strides", [](const Tensor& t) { return to_python(t.strides); },
          "The step along each axis, in elements.")
      .def_prop_ro(
          "dtype", [](const Tensor& t) { return to_python(t.dtype); }, "The type of the elements.")
      .def_prop_ro(
          "device", [](const Tensor& t) { return &t.device(); }, nb::rv_policy::reference,
          "Where the memory is.")
      .def_prop_ro("ndim", &Tensor::rank, "The number of axes.")
      .def_prop_ro("size", &Tensor::size, "The number of elements.")
      .def_prop_ro("itemsize", &Tensor::itemsize, "The bytes in one element.")
      .def_prop_ro("nbytes", &Tensor::bytes, "size * itemsize.")
      .def_ro("readonly", &Tensor::read_only, "Whether writing to it is refused.")
      .def_prop_ro(
          "T", [](const Tensor& t) { return to_python(reverse_axes(t)); },
          "A view with the axes reversed.")
      .def_prop_ro(
          "mT", [](const Tensor& t) { return to_python(transpose_matrices(t)); },
          "A view with the last two axes swapped.")
      .def("is_contiguous", &Tensor::is_contiguous,
           "Whether the elements lie side by side in row-major order.");
}

void bind_views(nb::class_<Tensor>& type) {
  type.def(
          "permute",
          [](const Tensor& t, const nb::args& axes) {
            return to_python(permute(t, dims_of_arguments("permute", "axes", axes)));
          },
          "A view with the axes in this order.")
      .def(
          "reshape",
          [](const Tensor& t, const nb::args& shape) {
            return to_python(reshape(t, dims_of_arguments("reshape", "shape", shape)));
          },
          "The same elements in a new shape, with one size -1 at most. A view if the strides "
          "allow.")
      .def(
          "squeeze",
          [](const Tensor& t, nb::handle axis) {
            if (axis.is_none()) return to_python(squeeze(t, std::nullopt));
            return to_python(squeeze(t, to_dims("squeeze", "axis", axis)));
          },
          "axis"_a = nb::none(), "A view without these axes of size 1, or without all such axes.")
      .def(
          "unsqueeze",
          [](const Tensor& t, nb::handle axis) {
            return to_python(unsqueeze(t, to_integer("unsqueeze", "axis", axis)));
          },
          "axis"_a, "A view with a new axis of size 1.")
      .def(
          "view",
          [](const Tensor& t, nb::handle dtype) {
            return to_python(reinterpret(t, to_dtype(dtype)));
          },
          "dtype"_a,
          "The same bits as another dtype. If its width differs, so does the last axis.");
}

void bind_conversions(nb::class_<Tensor>& type) {
  using Self = nb::pointer_and_handle<Tensor>;
  type.def(
          "item", [](const Tensor& t) { return to_python(read_scalar(t)); },
          "The only element, as a Python number. Waits for the device.")
      .def(
          "to",
          [](Self self, nb::handle device) {
            return changed(self.h, tinsmith::to_device(*self.p, to_device(device)));
          },
          "device"_a, "A copy on another device, or this tensor if it is there already.")
      .def(
          "contiguous", [](Self self) { return changed(self.h, contiguous(*self.p)); },
          "A contiguous copy, or this tensor if it is contiguous already.")
      .def(
          "astype",
          [](Self self, nb::handle dtype, nb::handle copy) {
            return changed(self.h, (to_flag(copy) ? clone : cast)(*self.p, to_dtype(dtype)));
          },
          "dtype"_a, nb::kw_only(), "copy"_a = true,
          "A copy in another dtype; with copy=False, this tensor if it has that dtype already.\n\n"
          "A float cast to an integer truncates and saturates, and NaN gives 0.");
}

void bind_factories(nb::module_& module) {
  const auto device = "device"_a.none();
  module.def(
      "empty",
      [](nb::handle shape, nb::handle dtype, nb::handle device) {
        return to_python(watched_until_written(
            empty(to_dims("empty", "shape", shape), to_dtype(dtype), to_device(device))));
      },
      "shape"_a.none(), "dtype"_a, device);
  module.def(
      "full",
      [](const char* op, nb::handle shape, nb::handle value, nb::handle dtype, nb::handle device) {
        const Scalar scalar = to_scalar(op, "value", value);
        return to_python(full(to_dims(op, "shape", shape), scalar,
                              dtype.is_none() ? scalar.own_dtype() : to_dtype(dtype),
                              to_device(device)));
      },
      "op"_a, "shape"_a.none(), "value"_a.none(), "dtype"_a.none(), device);
  module.def("broadcast_to", [](const Tensor& t, nb::handle shape) {
    return to_python(broadcast_to(t, to_dims("broadcast_to", "shape", shape)));
  });
  module.def(
      "as_strided", [](const Tensor& t, nb::handle shape, nb::handle strides, nb::handle offset) {
        constexpr const char* op = "as_strided";
        return to_python(as_strided(t, to_dims(op, "shape", shape), to_dims(op, "strides", strides),
                                    to_integer(op, "offset", offset)));
      });
}

// Whether each line along the last axis is contiguous, and is made of whole, aligned packs.
bool has_aligned_rows(const Tensor& tensor) {
  const int last = tensor.rank() - 1;
  const int64_t width = pack_bytes / tensor.itemsize();
  return last >= 0 && tensor.shape[last] % width == 0 && is_packed(tensor, last, width);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  static const std::array<PyType_Slot, 4> slots = {
      {{Py_tp_new, reinterpret_cast<void*>(refuse_construction)},
       {Py_bf_getbuffer, reinterpret_cast<void*>(get_tensor_buffer)},
       {Py_bf_releasebuffer, reinterpret_cast<void*>(release_tensor_buffer)},
       {0, nullptr}}};
  nb::class_<Tensor> type(module, "Tensor", tensor_doc, nb::type_slots(slots.data()),
                          nb::is_final(), nb::is_weak_referenceable());
  type.attr("__module__") = "tinsmith";
  python_side().tensor_type = type;
  bind_properties(type);
  bind_views(type);
  bind_conversions(type);
  bind_factories(module);
  module.def("may_overlap", may_overlap);
  module.def("promoted", [](nb::handle a, nb::handle b) {
    const std::optional<DType> both = promoted(to_dtype(a), to_dtype(b));
    return both ? to_python(*both) : nb::none();
  });
  module.def("has_aligned_rows", has_aligned_rows);
}

}  // namespace tinsmith::bindings
