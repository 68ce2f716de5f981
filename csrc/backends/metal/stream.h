#pragma once

#include <deque>

#include "backends/metal/encoders.h"
#include "core/streams/stream.h"

namespace tinsmith::metal {

// Packs many dispatches into one serial encoder and command buffer. A command buffer retains what
// it uses. There are no completion handlers: calling threads look at what has finished.
class MetalStream final : public Stream {
 public:
  // With nil, it makes a queue.
  MetalStream(Device& owner, id<MTLDevice> device, id<MTLCommandQueue> queue);

  [[nodiscard]] id<MTLDevice> metal_device() const { return device_; }
  [[nodiscard]] id<MTLCommandQueue> queue() const { return queue_; }
  [[nodiscard]] id<MTLBuffer> placeholder() const { return placeholder_; }

  void flush() override;
  void wait_until_idle() override;

 private:
  struct Batch {
    id<MTLCommandBuffer> commands;
    uint64_t last_serial = 0;
    int64_t dispatches = 0;
    int64_t bytes = 0;  // of the buffers that its commands use, each time that they do
  };

  void encode(const Command& command) override;
  void encode_program(Program& program, Places places) override;
  double run_timed(const Command& command) override;
  void encode_upload(const Binding& target, const void* source, int64_t bytes) override;
  void encode_download(void* target, const Binding& source, int64_t bytes) override;
  void follow(Stream& other) override;
  void settle() override;
  uint64_t poll(uint64_t submitted) override;

  // These need `mutex_`.
  id<MTLCommandBuffer> open_commands();
  void dispatch(const Command& command);
  void count(int64_t bytes);
  void commit_if_full();
  void commit();
  [[nodiscard]] bool is_far_ahead() const;
  void collect_finished();
  uint64_t last_finished(uint64_t submitted);

  id<MTLDevice> device_;
  id<MTLCommandQueue> queue_;
  id<MTLBuffer> placeholder_;
  int64_t max_bytes_in_flight_;

  std::atomic<bool> may_be_far_ahead_ = false;
  std::mutex mutex_;
  Batch open_;
  Encoders encoders_;
  std::deque<Batch> in_flight_;
  int64_t bytes_in_flight_ = 0;
  uint64_t collected_serial_ = 0;
  std::string failure_;
};

}  // namespace tinsmith::metal
