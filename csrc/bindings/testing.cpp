// What the tests and `tinsmith info` need to see and to set. None of it is public.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "backends/cpu/settings.h"
#include "backends/cuda/nvrtc.h"
#include "backends/cuda/toolkit.h"
#include "bindings/convert.h"
#include "core/embedded.h"
#include "core/errors.h"
#include "core/hooks.h"
#include "msl/signature.h"
#include "ops/launch.h"

namespace tinsmith::bindings {
namespace {

std::vector<std::string> built_in_kernels() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : shader_files()) {
    for (const msl::KernelSignature& kernel : msl::find_kernels(msl::tokenize(file.text)))
      names.push_back(kernel.name);
  }
  return names;
}

nb::bytes compile_for_cuda(std::string source, std::string entry, int architecture) {
  static const std::optional<cuda::Nvrtc> nvrtc = cuda::Nvrtc::find(cuda::newest_major_version);
  if (!nvrtc) fail(ErrorKind::device, "NVRTC was not found");
  std::string code;
  {
    const Blocking blocking;
    code = nvrtc->compile({std::move(source), std::move(entry)}, architecture);
  }
  return nb::bytes(code.data(), code.size());
}

// Runs a kernel whose parameters are all writable buffers, and waits.
void run_shader(const std::string& source, const std::string& entry,
                const std::vector<Tensor>& tensors, uint32_t groups, uint32_t threads) {
  Device& device = tensors.at(0).device();
  std::vector<Binding> bindings;
  bindings.reserve(tensors.size());
  for (const Tensor& tensor : tensors) bindings.push_back(write(tensor));
  const std::unique_ptr<Pipeline> pipeline = device.compile({source, entry});
  device.stream().submit({*pipeline, {{groups, 1, 1}, {threads, 1, 1}}, bindings});
  device.stream().synchronize();
}

}  // namespace

void bind_testing(nb::module_& module) {
  nb::class_<Limits>(module, "Limits")
      .def(nb::init<>())
      .def_rw("max_threads", &Limits::max_threads)
      .def_rw("max_pipeline_threads", &Limits::max_pipeline_threads)
      .def_rw("threadgroup_memory", &Limits::threadgroup_memory)
      .def_rw("max_groups", &Limits::max_groups)
      .def_rw("cores", &Limits::cores)
      .def_rw("narrow_index_limit", &Limits::narrow_index_limit)
      .def_rw("simdgroup_matrix", &Limits::simdgroup_matrix)
      .def_rw("vendor_gemm", &Limits::vendor_gemm);
  module.def("get_limits", [](Device& device) { return Limits(device.limits()); });
  module.def("set_limits", [](Device& device, const Limits& limits) { device.limits() = limits; });
  module.def("instruction_sets", cpu::instruction_sets);
  module.def("use_instruction_set", cpu::use_instruction_set);
  module.def("compiled_pipelines", [](Device& device) { return device.pipelines().names(); });
  module.def("built_in_kernels", built_in_kernels);
  module.def("shader_source",
             [](const std::string& file) { return flatten(shader_files(), file); });
  module.def("compile_for_cuda", compile_for_cuda);
  module.def("run_shader", run_shader);
}

}  // namespace tinsmith::bindings
