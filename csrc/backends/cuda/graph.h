#pragma once

#include "backends/cuda/stream.h"
#include "core/streams/program.h"

namespace tinsmith::cuda {

// A program as a CUDA graph: a node for each step, in waves. The nodes of a wave don't
// touch what another writes, and follow all those of the wave before. When a region moves, only the
// nodes that use it are changed. The context must be current for all but the destructor.
class CudaGraph final : public Program::Prepared {
 public:
  // `side_stream` is an idle one, on which a vendor's routine can be recorded.
  CudaGraph(Device& device, Context& context, Handle side_stream, const Program& program,
            Places places);
  ~CudaGraph() override;

  // False if CUDA can't make the change; the graph is then of no more use.
  bool move_to(const Program& program, Places places);
  void launch(Handle stream) const;

 private:
  using OwnedGraph = std::unique_ptr<void, Result (*)(Handle)>;

  [[nodiscard]] OwnedGraph record(const Command& command) const;
  Handle add_node(const Command& command, std::span<const Handle> after, bool follows_one_kernel);
  [[nodiscard]] bool update_node(Handle node, const Command& command) const;

  Device& device_;
  Context& context_;
  Handle side_stream_;
  OwnedGraph graph_;
  Handle executable_ = nullptr;
  std::vector<Handle> nodes_;
  // For each region.
  std::vector<uintptr_t> addresses_;
  std::vector<std::vector<size_t>> users_;
};

}  // namespace tinsmith::cuda
