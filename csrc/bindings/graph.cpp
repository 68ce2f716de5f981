#include "graph/graph.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings/tree.h"
#include "core/errors.h"
#include "core/pipelines/embedded.h"
#include "core/streams/recorder.h"

namespace tinsmith::bindings {
namespace {

constexpr const char* graph_doc =
    "The ops of a function, as `capture` recorded them. Call it to run them again.";

// None may stand in a tensor's place, and is passed over.
std::vector<const Tensor*> tensors_of(std::span<const nb::object> leaves, const char* what) {
  std::vector<const Tensor*> tensors;
  tensors.reserve(leaves.size());
  for (const nb::object& leaf : leaves) {
    if (leaf.is_none()) continue;
    const Tensor* tensor = as_tensor(leaf);
    if (tensor == nullptr) {
      fail(ErrorKind::type, what, " ", tensors.size(), " is of type ", Py_TYPE(leaf.ptr())->tp_name,
           ", but must be a tensor, None, or a list, tuple or dict of those; make a tensor with "
           "ts.asarray");
    }
    tensors.push_back(tensor);
  }
  return tensors;
}

// The leaves, with `tensor_at(n)` in place of the nth that is not None.
template <typename TensorAt>
std::vector<nb::object> with_tensors(std::vector<nb::object> leaves, const TensorAt& tensor_at) {
  size_t count = 0;
  for (nb::object& leaf : leaves) {
    if (!leaf.is_none()) leaf = tensor_at(count++);
  }
  return leaves;
}

class PythonGraph {
 public:
  PythonGraph(nb::handle function, const Tree& examples, Graph::Layouts layouts)
      : takes_(examples.structure),
        takes_only_tensors_(examples.structure.size() == examples.leaves.size() + 2 &&
                            std::ranges::none_of(examples.leaves, &nb::object::is_none)),
        graph_(
            tensors_of(examples.leaves, "capture: example"),
            [&](const Graph::Tensors& parameters) { return call(function, examples, parameters); },
            layouts, [] { nb::module_::import_("gc").attr("collect")(); }) {}

  [[nodiscard]] const Graph& graph() const { return graph_; }

  nb::object replay(const nb::args& arguments) {
    std::vector<nb::object> given = leaves_of(arguments);
    Graph::Tensors results = graph_.replay(tensors_of(given, "the graph's argument"));
    std::erase_if(given, [](const nb::object& leaf) { return leaf.is_none(); });
    const std::vector<nb::object> leaves = with_tensors(result_leaves_, [&](size_t index) {
      const std::optional<size_t> argument = graph_.argument_returned(index);
      return argument ? given[*argument] : to_python(std::move(results[index]));
    });
    return gives_.size() == 1 ? leaves.front() : grow_tree(gives_, leaves);
  }

  [[nodiscard]] std::string summary() const {
    return text("Graph of ", graph_.launches(), " launches, with an arena of ",
                graph_.arena_bytes(), " bytes");
  }

  [[nodiscard]] std::string listing() const {
    std::string lines = summary();
    int64_t number = 0;
    for (const Step& step : graph_.steps())
      lines += text("\n", ++number, ". ", step.ops(), ": ", step.pipeline().name);
    return lines;
  }

 private:
  [[nodiscard]] std::vector<nb::object> leaves_of(const nb::args& arguments) const {
    if (takes_only_tensors_ && std::all_of(arguments.begin(), arguments.end(), as_tensor)) {
      std::vector<nb::object> leaves;
      leaves.reserve(arguments.size());
      for (const nb::handle argument : arguments) leaves.push_back(nb::borrow(argument));
      return leaves;
    }
    Tree tree(arguments);
    tensors_of(tree.leaves, "the graph's argument");
    if (!tree.structure.equal(takes_)) {
      fail(ErrorKind::type,
           "the graph's arguments must be nested as its examples were, with None in "
           "the same places and each dict's keys in the same order");
    }
    return std::move(tree.leaves);
  }

