#include "backends/cuda/graph.h"

#include <algorithm>

#include "backends/cuda/kernel.h"
#include "core/errors.h"
#include "core/streams/device.h"
#include "core/streams/hazards.h"

namespace tinsmith::cuda {
namespace {

constexpr const char* building = "building a graph";
constexpr size_t max_wave = 8;

const CudaPipeline& cuda_pipeline(const Pipeline& pipeline) {
  return static_cast<const CudaPipeline&>(pipeline);
}

// A fork and a join cost more than the early start of a short kernel, and one that fills the GPU
// gains nothing. A vendor's routines share a workspace.
bool gains_by_overlap(const Command& command, int64_t cores) {
  constexpr int64_t min_overlapped_traffic = int64_t{256} << 10;
  const auto [width, height, depth] = command.grid.groups;
  return cuda_pipeline(command.pipeline).as_kernel() != nullptr &&
         command.traffic() >= min_overlapped_traffic && int64_t{width} * height * depth < cores;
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
  std::vector<Handle> earlier;
  std::vector<Handle> wave;
  Hazards in_wave;
  bool wave_is_open = false;
  bool follows_kernel = false;
  for (const Step& step : program.steps) {
    for (const int region : step.regions()) {
      if (region != Step::fixed) users_[static_cast<size_t>(region)].push_back(nodes_.size());
    }
    const Command command = step.command(places, storage);
    const bool may_overlap = gains_by_overlap(command, device.limits().cores);
    const bool joins =
        wave_is_open && may_overlap && wave.size() < max_wave && !in_wave.meet(command.bindings);
    if (!joins) {
      earlier = std::exchange(wave, {});
      in_wave.clear();
    }
    wave.push_back(add_node(command, earlier, follows_kernel && !joins && earlier.size() == 1));
    nodes_.push_back(wave.back());
    in_wave.add(command.bindings);
    wave_is_open = may_overlap;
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

Handle CudaGraph::add_node(const Command& command, std::span<const Handle> after,
                           bool follows_one_kernel) {
  const Kernel* kernel = cuda_pipeline(command.pipeline).as_kernel();
  const bool starts_early =
      kernel != nullptr && kernel->starts_early(command) && follows_one_kernel;
  const size_t plain_edges = starts_early ? 0 : after.size();
  const Handle* previous = after.data();
  Handle node = nullptr;
  if (kernel != nullptr) {
    const Kernel::Launch launch(*kernel, command);
    check(driver().add_kernel_node(&node, graph_.get(), previous, plain_edges, &launch.node),
          building);
    if (command.grid.cluster > 1) {
      const LaunchAttribute cluster = cluster_of(command.grid.cluster);
      check(driver().set_node_attribute(node, cluster.id, &cluster.value), building);
    }
  } else {
    check(
        driver().add_child_node(&node, graph_.get(), previous, plain_edges, record(command).get()),
        building);
  }
  if (starts_early)
    check(driver().add_edges(graph_.get(), previous, &node, &programmatic_edge, 1), building);
  return node;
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
