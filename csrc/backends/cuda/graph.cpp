#include "backends/cuda/graph.h"

#include <algorithm>

#include "backends/cuda/kernel.h"
#include "core/errors.h"
#include "core/streams/device.h"

namespace tinsmith::cuda {
namespace {

constexpr const char* building = "building a graph";

const CudaPipeline& cuda_pipeline(const Pipeline& pipeline) {
  return static_cast<const CudaPipeline&>(pipeline);
}

Handle create_graph() {
  Handle graph = nullptr;
  check(driver().create_graph(&graph, 0), building);
  return graph;
}

}  // namespace

CudaGraph::CudaGraph(Device& device, Context& context, Handle side_stream, const Program& program,
                     Places places)
    : device_(device),
      context_(context),
      side_stream_(side_stream),
      graph_(create_graph(), driver().destroy_graph),
      users_(places.size()) {
  for (const Place& place : places) addresses_.push_back(place.address());
  Step::Storage storage;
  bool follows_kernel = false;
  for (const Step& step : program.steps) {
    for (const int region : step.regions()) {
      if (region != Step::fixed) users_[static_cast<size_t>(region)].push_back(nodes_.size());
    }
    add_node(step.command(places, storage), follows_kernel);
    follows_kernel = cuda_pipeline(step.pipeline()).as_kernel() != nullptr;
  }
  check(driver().instantiate_graph(&executable_, graph_.get(), 0), building);
}

// CUDA frees a graph that is still running once it has finished.
CudaGraph::~CudaGraph() {
  if (!device_.is_inherited()) {
    try {
      const CurrentContext current(context_);
      driver().destroy_executable(executable_);
      graph_.reset();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): at exit, the driver may be gone
    }
  }
  std::ignore = graph_.release();
}

CudaGraph::OwnedGraph CudaGraph::record(const Command& command) const {
  check(driver().begin_capture(side_stream_, relaxed_capture), building);
  std::exception_ptr error;
  try {
    cuda_pipeline(command.pipeline).enqueue(command, side_stream_);
  } catch (...) {
    error = std::current_exception();
  }
  Handle graph = nullptr;
  const Result ended = driver().end_capture(side_stream_, &graph);
  OwnedGraph owned(graph, driver().destroy_graph);
  if (error) std::rethrow_exception(error);
  check(ended, building);
  return owned;
}

void CudaGraph::add_node(const Command& command, bool follows_kernel) {
  const Kernel* kernel = cuda_pipeline(command.pipeline).as_kernel();
  const bool starts_early = kernel != nullptr && kernel->starts_early(command) && follows_kernel;
  const size_t plain_edges = nodes_.empty() || starts_early ? 0 : 1;
  const Handle* previous = nodes_.empty() ? nullptr : &nodes_.back();
  Handle node = nullptr;
  if (kernel != nullptr) {
    const Kernel::Launch launch(*kernel, command);
    check(driver().add_kernel_node(&node, graph_.get(), previous, plain_edges, &launch.node),
          building);
  } else {
    check(
        driver().add_child_node(&node, graph_.get(), previous, plain_edges, record(command).get()),
        building);
  }
  if (starts_early)
    check(driver().add_edges(graph_.get(), previous, &node, &programmatic_edge, 1), building);
  nodes_.push_back(node);
}

bool CudaGraph::update_node(Handle node, const Command& command) const {
  if (const Kernel* kernel = cuda_pipeline(command.pipeline).as_kernel()) {
    const Kernel::Launch launch(*kernel, command);
    return driver().update_kernel_node(executable_, node, &launch.node) == success;
  }
  // At another alignment, the vendor may pick a routine of more or fewer kernels.
  return driver().update_child_node(executable_, node, record(command).get()) == success;
}

bool CudaGraph::move_to(const Program& program, Places places) {
  std::vector<size_t> stale;
  for (size_t region = 0; region < places.size(); ++region) {
    const uintptr_t address = places[region].address();
    if (std::exchange(addresses_[region], address) != address)
      stale.insert(stale.end(), users_[region].begin(), users_[region].end());
  }
  std::ranges::sort(stale);
  stale.erase(std::unique(stale.begin(), stale.end()), stale.end());
  Step::Storage storage;
  return std::ranges::all_of(stale, [&](size_t step) {
    return update_node(nodes_[step], program.steps[step].command(places, storage));
  });
}

void CudaGraph::launch(Handle stream) const {
  check(driver().launch_graph(executable_, stream), "launching a graph");
}

}  // namespace tinsmith::cuda
