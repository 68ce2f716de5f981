#pragma once

#include <deque>

#include "backends/metal/encoders.h"
#include "backends/metal/residency.h"
#include "core/streams/stream.h"

namespace tinsmith::metal {

// Packs many dispatches into one encoder and command buffer. A command buffer retains nothing, so
// its batch does. There are no completion handlers: calling threads look at what has finished.
class MetalStream final : public Stream {
 public:
  // With nil, it makes a queue.
  MetalStream(Device& owner, id<MTLDevice> device, id<MTLCommandQueue> queue);

  [[nodiscard]] id<MTLDevice> metal_device() const { return device_; }
  [[nodiscard]] id<MTLCommandQueue> queue() const { return queue_; }
  [[nodiscard]] id<MTLBuffer> placeholder() const { return placeholder_; }

  void make_resident(const Allocation& allocation);
  // Deletes it once the work with that serial number has finished.
  void free(std::unique_ptr<Allocation> allocation, uint64_t last_use);

  void flush() override;
  void wait_until_idle() override;

 private:
  struct Batch {
    id<MTLCommandBuffer> commands;
    uint64_t number = 0;  // which `progress_` reaches at its end
    uint64_t last_serial = 0;
    int64_t dispatches = 0;
    int64_t bytes = 0;  // in the ranges that its commands use, and in `freed`
    std::vector<id> kept;
    std::vector<std::unique_ptr<Allocation>> freed;
  };

  void encode(const Command& command) override;
  size_t encode_program(Program& program, Places places, size_t first) override;
  double run_timed(const Command& command) override;
  void encode_download(void* target, const Binding& source, int64_t bytes) override;
  void follow(Stream& other) override;
  void settle() override;
  uint64_t poll(uint64_t submitted) override;

  // These need `mutex_`.
  void dispatch(const Command& command);
  bool commit_if_full();
  void commit();
  [[nodiscard]] bool is_far_ahead() const;
  // For one batch after another, or until Ctrl-C.
  void wait_while(std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_busy);
  void collect_finished();

  id<MTLDevice> device_;
  id<MTLCommandQueue> queue_;
  id<MTLBuffer> placeholder_;
  id<MTLSharedEvent> progress_;
  int64_t max_bytes_in_flight_;

  std::atomic<bool> may_be_far_ahead_ = false;
  std::mutex mutex_;
  Residency residency_;
  Batch open_;
  Encoders encoders_;
  std::deque<Batch> in_flight_;
  uint64_t committed_ = 0;
  int64_t bytes_in_flight_ = 0;
  uint64_t collected_serial_ = 0;
  std::string failure_;
};

}  // namespace tinsmith::metal
