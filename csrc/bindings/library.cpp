// Users' own kernels.
#include "kernels/library.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "bindings/convert.h"
#include "core/errors.h"

namespace tinsmith::bindings {
namespace {

// Marks a tensor as one that the kernel takes as it lies.
struct Strided {
  Tensor tensor;
};

// A struct's bytes, with room at each offset for a tensor's address.
struct ArgumentBuffer {
  ArgumentBuffer(const nb::bytes& data, const std::vector<std::pair<size_t, Tensor>>& tensors)
      : bytes(chars_of(data)) {
    for (const auto& [offset, tensor] : tensors) {
      if (offset + sizeof(uintptr_t) > bytes.size())
        fail(ErrorKind::value, "an offset is too large");
      pointed.push_back({offset, tensor});
    }
  }

  std::string bytes;
  std::vector<PointedTensor> pointed;
};

msl::SourceOptions options_of(const std::vector<nb::bytes>& folders, const nb::dict& defines) {
  msl::SourceOptions options;
  for (const nb::bytes& folder : folders) options.include_folders.emplace_back(chars_of(folder));
  for (const auto [name, value] : defines)
    options.defines.emplace_back(nb::cast<std::string>(name), nb::cast<std::string>(value));
  return options;
}

std::unique_ptr<UserKernel> make_kernel(const Library& library, const std::string& name,
                                        const nb::dict& constants) {
  msl::ConstantValues values;
  for (const auto [key, components] : constants) {
    std::vector<Scalar>& value = nb::isinstance<nb::str>(key)
                                     ? values[nb::cast<std::string>(key)]
                                     : values[to_integer("kernel", "a key of constants", key)];
    for (const nb::handle each : components)
      value.push_back(to_scalar("kernel", "a constant", each));
  }
  return library.kernel(name, values);
}

nb::list list_kernels(const Library& library) {
  nb::list rows;
  for (const Library::Listing& kernel : library.kernels()) {
    rows.append(nb::make_tuple(decoded(kernel.name), kernel.is_generic,
                               decoded(*kernel.location.file), kernel.location.line));
  }
  return rows;
}

nb::list list_constants(const Library& library) {
  nb::list rows;
  for (const msl::FunctionConstant& constant : library.constants())
    rows.append(nb::make_tuple(decoded(constant.name), constant.index, decoded(constant.type)));
  return rows;
}

nb::list list_parameters(UserKernel& kernel, Device& device) {
  const bool compiles = device.kind() != DeviceKind::meta;
  const std::vector<Slot>& slots = compiles ? kernel.pipeline(device).slots : kernel.slots();
  nb::list rows;
  for (const std::vector<size_t>* chosen :
       {&kernel.argument_slots(), &kernel.threadgroup_slots()}) {
    for (const size_t index : *chosen) {
      const Slot& slot = slots[index];
      rows.append(nb::make_tuple(
          decoded(slot.name), msl::slot_attributes[static_cast<size_t>(slot.kind)], slot.index,
          decoded(slot.type), slot.element && !slot.is_raw ? to_python(*slot.element) : nb::none(),
          slot.is_writable));
    }
  }
  return rows;
}

// Takes what needs no Python: tensors, plain arrays, bytes and numbers.
class KernelCall {
 public:
  bool add(nb::handle object) {
    KernelArgument& argument = list_.emplace_back();
    if (const Tensor* tensor = as_tensor(object)) {
      argument.tensor = tensor;
    } else if (PyBytes_CheckExact(object.ptr())) {
      argument.bytes = std::as_bytes(std::span(chars_of(nb::borrow<nb::bytes>(object))));
    } else if (PyLong_Check(object.ptr()) || PyFloat_CheckExact(object.ptr())) {
      argument.scalar = to_scalar("kernel", "an argument", object);
    } else if (nb::isinstance<Strided>(object)) {
      argument = {.tensor = &nb::cast<Strided&>(object).tensor, .is_strided = true};
    } else if (nb::isinstance<ArgumentBuffer>(object)) {
      const auto& table = nb::cast<ArgumentBuffer&>(object);
      argument = {.bytes = std::as_bytes(std::span(table.bytes)), .pointed = table.pointed};
    } else if (std::optional<Tensor> array = wrap_plain_array(object)) {
      argument.tensor = &arrays_.emplace_front(std::move(*array));
    } else if (const auto scalar = read_numpy_scalar(object)) {
      const uint64_t& bits = bits_.emplace_front(scalar->bits);
      argument.bytes = by_value(bits).bytes.first(static_cast<size_t>(size_of(scalar->dtype)));
      argument.bytes_dtype = scalar->dtype;
    } else {
      return false;
    }
    return true;
  }

  [[nodiscard]] KernelArguments list() const { return list_; }

 private:
  std::vector<KernelArgument> list_;
  std::forward_list<Tensor> arrays_;
  std::forward_list<uint64_t> bits_;
};

// False, with nothing done, if an argument is foreign.
bool run(UserKernel& kernel, const nb::tuple& objects, const nb::callable& plan,
         const std::vector<int64_t>& threadgroup_bytes, Device* usual) {
  KernelCall arguments;
  for (const nb::handle object : objects) {
    if (!arguments.add(object)) return false;
  }
  const auto planner = [&](int64_t max_threads) {
    const auto [size, threads] = nb::cast<std::array<std::array<int64_t, 3>, 2>>(plan(max_threads));
    return LaunchShape{size, threads};
  };
  kernel.run(arguments.list(), planner, threadgroup_bytes, usual);
  return true;
}

}  // namespace

void bind_library(nb::module_& module) {
  nb::class_<Strided>(module, "Strided", nb::is_final())
      .def(nb::init<Tensor>())
      .def_ro("tensor", &Strided::tensor);
  nb::class_<ArgumentBuffer>(module, "ArgumentBuffer", nb::is_final())
      .def(nb::init<const nb::bytes&, const std::vector<std::pair<size_t, Tensor>>&>());
  nb::class_<UserKernel>(module, "UserKernel", nb::is_final())
      .def_prop_ro("name", [](const UserKernel& self) { return decoded(self.shader().entry); })
      .def_prop_ro("source", [](const UserKernel& self) { return decoded(self.shader().text); })
      .def("parameters", list_parameters)
      .def("max_threads", &UserKernel::max_threads)
      .def("run", run, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<Library>(module, "Library", nb::is_final())
      .def_static("from_source",
                  [](const nb::bytes& source, const std::vector<nb::bytes>& folders,
                     const nb::dict& defines) {
                    return Library(chars_of(source), options_of(folders, defines));
                  })
      .def_static("from_file",
                  [](const nb::bytes& path, const std::vector<nb::bytes>& folders,
                     const nb::dict& defines) {
                    return Library::from_file(chars_of(path), options_of(folders, defines));
                  })
      .def("kernels", list_kernels)
      .def("constants", list_constants)
      .def("kernel", make_kernel);
}

}  // namespace tinsmith::bindings
