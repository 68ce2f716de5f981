#include "backends/metal/guest.h"

#include <algorithm>

#include "backends/metal/stream.h"
#include "core/errors.h"
#include "core/streams/guest_stream.h"

namespace tinsmith::metal {
namespace {

// Keeps the GPU's addresses apart from the host's, and from a capture's.
constexpr uintptr_t private_address_mark = uintptr_t{1} << 62;

MetalStream& own_stream_for(Device& device, id<MTLDevice> maker, const char* what) {
  device.check_kind(DeviceKind::metal);
  auto& own = static_cast<MetalStream&>(device.own_stream());
  if (maker != own.metal_device())
    fail(ErrorKind::value, "the ", what, " is not of the MTLDevice of ", device);
  return own;
}

// How far a program's command buffer has come. This never retains it: the last release destroys
// the program's handlers, whose captures may release tensors, and a poll runs under our lock.
class Progress {
 public:
  void start(id<MTLCommandBuffer> commands) {
    const std::scoped_lock lock(mutex_);
    running_ = commands;
  }

  void end() {
    const std::scoped_lock lock(mutex_);
    is_over_ = true;
  }

  // The program may learn of the completion before our handler does.
  bool has_completed() {
    const std::scoped_lock lock(mutex_);
    return is_over_ ||
           with_pool([&] { return running_.status >= MTLCommandBufferStatusCompleted; });
  }

 private:
  std::mutex mutex_;
  bool is_over_ = false;
  // Metal keeps a scheduled command buffer until its completion handlers have run.
  __unsafe_unretained id<MTLCommandBuffer> running_ = nil;
};

// What a command buffer's completion handler holds. A command buffer that is dropped uncommitted
// may never call its handlers, but it does destroy them.
struct Lease {
  Lease() = default;
  ~Lease() { progress->end(); }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  std::shared_ptr<Progress> progress = std::make_shared<Progress>();
  // For a command buffer with unretained references. Buffers are parked.
  std::vector<id> kept;
};

class MetalGuest final : public GuestStream {
 public:
  MetalGuest(MetalStream& own, id<MTLCommandBuffer> commands)
      : GuestStream(own.device()),
        launcher_(own),
        commands_(commands),
        encoders_(std::make_unique<Encoders>(own.metal_device(), own.placeholder(), lease_->kept,
                                             Tracking::on)) {
    MetalGuest::check_ready();
    const std::shared_ptr<Lease> lease = lease_;
    const std::shared_ptr<Progress> progress = progress_;
    [commands addScheduledHandler:^(id<MTLCommandBuffer> scheduled) {
      progress->start(scheduled);
    }];
    [commands addCompletedHandler:^(id<MTLCommandBuffer>) {
      lease->progress->end();
    }];
  }

  void check_ready() override { check_uncommitted(commands_); }

  void set_encoder(id<MTLComputeCommandEncoder> encoder) {
    const auto lock = lock_device();
    encoder_ = encoder;
  }

  void close() {
    if (device().is_inherited()) return;
    // With no lock: a command buffer that dies here destroys the program's handlers, and what they
    // hold may release tensors. Other threads only poll, which needs none of these.
    with_pool([&] {
      encoder_ = nil;
      commands_ = nil;
      encoders_.reset();
      lease_.reset();
    });
  }

 private:
  [[nodiscard]] MTLCommandBufferStatus status() const { return commands_.status; }

  void encode(const Command& command) override {
    check_fits_encoder(command.pipeline);
    encode_piece([&] { dispatch(command); });
  }

  size_t encode_program(Program& program, Places places, size_t) override {
    for (const Step& step : program.steps) check_fits_encoder(step.pipeline());
    encode_piece([&] {
      Step::Storage storage;
      for (const Step& step : program.steps) dispatch(step.command(places, storage));
    });
    return program.steps.size();
  }

  void check_fits_encoder(const Pipeline& pipeline) const {
    if (encoder_ == nil || std::ranges::count(pipeline.slots, SlotKind::texture, &Slot::kind) == 0)
      return;
    fail(ErrorKind::runtime, pipeline.name,
         " takes textures, whose texels are copied by a blit, so it can't go into the program's "
         "open encoder");
  }

