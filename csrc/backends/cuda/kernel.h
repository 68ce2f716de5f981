#pragma once

#include "backends/cuda/nvrtc.h"
#include "backends/cuda/stream.h"
#include "msl/prelude/abi.h"

namespace tinsmith::cuda {

// A compiled shader.
class Kernel final : public CudaPipeline {
 public:
  // Describes one launch. It refers to the command's values, and to itself.
  class Launch {
    std::array<Address, max_bindings> addresses_;
    std::array<void*, max_bindings + 1> parameters_;
    std::vector<msl_abi::Texture> textures_;
    msl_abi::Grid grid_;

    void add_other_slots(const Kernel& kernel, Bindings bindings);
    void add_grid(const Grid& grid, size_t position);

   public:
    Launch(const Kernel& kernel, const Command& command);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;

    KernelNode node;
  };

  // The context must be current.
  Kernel(Context& context, Compiled compiled, bool is_built_in, bool can_start_early, int64_t cores,
         int64_t max_threadgroup_memory, bool has_clusters);
  ~Kernel() override;

  // Gives it the address of a msl_abi::Log.
  void log_to(Address ring, Handle stream) const;

  void enqueue(const Command& command, Handle stream) const override;
  [[nodiscard]] const Kernel* as_kernel() const override { return this; }

  // Whether it may be set up while the kernel before it still runs, which hides the cost of a
  // launch. It then waits for that kernel before it touches memory.
  [[nodiscard]] bool starts_early(const Command& command) const;

 private:
  Context& context_;
  Handle module_ = nullptr;
  Handle function_ = nullptr;
  bool is_built_in_;
  bool has_other_slots_;  // than plain buffers
  bool can_start_early_;
  bool waits_itself_;
  int64_t cores_;
};

}  // namespace tinsmith::cuda
