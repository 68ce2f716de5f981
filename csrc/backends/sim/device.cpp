// The simulator as a device. It has an Apple GPU's limits and, like one, shares the host's memory.
#include "backends/backends.h"
#include "backends/sim/compiler.h"
#include "backends/sim/kernel.h"
#include "backends/support/host_device.h"
#include "core/system.h"

namespace tinsmith::sim {
namespace {

class SimStream final : public HostStream {
 public:
  explicit SimStream(Device& device) : HostStream(device, Mode::queued) {}

 private:
  void encode(const Command& command) override {
    counts_ = static_cast<const Kernel&>(command.pipeline).run(command, device().limits());
  }
  [[nodiscard]] bool encode_blocks() const override { return true; }
  [[nodiscard]] std::optional<Counts> last_counts() const override { return counts_; }

  Counts counts_;
};

class SimDevice final : public HostDevice {
 public:
  explicit SimDevice(const Compiler& compiler)
      : HostDevice(DeviceKind::sim, 0, "shader simulator", physical_memory() / 32),
        compiler_(compiler),
        stream_(*this) {}

  Stream& own_stream() override { return stream_; }
  Facts facts() override { return {{"compiler", compiler_.path()}}; }

  std::unique_ptr<Pipeline> compile(const ShaderSource& shader) override {
    return std::make_unique<Kernel>(shader, Checks::on);
  }

 private:
  const Compiler& compiler_;
  SimStream stream_;
};

}  // namespace
}  // namespace tinsmith::sim

tinsmith::Discovery tinsmith::discover_sim() {
  if (const sim::Compiler* compiler = sim::Compiler::find())
    return {{new sim::SimDevice(*compiler)}, {}};
  return {{}, sim::Compiler::why_missing()};
}
