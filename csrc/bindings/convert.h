// From Python objects to the library's values and back. Errors name the op and the argument.
#pragma once

#include <forward_list>

#include "bindings/bindings.h"
#include "dispatch/ops.h"

namespace tinsmith::bindings {

// The objects that the Python package defines, and hands over when it is imported.
struct PythonSide {
  nb::handle tensor_type;
  nb::handle array_type;
  nb::handle scalar_type;  // NumPy's
  nb::handle dtypes;       // a tuple, in the order of DType
  nb::handle as_dtype;     // from anything that names a dtype to one of those
  nb::handle errors;       // a tuple, in the order of ErrorKind
};

PythonSide& python_side();

inline const Tensor* as_tensor(nb::handle object) {
  return object.type().is(python_side().tensor_type) ? nb::inst_ptr<Tensor>(object) : nullptr;
}

nb::object to_python(Tensor&& tensor);
nb::object to_python(const Dims& dims);
nb::object to_python(const Scalar& scalar);
nb::object to_python(DType dtype);

// Paths and source need not be UTF-8. They come in as bytes, and go out only to be shown.
inline std::string_view chars_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::object decoded(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

int64_t to_integer(const char* op, const char* argument, nb::handle object);
double to_real(const char* op, const char* argument, nb::handle object);
bool to_flag(nb::handle object);
// From an integer, or a sequence of them.
Dims to_dims(const char* op, const char* argument, nb::handle object);
// From a Python or NumPy number.
Scalar to_scalar(const char* op, const char* argument, nb::handle object);
DType to_dtype(nb::handle object);
// From a Device or a name. None is the default device.
Device& to_device(nb::handle object);

// An operand that shares a NumPy array's memory, if the array needs no check or conversion.
std::optional<Tensor> wrap_plain_array(nb::handle object);

struct TypedScalar {
  DType dtype;
  uint64_t bits;
};

std::optional<TypedScalar> read_numpy_scalar(nb::handle object);

// Takes the operands of one call: tensors, plain NumPy arrays and scalars, and Python's numbers.
// Anything else is foreign, and sends the call to the Python package, which wraps it and calls
// again.
class Operands {
 public:
  const Tensor& tensor(nb::handle object);
  Value value(nb::handle object);
  const Tensor& flattened(const Tensor& whole);
  // Null unless it is a tensor or a plain array.
  const Tensor* array(nb::handle object);

  [[nodiscard]] bool has_foreign() const { return foreign_; }

 private:
  bool foreign_ = false;
  std::forward_list<Tensor> held_;
};

}  // namespace tinsmith::bindings
