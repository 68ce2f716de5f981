#include "backends/metal/stream.h"

#include <cstring>
#include <vector>

#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/device.h"
#include "core/tensor/dims.h"

namespace tinsmith::metal {
namespace {

// Small enough that the GPU starts early, and large enough to spread the cost of a commit.
constexpr int64_t dispatches_per_batch = 48;
constexpr int64_t bytes_per_batch = int64_t{64} << 20;
// A queue blocks at 64.
constexpr size_t max_batches_in_flight = 32;
// Larger than any element that a shader could expect in an unused slot.
constexpr NSUInteger placeholder_bytes = 256;

}  // namespace

MetalStream::MetalStream(Device& owner, id<MTLDevice> device, id<MTLCommandQueue> queue)
    : Stream(owner, Mode::queued),
      device_(device),
      queue_(required(queue != nil ? queue : [device newCommandQueue], "a command queue")),
      placeholder_(required([device newBufferWithLength:placeholder_bytes
                                                options:MTLResourceStorageModeShared],
                            "a buffer")),
      max_bytes_in_flight_(static_cast<int64_t>(device.recommendedMaxWorkingSetSize / 4)),
      encoders_(device, placeholder_) {}

id<MTLCommandBuffer> MetalStream::open_commands() {
  if (open_.commands == nil) open_.commands = required([queue_ commandBuffer], "a command buffer");
  return open_.commands;
}

void MetalStream::dispatch(const Command& command) {
  encoders_.dispatch(open_commands(), command);
  int64_t bytes = 0;
  for (const Binding& binding : command.bindings) {
    if (binding.buffer != nullptr) bytes += binding.buffer->size;
  }
  count(bytes);
}

void MetalStream::flush() {
  device().check_process();
  with_pool([&] {
    const std::scoped_lock lock(mutex_);
    commit();
  });
}

void MetalStream::follow(Stream&) {
  fail(ErrorKind::runtime, "a tensor is in use by one of the program's own command buffers, which "
                           "has not completed; wait for that, or encode this work into it too");
}

void MetalStream::encode(const Command& command) {
  with_pool([&] {
    const std::scoped_lock lock(mutex_);
    dispatch(command);
    commit_if_full();
  });
}

// The whole program goes into one command buffer.
void MetalStream::encode_program(Program& program, Places places) {
  with_pool([&] {
    const std::scoped_lock lock(mutex_);
    Step::Storage storage;
    for (const Step& step : program.steps) dispatch(step.command(places, storage));
    commit_if_full();
  });
}

// Metal times command buffers, so the command gets one of its own.
double MetalStream::run_timed(const Command& command) {
  return with_pool([&] {
    const std::scoped_lock lock(mutex_);
    commit();
    dispatch(command);
    id<MTLCommandBuffer> commands = open_.commands;
    commit();
    [commands waitUntilCompleted];
    return commands.GPUEndTime - commands.GPUStartTime;
  });
}

// A recycled buffer may still be in queued work's hands. Then the data goes by way of a new one.
void MetalStream::encode_upload(const Binding& target, const void* source, int64_t bytes) {
  with_pool([&] {
    const std::scoped_lock lock(mutex_);
    if (target.buffer->last_use <= last_finished(current_serial())) {
      std::memcpy(target.host_address(), source, static_cast<size_t>(bytes));
      return;
    }
    // A blit moves whole words, and a buffer's capacity has room for the last one.
    const auto length = static_cast<NSUInteger>(round_up(bytes, 4));
    id<MTLBuffer> staging = [device_ newBufferWithLength:length
                                                 options:MTLResourceStorageModeShared];
    if (staging == nil)
      fail(ErrorKind::memory, "metal is out of memory for an upload of ", bytes, " bytes");
    std::memcpy(staging.contents, source, static_cast<size_t>(bytes));
    encoders_.blit(open_commands(), [&](id<MTLBlitCommandEncoder> encoder) {
      [encoder copyFromBuffer:staging
                 sourceOffset:0
                     toBuffer:allocation_of(target.buffer)->buffer
            destinationOffset:0
                         size:length];
    });
    count(bytes);
    commit_if_full();
  });
}

void MetalStream::encode_download(void* target, const Binding& source, int64_t bytes) {
  std::memcpy(target, source.host_address(), static_cast<size_t>(bytes));
}

void MetalStream::count(int64_t bytes) {
  open_.last_serial = current_serial();
  open_.bytes += bytes;
  ++open_.dispatches;
}

void MetalStream::commit_if_full() {
  if (open_.dispatches < dispatches_per_batch && open_.bytes < bytes_per_batch) return;
  commit();
  may_be_far_ahead_ = is_far_ahead();
}

// Two stay in flight, so that the GPU is never left idle by the wait.
bool MetalStream::is_far_ahead() const {
  return in_flight_.size() > max_batches_in_flight ||
         (in_flight_.size() > 2 && bytes_in_flight_ > max_bytes_in_flight_);
}

void MetalStream::settle() {
  if (!may_be_far_ahead_) return;
  const Blocking blocking;
  with_pool([&] {
    std::unique_lock lock(mutex_);
    while (is_far_ahead()) {
      id<MTLCommandBuffer> oldest = in_flight_.front().commands;
      lock.unlock();
      [oldest waitUntilCompleted];
      lock.lock();
      collect_finished();
    }
    may_be_far_ahead_ = false;
  });
}

void MetalStream::commit() {
  if (open_.commands == nil) return;
  encoders_.close();
  [open_.commands commit];
  bytes_in_flight_ += open_.bytes;
  in_flight_.push_back(std::exchange(open_, {}));
  collect_finished();
}

void MetalStream::collect_finished() {
  for (; !in_flight_.empty(); in_flight_.pop_front()) {
    const Batch& batch = in_flight_.front();
    const MTLCommandBufferStatus status = batch.commands.status;
    if (status != MTLCommandBufferStatusCompleted && status != MTLCommandBufferStatusError) return;
    if (status == MTLCommandBufferStatusError && failure_.empty())
      failure_ = describe(batch.commands.error);
    collected_serial_ = std::max(collected_serial_, batch.last_serial);
    bytes_in_flight_ -= batch.bytes;
  }
}

uint64_t MetalStream::last_finished(uint64_t submitted) {
  collect_finished();
  return open_.commands == nil && in_flight_.empty() ? submitted : collected_serial_;
}

uint64_t MetalStream::poll(uint64_t submitted) {
  return with_pool([&] {
    const std::scoped_lock lock(mutex_);
    return last_finished(submitted);
  });
}

void MetalStream::wait_until_idle() {
  with_pool([&] {
    std::unique_lock lock(mutex_);
    commit();
    const std::vector<Batch> batches(in_flight_.begin(), in_flight_.end());
    lock.unlock();
    for (const Batch& batch : batches) [batch.commands waitUntilCompleted];
    lock.lock();
    collect_finished();
    if (!failure_.empty())
      fail(ErrorKind::device,
           "Metal failed while running queued work: ", std::exchange(failure_, {}));
  });
}

}  // namespace tinsmith::metal
