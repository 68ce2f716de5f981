#pragma once

#include "backends/cuda/driver.h"
#include "core/streams/stream.h"

namespace tinsmith::cuda {

class Kernel;

class CudaPipeline : public Pipeline {
 public:
  // Called with the context current and the stream locked.
  virtual void enqueue(const Command& command, Handle stream) const = 0;
  // Null for a vendor's routine.
  [[nodiscard]] virtual const Kernel* as_kernel() const { return nullptr; }
};

// For all that is queued there now, or until Ctrl-C. The context must be current, and no lock held.
void wait_for(Handle stream);

// A blocking stream, in CUDA's sense: work on the legacy default stream, which PyTorch and CuPy
// use unless told otherwise, is ordered with it both ways.
class CudaStream final : public Stream {
 public:
  CudaStream(Device& device, Context& context) : Stream(device, Mode::queued), context_(context) {}

  [[nodiscard]] Context& context() const { return context_; }

  std::optional<intptr_t> number() override { return reinterpret_cast<intptr_t>(handle()); }
  [[nodiscard]] bool is_ordered_with(intptr_t other) const override;
  void order_before(intptr_t other) override;

  // These serve the device's guest streams too. The lock must be held.
  void launch(const Command& command, Handle stream);
  void launch(Program& program, Places places, Handle stream);
  double time(const Command& command, Handle stream);
  void wait_here_for(Stream& other);

 private:
  // Small uploads go through pinned pages, each reused only once the device has read it.
  struct StagingPage {
    std::byte* data = nullptr;
    Handle read = nullptr;
  };

  struct Stopwatch {
    Handle pause;
    Handle started;
    Handle stopped;
  };

  void encode(const Command& command) override { launch(command, handle()); }
  size_t encode_program(Program& program, Places places, size_t) override {
    launch(program, places, handle());
    return program.steps.size();
  }
  double run_timed(const Command& command) override { return time(command, handle()); }
  void follow(Stream& other) override { other.order_before(reinterpret_cast<intptr_t>(handle())); }
  void encode_upload(const Binding& target, const void* source, int64_t bytes) override;
  void encode_download(void* target, const Binding& source, int64_t bytes) override;
  void wait_until_idle() override;
  uint64_t poll(uint64_t submitted) override;

  Handle handle();
  void create();
  static Stopwatch make_stopwatch();
  std::byte* stage(int64_t bytes);

  Context& context_;
  std::once_flag created_;
  Handle stream_ = nullptr;
  Handle side_stream_ = nullptr;
  std::optional<Stopwatch> stopwatch_;
  std::array<StagingPage, 8> pages_;
  size_t page_ = 0;
  int64_t page_used_ = 0;
  Handle checkpoint_ = nullptr;
  uint64_t checkpoint_serial_ = 0;
  Handle handover_ = nullptr;
};

}  // namespace tinsmith::cuda
