#include "core/streams/devices.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <list>

#include "bindings/convert.h"
#include "core/errors.h"
#include "core/pipelines/disk_cache.h"
#include "core/streams/stream_scope.h"

namespace tinsmith::bindings {
namespace {

using namespace nb::literals;

constexpr auto by_reference = nb::rv_policy::reference;

const char* kind_name(const Device& device) {
  return device_kind_names.at(static_cast<size_t>(device.kind()));
}

nb::object is_same_device(const Device& device, nb::handle other) {
  if (nb::isinstance<Device>(other)) return nb::bool_(&device == &nb::cast<Device&>(other));
  if (!nb::isinstance<nb::str>(other)) return nb::borrow(Py_NotImplemented);
  const auto name = nb::cast<std::string>(other);
  return nb::bool_(name == text(device) || name == text(kind_name(device), ":", device.index()));
}

void bind_device_class(nb::module_& module) {
  nb::class_<Device>(
      module, "Device",
      "A place where tensors live and ops run. It equals its name, such as 'cuda:1'.")
      .def(nb::new_([](nb::handle name) { return &to_device(name); }), "name"_a, by_reference)
      .def_prop_ro("kind", kind_name, "'metal', 'cuda', 'cpu', 'sim' or 'meta'.")
      .def_prop_ro("index", &Device::index, "Its number among the devices of its kind.")
      .def_prop_ro("name", &Device::name, "What the hardware calls itself.")
      .def("__str__", [](const Device& device) { return text(device); })
      .def("__repr__", [](const Device& device) { return text("Device('", device, "')"); })
      .def("__eq__", is_same_device, nb::arg().none())
      .def("__hash__", [](const Device& device) { return nb::hash(nb::str(text(device).c_str())); })
      .def("__reduce__",
           [](const Device& device) {
             return nb::make_tuple(nb::type<Device>(), nb::make_tuple(text(device)));
           })
      .attr("__module__") = "tinsmith";
}

nb::list list_facts(const Facts& facts) {
  nb::list rows;
  for (const auto& [name, value] : facts) rows.append(nb::make_tuple(name, decoded(value)));
  return rows;
}

struct EnteredStream {
  explicit EnteredStream(std::shared_ptr<Stream> entered)
      : stream(std::move(entered)), scope(*stream) {}

  std::shared_ptr<Stream> stream;
  StreamScope scope;
};

thread_local std::list<EnteredStream> entered_streams;

}  // namespace

void bind_devices(nb::module_& module) {
  bind_device_class(module);
  const auto device = "device"_a.none();
  module.def("get_device", to_device, device, by_reference);
  module.def("usable_devices", usable_devices, by_reference);
  module.def("unusable_devices", [] { return list_facts(unusable_devices()); });
  module.def("device_facts", [](Device& device) { return list_facts(device.facts()); });
  module.def(
      "set_default_device", [](nb::handle name) { set_default_device(to_device(name)); }, device);
  module.def(
      "synchronize", [](nb::handle name) { to_device(name).stream().synchronize(); }, device);
  module.def("raise_at_next_wait", [](Device& device, bool is_index, const std::string& message) {
    device.own_stream().raise_at_next_wait(
        Error(is_index ? ErrorKind::index : ErrorKind::device, message));
  });
  module.def("clear_cache", [](nb::handle name) { to_device(name).buffers().clear(); }, device);
  module.def(
      "memory_stats",
      [](nb::handle name) {
        const MemoryStats stats = to_device(name).buffers().stats();
        return nb::make_tuple(stats.active, stats.cached, stats.peak, stats.cache_limit);
      },
      device);
  module.def("stream_number", [](Device& device) {
    device.check_process();
    return device.stream().number();
  });
  module.def("enter_cuda_stream", [](Device& device, uintptr_t handle) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    entered_streams.emplace_back(cuda::adopt_stream(device, reinterpret_cast<void*>(handle)));
  });
  module.def("leave_cuda_stream", [] {
    if (entered_streams.empty())
      fail(ErrorKind::runtime, "cuda_stream: the block began on another thread");
    entered_streams.pop_back();
  });
  module.def(
      "set_num_threads",
      [](nb::handle n) { cpu::set_thread_count(to_integer("set_num_threads", "n", n)); },
      "n"_a.none());
  module.def("borrow_threads", [](uintptr_t parallel, int threads) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto entry = reinterpret_cast<decltype(cpu::OpenMp::parallel)>(parallel);
    const auto before = cpu::borrow_threads({entry, threads});
    return nb::make_tuple(reinterpret_cast<uintptr_t>(before.parallel), before.threads);
  });
  module.def("get_num_threads", cpu::thread_count);
  module.def("cache_directory", [] { return decoded(cache_directory().string()); });
}

}  // namespace tinsmith::bindings
