// DLPack's capsules. A consumer renames one, and so takes over the duty to delete its tensor.
#include "core/tensor/dlpack.h"

#include "bindings/convert.h"
#include "core/errors.h"

namespace tinsmith::bindings {
namespace {

template <typename Managed>
constexpr bool is_versioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <typename Managed>
constexpr const char* fresh_name = is_versioned<Managed> ? "dltensor_versioned" : "dltensor";
template <typename Managed>
constexpr const char* used_name =
    is_versioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

template <typename Managed>
Managed* unused_contents(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, fresh_name<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, fresh_name<Managed>));
}

template <typename Managed>
nb::object encapsulate(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, fresh_name<Managed>, [](PyObject* self) {
    const nb::error_scope keep_error;
    if (auto* unused = unused_contents<Managed>(self)) unused->deleter(unused);
  });
  if (capsule != nullptr) return nb::steal(capsule);
  managed->deleter(managed);
  throw nb::python_error();
}

nb::object to_capsule(const Tensor& tensor, intptr_t stream, bool versioned, bool copied) {
  dlpack::hand_over(tensor, stream);
  return versioned ? encapsulate(dlpack::export_versioned(tensor, copied))
                   : encapsulate(dlpack::export_unversioned(tensor));
}

template <typename Managed>
nb::object consume(nb::handle capsule, Managed* managed) {
  PyCapsule_SetName(capsule.ptr(), used_name<Managed>);
  return to_python(dlpack::import_tensor(managed));
}

nb::object from_capsule(nb::handle capsule) {
  if (auto* managed = unused_contents<DLManagedTensorVersioned>(capsule.ptr()))
    return consume(capsule, managed);
  if (auto* managed = unused_contents<DLManagedTensor>(capsule.ptr()))
    return consume(capsule, managed);
  fail(ErrorKind::type, "from_dlpack: obj is of type ", Py_TYPE(capsule.ptr())->tp_name,
       ", but must have __dlpack__, or be a DLPack capsule that was never used");
}

// Whether it is contiguous from the start of memory of our own, which none of the others has.
bool is_fresh(const Tensor& tensor, const nb::list& others) {
  const auto shares = [&](nb::handle other) {
    return nb::cast<const Tensor&>(other).buffer.get() == tensor.buffer.get();
  };
  return tensor.buffer->capacity > 0 && tensor.byte_offset == 0 && !tensor.read_only &&
         tensor.strides == contiguous_strides(tensor.shape) &&
         std::none_of(others.begin(), others.end(), shares);
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("to_capsule", to_capsule);
  module.def("from_capsule", from_capsule, nb::arg().none());
  module.def("is_fresh", is_fresh);
  module.def("dlpack_place", [](const Device& device) {
    const DLDevice place = dlpack::place_of(device);
    return nb::make_tuple(int32_t{place.device_type}, place.device_id);
  });
  module.def(
      "dlpack_device",
      [](int32_t type, int32_t index) { return &dlpack::device_at({DLDeviceType{type}, index}); },
      nb::rv_policy::reference);
}

}  // namespace tinsmith::bindings