  Graph::Tensors call(nb::handle function, const Tree& examples, const Graph::Tensors& parameters) {
    const std::vector<nb::object> leaves = with_tensors(
        examples.leaves, [&](size_t index) { return to_python(Tensor(parameters[index])); });
    const Tree returned(function(*grow_tree(takes_, leaves)));
    Graph::Tensors results;
    for (const Tensor* tensor : tensors_of(returned.leaves, "capture: result"))
      results.push_back(*tensor);
    gives_ = returned.structure;
    result_leaves_ = with_tensors(returned.leaves, [](size_t) { return nb::bool_(true); });
    return results;
  }

  nb::list takes_;
  bool takes_only_tensors_;
  // These come before the graph, since making it sets them.
  nb::list gives_;
  std::vector<nb::object> result_leaves_;
  Graph graph_;
};

// What settles the plans of the ops on a tensor.
void add_layout(std::vector<int64_t>& layouts, const Tensor& tensor) {
  layouts.insert(layouts.end(),
                 {reinterpret_cast<intptr_t>(&tensor.device()), static_cast<int64_t>(tensor.dtype),
                  tensor.rank(), static_cast<int64_t>(tensor.address() % pack_bytes)});
  layouts.insert(layouts.end(), tensor.shape.begin(), tensor.shape.end());
  layouts.insert(layouts.end(), tensor.strides.begin(), tensor.strides.end());
}

nb::tuple flatten_tree(nb::handle root) {
  const Tree tree(root);
  nb::list tensors;
  nb::list others;
  std::vector<int64_t> layouts;
  for (const nb::object& leaf : tree.leaves) {
    const Tensor* tensor = as_tensor(leaf);
    (tensor != nullptr ? tensors : others).append(leaf);
    if (tensor != nullptr) add_layout(layouts, *tensor);
  }
  return nb::make_tuple(nb::tuple(tree.structure), tensors, others,
                        nb::bytes(layouts.data(), layouts.size() * sizeof(int64_t)));
}

nb::object unflatten(const nb::tuple& structure, const nb::list& tensors, const nb::list& others) {
  std::vector<nb::object> leaves;
  std::array<size_t, 2> taken{};
  for (const nb::handle token : structure) {
    if (PyBool_Check(token.ptr()))
      leaves.emplace_back(token.is(Py_True) ? tensors[taken[0]++] : others[taken[1]++]);
  }
  return grow_tree(structure, leaves);
}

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
      .def("__repr__", [](const PythonGraph& self) { return text("<", self.summary(), ">"); })
      .def("__str__", &PythonGraph::listing)
      .attr("__module__") = "tinsmith";
  module.def(
      "capture",
      [](nb::handle function, const nb::tuple& examples, bool keeps_layouts) {
        return new PythonGraph(function, Tree(examples), Graph::Layouts{keeps_layouts});
      },
      nb::rv_policy::take_ownership);
  module.def("flatten", flatten_tree);
  module.def("unflatten", unflatten);
  module.def("outlives_a_tensor",
             [](const PythonGraph& graph) { return graph.graph().outlives_a_tensor(); });
  module.def("generated_shaders", [](const PythonGraph& graph) {
    nb::list shaders;
    for (const Step& step : graph.graph().steps()) {
      const Pipeline& pipeline = step.pipeline();
      if (!pipeline.generated.empty())
        shaders.append(
            nb::make_tuple(flatten_generated(shader_files(), pipeline.generated), pipeline.name));
    }
    return shaders;
  });
  module.def("is_capturing", [] { return Recorder::current() != nullptr; });
  module.def("refuse_during_capture", [](const char* action) { refuse_during_capture(action); });
  module.def("is_placeholder", [](const Tensor& tensor) { return tensor.buffer->is_placeholder; });
}

}  // namespace tinsmith::bindings
