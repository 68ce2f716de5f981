// What the tests and `tinsmith info` need to see and to set. None of it is public.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/convert.h"
#include "core/pipelines/embedded.h"
#include "core/streams/devices.h"
#include "kernels/kernel.h"
#include "msl/entries.h"
#include "msl/preprocessor.h"
#include "msl/translate.h"
#include "ops/tile_tables.h"

namespace tinsmith::bindings {
namespace {

std::vector<std::string> built_in_kernels() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : shader_files()) {
    if (!file.path.ends_with(".metal")) continue;
    const msl::Unit unit(msl::preprocess(flatten(shader_files(), file.path), {}));
    for (const msl::Entry& entry : msl::find_entries(unit)) names.push_back(entry.name);
  }
  return names;
}

nb::tuple tile_tables() {
  nb::list products;
  for (const ProductTiles& row : product_tiles()) {
    products.append(nb::make_tuple(
        row.unit, row.itemsize, row.max_rows,
        row.memory(row.unit >= tiles::mma || row.itemsize == 2 ? DType::float16 : DType::float32),
        nb::make_tuple(row.down, row.across, row.rows, row.columns, row.depth, row.slots,
                       row.resident)));
  }
  nb::list attention;
  for (const AttentionTiles& row : attention_tiles()) {
    attention.append(
        nb::make_tuple(row.unit, row.max_head_size, row.max_rows, row.max_heads_per_core,
                       nb::make_tuple(row.simds, row.rows, row.keys, row.slots, row.resident)));
  }
  return nb::make_tuple(products, attention);
}

nb::bytes compile_for_cuda(std::string source, const std::string& entry, int architecture,
                           bool is_built_in, bool makes_code) {
  const std::string code = cuda::compile_for(
      {with_needed_macros(std::move(source), entry), entry, is_built_in}, architecture, makes_code);
  return nb::bytes(code.data(), code.size());
}

std::vector<std::string> preprocess(const std::string& source) {
  std::vector<std::string> spellings;
  for (msl::Token& token : msl::preprocess(source, {})) spellings.push_back(std::move(token.text));
  return spellings;
}

// For both targets, with every rewrite, and without compiling.
std::string translate(const UserKernel& kernel) {
  std::string sources;
  const auto keep = [&](const msl::Translation& translation) { sources += translation.source; };
  msl::translate(kernel.shader(), {.target = msl::Target::sim, .traced = true}, keep);
  msl::translate(kernel.shader(), {.target = msl::Target::cuda, .architecture = 90}, keep);
  return sources;
}

}  // namespace

void bind_testing(nb::module_& module) {
  nb::enum_<tiles::Unit>(module, "MatrixUnit", nb::is_arithmetic())
      .value("arithmetic", tiles::arithmetic)
      .value("simdgroup", tiles::simdgroup)
      .value("cooperative", tiles::cooperative)
      .value("mma", tiles::mma)
      .value("wgmma", tiles::wgmma);
  nb::class_<Limits>(module, "Limits")
      .def(nb::init<>())
      .def_rw("max_threads", &Limits::max_threads)
      .def_rw("max_pipeline_threads", &Limits::max_pipeline_threads)
      .def_rw("threadgroup_memory", &Limits::threadgroup_memory)
      .def_rw("max_groups", &Limits::max_groups)
      .def_rw("cores", &Limits::cores)
      .def_rw("max_cluster", &Limits::max_cluster)
      .def_rw("narrow_index_limit", &Limits::narrow_index_limit)
      .def_rw("matrix_unit", &Limits::matrix_unit)
      .def_rw("vendor_gemm", &Limits::vendor_gemm);
  module.def("get_limits", [](Device& device) { return Limits(device.limits()); });
  module.def("set_limits", [](Device& device, const Limits& limits) { device.limits() = limits; });
  module.def("tile_tables", tile_tables);
  module.def("instruction_sets", cpu::instruction_sets);
  module.def("use_instruction_set", cpu::use_instruction_set);
  module.def("compiled_pipelines", [](Device& device) { return device.pipelines().names(); });
  module.def("take_coverage", sim::take_coverage);
  module.def("preprocess", preprocess);
  module.def("translate", [](const UserKernel& kernel) {
    const std::string sources = translate(kernel);
    return nb::bytes(sources.data(), sources.size());
  });
  module.def("built_in_kernels", built_in_kernels);
  module.def("shader_source",
             [](const std::string& file) { return flatten(shader_files(), file); });
  module.def("prelude_source",
             [](const std::string& file) { return flatten(prelude_files(), file); });
  module.def("compile_for_cuda", compile_for_cuda, nb::arg(), nb::arg(), nb::arg(),
             nb::arg("is_built_in") = true, nb::arg("makes_code") = true);
}

}  // namespace tinsmith::bindings
