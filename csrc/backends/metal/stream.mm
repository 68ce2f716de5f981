#include "backends/metal/stream.h"

#include <cstring>

#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/device.h"

// An MTLSharedEvent has had this since macOS 12, but older SDKs don't declare it.
@protocol TinsmithTimedWait
- (BOOL)waitUntilSignaledValue:(uint64_t)value timeoutMS:(uint64_t)milliseconds;
@end

namespace tinsmith::metal {
namespace {

// Small enough that the GPU starts early and its watchdog is content, and large enough to spread
// the cost of a commit.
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
                                                options:MTLResourceHazardTrackingModeUntracked],
                            "a buffer")),
      progress_(required([device newSharedEvent], "an event")),
      max_bytes_in_flight_(static_cast<int64_t>(device.recommendedMaxWorkingSetSize / 4)),
      // What is resident for a program's queue is the program's to choose.
      residency_(queue != nil ? nil : queue_),
      encoders_(device, placeholder_, open_.kept, Tracking::off) {}

void MetalStream::make_resident(const Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  residency_.add(allocation.buffer);
}

void MetalStream::free(std::unique_ptr<Allocation> allocation, uint64_t last_use) {
  const std::scoped_lock lock(mutex_);
  collect_finished();
  const bool is_open = open_.commands != nil;
  if (last_use <= collected_serial_ || (!is_open && in_flight_.empty())) {
    residency_.remove(allocation->buffer);
    return residency_.commit();
  }
  const auto bytes = static_cast<int64_t>(allocation->buffer.length);
  Batch& newest = is_open ? open_ : in_flight_.back();
  newest.bytes += bytes;
  if (!is_open) bytes_in_flight_ += bytes;
  newest.freed.push_back(std::move(allocation));
}

void MetalStream::dispatch(const Command& command) {
  if (open_.commands == nil)
    open_.commands = required([queue_ commandBufferWithUnretainedReferences], "a command buffer");
  encoders_.dispatch(open_.commands, command);
  open_.last_serial = current_serial();
  ++open_.dispatches;
  for (const Binding& binding : command.bindings) {
    if (binding.buffer != nullptr) open_.bytes += binding.length;
  }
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

// A batch at a time, so that the caller can wait between them with no lock.
size_t MetalStream::encode_program(Program& program, Places places, size_t first) {
  return with_pool([&] {
    const std::scoped_lock lock(mutex_);
    Step::Storage storage;
    size_t next = first;
    do {
      dispatch(program.steps[next++].command(places, storage));
    } while (!commit_if_full() && next < program.steps.size());
    return next;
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

void MetalStream::encode_download(void* target, const Binding& source, int64_t bytes) {
  std::memcpy(target, source.host_address(), static_cast<size_t>(bytes));
}

bool MetalStream::commit_if_full() {
  if (open_.dispatches < dispatches_per_batch && open_.bytes < bytes_per_batch) return false;
  commit();
  may_be_far_ahead_ = is_far_ahead();
  return true;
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
    wait_while(lock, [&] { return is_far_ahead(); });
    may_be_far_ahead_ = false;
  });
}

void MetalStream::wait_while(std::unique_lock<std::mutex>& lock,
                             const std::function<bool()>& is_busy) {
  using Clock = std::chrono::steady_clock;
  const bool can_interrupt = hooks().can_interrupt();
  const id<TinsmithTimedWait> progress = static_cast<id>(progress_);
  for (Clock::time_point checked = Clock::now(); is_busy(); collect_finished()) {
    id<MTLCommandBuffer> oldest = in_flight_.front().commands;
    const uint64_t number = in_flight_.front().number;
    lock.unlock();
    // Only the event's wait can time out. A command buffer that fails never signals it.
    if (!can_interrupt || oldest.status >= MTLCommandBufferStatusCompleted ||
        [progress waitUntilSignaledValue:number timeoutMS:uint64_t{interrupt_period.count()}])
      [oldest waitUntilCompleted];
    if (can_interrupt && Clock::now() - checked >= interrupt_period) {
      hooks().raise_if_interrupted();
      checked = Clock::now();
    }
    lock.lock();
  }
}

void MetalStream::commit() {
  if (open_.commands == nil) return;
  encoders_.close();
  open_.number = ++committed_;
  [open_.commands encodeSignalEvent:progress_ value:open_.number];
  residency_.commit();
  [open_.commands commit];
  bytes_in_flight_ += open_.bytes;
  in_flight_.push_back(std::exchange(open_, {}));
  collect_finished();
}

void MetalStream::collect_finished() {
  for (; !in_flight_.empty(); in_flight_.pop_front()) {
    const Batch& batch = in_flight_.front();
    const MTLCommandBufferStatus status = batch.commands.status;
    if (status < MTLCommandBufferStatusCompleted) return;
    if (status == MTLCommandBufferStatusError && failure_.empty())
      failure_ = describe(batch.commands.error);
    collected_serial_ = std::max(collected_serial_, batch.last_serial);
    bytes_in_flight_ -= batch.bytes;
    for (const auto& allocation : batch.freed) residency_.remove(allocation->buffer);
    if (!batch.freed.empty()) residency_.commit();
  }
}

uint64_t MetalStream::poll(uint64_t submitted) {
  return with_pool([&] {
    const std::scoped_lock lock(mutex_);
    collect_finished();
    return open_.commands == nil && in_flight_.empty() ? submitted : collected_serial_;
  });
}

void MetalStream::wait_until_idle() {
  with_pool([&] {
    std::unique_lock lock(mutex_);
    commit();
    const uint64_t last = committed_;
    wait_while(lock, [&] { return !in_flight_.empty() && in_flight_.front().number <= last; });
    if (!failure_.empty())
      fail(ErrorKind::device,
           "Metal failed while running queued work: ", std::exchange(failure_, {}));
  });
}

}  // namespace tinsmith::metal
