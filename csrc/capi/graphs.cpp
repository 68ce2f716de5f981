#include "capi/handles.h"
#include "graph/graph.h"

using namespace tinsmith;
using namespace tinsmith::capi;

struct ts_graph {
  Graph graph;
};

namespace {

// An array of handles that releases them.
struct Handles {
  explicit Handles(size_t count) : array(count) {}
  explicit Handles(const Graph::Tensors& tensors) : Handles(tensors.size()) {
    std::ranges::transform(tensors, array.begin(), new_handle);
  }
  ~Handles() { std::ranges::for_each(array, ts_tensor_release); }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  std::vector<ts_tensor*> array;
};

// So that an argument, or a handle that is returned twice, is released only once.
void drop_shared(Handles& results, const Handles& arguments) {
  for (auto result = results.array.begin(); result != results.array.end(); ++result) {
    if (std::ranges::count(arguments.array, *result) > 0 ||
        std::count(results.array.begin(), result, *result) > 0)
      *result = nullptr;
  }
}

}  // namespace

ts_status ts_graph_capture(ts_stream* stream, ts_graph_function function, void* context,
                           ts_tensor* const* examples, size_t example_count, size_t result_count,
                           ts_graph** graph) {
  return produce_on(stream, graph, [&](OnStream& on) {
    required(function, "function");
    const auto record = [&](const Graph::Tensors& parameters) {
      const Handles arguments(parameters);
      Handles results(result_count);
      const ts_status status =
          function(context, stream, arguments.array.data(), results.array.data());
      const std::vector<ts_tensor*> returned = results.array;
      drop_shared(results, arguments);
      if (status != TS_OK)
        fail_with(status,
                  text("capture: the function failed; the last error was: ", ts_last_error()));
      Graph::Tensors tensors;
      for (const Tensor* result :
           on.tensors(returned.data(), result_count, "the function's results"))
        tensors.push_back(*result);
      return tensors;
    };
    return new ts_graph{Graph(on.tensors(examples, example_count, "examples"), record)};
  });
}

ts_status ts_graph_replay(ts_stream* stream, ts_graph* graph, ts_tensor* const* arguments,
                          size_t argument_count, ts_tensor** results, size_t result_count) {
  return on_stream(stream, [&](OnStream& on) {
    Graph& replayed = required(graph, "graph").graph;
    if (replayed.device() != nullptr) on.check_device(*replayed.device(), "the graph");
    if (result_count != replayed.result_count())
      fail(ErrorKind::type, "the graph gives ", replayed.result_count(),
           " tensors, but result_count is ", result_count);
    const std::span<ts_tensor*> targets = span_of(results, result_count, "results");
    Handles made(replayed.replay(on.tensors(arguments, argument_count, "arguments")));
    std::ranges::copy(std::exchange(made.array, {}), targets.begin());
  });
}

ts_status ts_graph_describe(const ts_graph* graph, ts_graph_info* info) {
  return guarded([&] {
    const Graph& described = required(graph, "graph").graph;
    write_struct(info, {0, described.launches(), described.arena_bytes()}, "info");
  });
}

void ts_graph_release(ts_graph* graph) { delete graph; }
