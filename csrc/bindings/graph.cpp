#include "graph/graph.h"

#include <nanobind/stl/optional.h>

#include "bindings/convert.h"
#include "core/errors.h"
#include "core/streams/recorder.h"

namespace tinsmith::bindings {
namespace {

constexpr const char* graph_doc =
    "The ops of a function, as `capture` recorded them. Call it to run them again.";

std::vector<const Tensor*> tensors_of(const nb::tuple& objects, const char* what) {
  std::vector<const Tensor*> tensors;
  tensors.reserve(objects.size());
  for (const nb::handle object : objects) {
    const Tensor* tensor = as_tensor(object);
    if (tensor == nullptr) {
      fail(ErrorKind::type, what, " ", tensors.size(), " is of type ",
           Py_TYPE(object.ptr())->tp_name, ", but must be a tensor; make one with ts.asarray");
    }
    tensors.push_back(tensor);
  }
  return tensors;
}

class PythonGraph {
 public:
  PythonGraph(nb::handle function, const nb::tuple& examples)
      : graph_(
            tensors_of(examples, "capture: example"),
            [&](const Graph::Tensors& parameters) { return call(function, parameters); },
            [] { nb::module_::import_("gc").attr("collect")(); }) {}

  [[nodiscard]] const Graph& graph() const { return graph_; }

  nb::object replay(const nb::args& arguments) {
    Graph::Tensors results = graph_.replay(tensors_of(arguments, "the graph's argument"));
    const auto result = [&](size_t index) {
      const std::optional<size_t> argument = graph_.argument_returned(index);
      return argument ? nb::object(arguments[*argument]) : to_python(std::move(results[index]));
    };
    if (!returns_tuple_) return results.empty() ? nb::none() : result(0);
    nb::list items;
    for (size_t index = 0; index < results.size(); ++index) items.append(result(index));
    return named_tuple_.is_valid() ? named_tuple_(*items) : nb::tuple(items);
  }

 private:
  Graph::Tensors call(nb::handle function, const Graph::Tensors& parameters) {
    nb::list arguments;
    for (const Tensor& parameter : parameters) arguments.append(to_python(Tensor(parameter)));
    const nb::object returned = function(*arguments);
    if (returned.is_none()) return {};
    if (const Tensor* tensor = as_tensor(returned)) return {*tensor};
    if (!PyTuple_Check(returned.ptr())) {
      fail(ErrorKind::type, "capture: the function returned a ", Py_TYPE(returned.ptr())->tp_name,
           ", but must return a tensor, a tuple of them, or None");
    }
    returns_tuple_ = true;
    if (nb::hasattr(returned, "_fields")) named_tuple_ = nb::borrow(returned.type());
    Graph::Tensors results;
    for (const Tensor* tensor : tensors_of(nb::borrow<nb::tuple>(returned), "capture: result"))
      results.push_back(*tensor);
    return results;
  }

  // These come first, since making the graph sets them.
  bool returns_tuple_ = false;
  nb::object named_tuple_;
  Graph graph_;
};

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<PythonGraph>(module, "Graph", graph_doc, nb::is_final(), nb::is_weak_referenceable())
      .def("__call__", &PythonGraph::replay,
           "Runs the ops on these tensors, and returns what the function would.")
      .def_prop_ro(
          "arena_bytes", [](const PythonGraph& self) { return self.graph().arena_bytes(); },
          "What the intermediate tensors take together.")
      .def_prop_ro(
          "launches", [](const PythonGraph& self) { return self.graph().launches(); },
          "How many kernels a replay runs.")
      .def_prop_ro(
          "device", [](const PythonGraph& self) { return self.graph().device(); },
          nb::rv_policy::reference, "Where it runs; None if it takes and runs nothing.")
      .def("__repr__",
           [](const PythonGraph& self) {
             return nb::str("<Graph of {} launches, with an arena of {} bytes>")
                 .format(self.graph().launches(), self.graph().arena_bytes());
           })
      .attr("__module__") = "tinsmith";
  module.def(
      "capture",
      [](nb::handle function, const nb::tuple& examples) {
        return new PythonGraph(function, examples);
      },
      nb::rv_policy::take_ownership);
  module.def("is_capturing", [] { return Recorder::current() != nullptr; });
  module.def("refuse_during_capture", [](const char* action) { refuse_during_capture(action); });
  module.def("is_placeholder", [](const Tensor& tensor) { return tensor.buffer->is_placeholder; });
}

}  // namespace tinsmith::bindings