  // Leaves no encoder of ours open, whatever happens.
  template <typename Body>
  void encode_piece(const Body& body) {
    with_pool([&] {
      const std::unique_ptr<Encoders, void (*)(Encoders*)> closer(
          encoders_.get(), [](Encoders* open) { open->close(); });
      order_dispatches();
      body();
    });
  }

  void dispatch(const Command& command) {
    if (encoder_ == nil) return encoders_->dispatch(commands_, command);
    encoders_->dispatch_in(encoder_, command);
    order_dispatches();
  }

  void order_dispatches() const {
    if (encoder_ != nil && encoder_.dispatchType == MTLDispatchTypeConcurrent)
      [encoder_ memoryBarrierWithScope:MTLBarrierScopeBuffers];
  }

  // The order of the program's command buffers is the program's to choose.
  void follow(Stream& other) override {
    if (other.is_guest()) return;
    with_pool([&] {
      if (commands_.commandQueue != launcher_.queue()) {
        must_wait_ = true;
      } else if (status() != MTLCommandBufferStatusNotEnqueued) {
        fail(ErrorKind::runtime,
             "the command buffer is enqueued, so work on the device's own stream can't be put "
             "before it; synchronize that stream before enqueueing");
      }
      launcher_.flush();
    });
  }

  // Soon enough, since the program can't commit until the call returns.
  void settle() override {
    if (std::exchange(must_wait_, false)) launcher_.wait_until_idle();
  }

  double run_timed(const Command&) override {
    fail(ErrorKind::runtime, "ops in the program's own command buffer can't be profiled");
  }

  void wait_until_idle() override {
    with_pool([&] {
      if (!progress_->has_completed()) {
        fail(ErrorKind::runtime,
             "the command buffer has not completed, and is the program's to commit and wait for");
      }
      if (status() == MTLCommandBufferStatusError)
        fail(ErrorKind::device,
             "Metal failed while running the command buffer: ", describe(commands_.error));
    });
  }

  uint64_t poll(uint64_t submitted) override { return progress_->has_completed() ? submitted : 0; }

  MetalStream& launcher_;
  id<MTLCommandBuffer> commands_;
  bool must_wait_ = false;  // for the own stream, which is on another queue
  id<MTLComputeCommandEncoder> encoder_;
  std::shared_ptr<Lease> lease_ = std::make_shared<Lease>();
  std::shared_ptr<Progress> progress_ = lease_->progress;
  std::unique_ptr<Encoders> encoders_;
};

}  // namespace

void check_uncommitted(id<MTLCommandBuffer> commands) {
  if (commands.status >= MTLCommandBufferStatusCommitted)
    fail(ErrorKind::runtime,
         "the command buffer has been committed, so nothing more can be encoded into it");
}

BufferRef adopt_buffer(Device& device, id<MTLBuffer> buffer, std::shared_ptr<void> owner) {
  return with_pool([&] {
    own_stream_for(device, buffer.device, "buffer");
    auto* host = buffer.storageMode == MTLStorageModeShared
                     ? static_cast<std::byte*>(buffer.contents)
                     : nullptr;
    const uintptr_t address = host != nullptr ? reinterpret_cast<uintptr_t>(host)
                                              : buffer.gpuAddress | private_address_mark;
    const Memory memory = {new Allocation{buffer, address}, host, address};
    return borrow_buffer(
        device, memory, static_cast<int64_t>(buffer.length),
        [&device, memory, owner = std::move(owner)] { device.unshare_host_memory(memory); });
  });
}

std::shared_ptr<Stream> adopt_commands(Device& device, id<MTLCommandBuffer> commands) {
  const auto guest = with_pool([&] {
    return std::make_shared<MetalGuest>(own_stream_for(device, commands.device, "command buffer"),
                                        commands);
  });
  return {guest.get(), [guest](Stream*) { guest->close(); }};
}

void adopt_encoder(Stream& stream, id<MTLComputeCommandEncoder> encoder) {
  stream.device().check_kind(DeviceKind::metal);
  if (!stream.is_guest())
    fail(ErrorKind::value, "the stream is the device's own, but must be one of a command buffer");
  with_pool([&] {
    if (encoder != nil) own_stream_for(stream.device(), encoder.device, "encoder");
    static_cast<MetalGuest&>(stream).set_encoder(encoder);
  });
}

}  // namespace tinsmith::metal
