#include <nanobind/stl/string.h>

#include "bindings/convert.h"
#include "core/streams/profiler.h"

namespace tinsmith::bindings {
namespace {

nb::object to_tuple(const std::array<uint32_t, 3>& extent) {
  return nb::make_tuple(extent[0], extent[1], extent[2]);
}

nb::object to_tuple(const Counts& counts) {
  return nb::make_tuple(counts.device_bytes, counts.threadgroup_bytes, counts.barriers,
                        counts.matrix_products);
}

nb::list stop() {
  nb::list rows;
  for (const KernelRun& run : stop_profile()) {
    rows.append(nb::make_tuple(run.op, run.kernel, nb::cast(run.device, nb::rv_policy::reference),
                               run.grid ? to_tuple(run.grid->groups) : nb::none(),
                               run.grid ? to_tuple(run.grid->threads) : nb::none(), run.traffic,
                               run.start, run.seconds,
                               run.counts ? to_tuple(*run.counts) : nb::none()));
  }
  return rows;
}

}  // namespace

void bind_profile(nb::module_& module) {
  module.def("start_profile", start_profile);
  module.def("stop_profile", stop);
}

}  // namespace tinsmith::bindings
