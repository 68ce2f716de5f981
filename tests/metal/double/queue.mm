// Queues, command buffers and encoders. Committed work runs as late as Metal would allow: only
// when something waits for it, so that a missing wait or an early free always shows.
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "backends/sim/scheduler.h"
#include "classes.h"
#include "core/errors.h"
#include "core/profiler.h"

using metal_double::should_fail;
using metal_double::validate;

namespace {

constexpr size_t max_unfinished = 64;
constexpr NSUInteger max_inline_bytes = 4096;

struct Slot {
  std::shared_ptr<std::byte> memory;
  NSUInteger offset;
};

std::array<uint32_t, 3> extent_of(MTLSize size) {
  validate(size.width * size.height * size.depth > 0, "a dispatch must not be empty");
  return {static_cast<uint32_t>(size.width), static_cast<uint32_t>(size.height),
          static_cast<uint32_t>(size.depth)};
}

}  // namespace

@class DoubleCommands;

@interface DoubleQueue () {
 @public
  std::mutex mutex;
  std::deque<DoubleCommands*> committed;
}
@end

@interface DoubleCommands : NSObject <MTLCommandBuffer> {
 @public
  DoubleQueue* queue;
  std::vector<std::function<void()>> work;
  std::atomic<MTLCommandBufferStatus> state;
  std::string failure;
  bool is_encoding;
}
@end

@interface DoubleEncoder : NSObject <MTLComputeCommandEncoder, MTLBlitCommandEncoder> {
 @public
  DoubleCommands* commands;  // nil once it has ended
}
@end

@implementation DoubleEncoder {
  DoubleKernel* _kernel;
  std::map<NSUInteger, Slot> _slots;
}

- (void)checkOpen {
  validate(commands != nil, "the encoder has ended");
}

- (void)endEncoding {
  [self checkOpen];
  commands->is_encoding = false;
  commands = nil;
}

- (void)setComputePipelineState:(id<MTLComputePipelineState>)state {
  [self checkOpen];
  _kernel = static_cast<DoubleKernel*>(state);
}

- (void)bind:(Slot)slot atIndex:(NSUInteger)index {
  [self checkOpen];
  validate(index < tinsmith::max_bindings, "there are 31 buffer slots");
  _slots[index] = std::move(slot);
}

- (void)setBuffer:(id<MTLBuffer>)buffer offset:(NSUInteger)offset atIndex:(NSUInteger)index {
  validate(offset < buffer.length, "an offset must lie inside its buffer");
  [self bind:Slot{static_cast<DoubleBuffer*>(buffer)->memory, offset} atIndex:index];
}

- (void)setBytes:(const void*)bytes length:(NSUInteger)length atIndex:(NSUInteger)index {
  validate(length <= max_inline_bytes, "setBytes takes at most 4 KB");
  const std::shared_ptr<std::byte> copy(static_cast<std::byte*>(std::malloc(length)), std::free);
  std::memcpy(copy.get(), bytes, length);
  [self bind:Slot{copy, 0} atIndex:index];
}

- (void)dispatchThreadgroups:(MTLSize)groups threadsPerThreadgroup:(MTLSize)threads {
  [self checkOpen];
  validate(_kernel != nil, "a dispatch needs a pipeline");
  validate(threads.width * threads.height * threads.depth <= _kernel.maxTotalThreadsPerThreadgroup,
           "too many threads for the pipeline");
  validate(groups.width * threads.width <= UINT32_MAX, "a grid's width must fit in 32 bits");
  for (const auto& parameter : _kernel->parameters) {
    if (parameter.buffer_index < 0) continue;
    const auto slot = _slots.find(static_cast<NSUInteger>(parameter.buffer_index));
    validate(slot != _slots.end(), "a buffer slot is unbound");
    validate(slot->second.offset % _kernel->module->alignments[parameter.buffer_index] == 0,
             "an offset must be aligned for its element type");
  }
  metal_double::add("dispatches");
  commands->work.emplace_back([kernel = _kernel, slots = _slots,
                               grid = tinsmith::Grid{extent_of(groups), extent_of(threads)}] {
    std::array<const void*, tinsmith::max_bindings> addresses{};
    for (const auto& [index, slot] : slots) addresses[index] = slot.memory.get() + slot.offset;
    tinsmith::sim::run(
        {*kernel->module, kernel->entry, addresses.data(), grid, threadgroup_memory_bytes});
  });
}

// Work here always runs in order, so a fence has nothing to do.
- (void)updateFence:(id<MTLFence>)fence {
  [self checkOpen];
  validate(fence != nil, "a fence must not be nil");
}

- (void)waitForFence:(id<MTLFence>)fence {
  [self updateFence:fence];
}

- (void)copyFromBuffer:(id<MTLBuffer>)source
          sourceOffset:(NSUInteger)from
              toBuffer:(id<MTLBuffer>)target
     destinationOffset:(NSUInteger)to
                  size:(NSUInteger)size {
  [self checkOpen];
  validate((from | to | size) % 4 == 0, "a blit moves whole words");
  validate(from + size <= source.length && to + size <= target.length,
           "a blit must stay inside its buffers");
  metal_double::add("blits");
  commands->work.emplace_back([=] {
    std::memcpy(static_cast<std::byte*>(target.contents) + to,
                static_cast<std::byte*>(source.contents) + from, size);
  });
}
@end

@implementation DoubleCommands
@synthesize GPUStartTime = _GPUStartTime;
@synthesize GPUEndTime = _GPUEndTime;

- (MTLCommandBufferStatus)status {
  return state;
}

- (NSError*)error {
  return state == MTLCommandBufferStatusError ? make_error(failure) : nil;
}

- (void)checkIdle {
  validate(state == MTLCommandBufferStatusNotEnqueued, "the command buffer is committed already");
  validate(!is_encoding, "an encoder is still open");
}

- (DoubleEncoder*)encoder {
  [self checkIdle];
  if (should_fail("encoder")) return nil;
  DoubleEncoder* encoder = [DoubleEncoder new];
  encoder->commands = self;
  is_encoding = true;
  metal_double::add("encoders");
  return encoder;
}

- (id<MTLComputeCommandEncoder>)computeCommandEncoder {
  return [self encoder];
}

- (id<MTLBlitCommandEncoder>)blitCommandEncoder {
  return [self encoder];
}

- (void)commit {
  [self checkIdle];
  metal_double::add("commits");
  const std::scoped_lock lock(queue->mutex);
  state = MTLCommandBufferStatusCommitted;
  queue->committed.push_back(self);
}

- (void)run {
  _GPUStartTime = tinsmith::seconds_now();
  try {
    if (should_fail("execution"))
      tinsmith::fail(tinsmith::ErrorKind::device, "Caused GPU Timeout Error");
    for (const auto& step : work) step();
  } catch (const tinsmith::Error& problem) {
    failure = problem.what();
  }
  work.clear();
  _GPUEndTime = tinsmith::seconds_now();
  state = failure.empty() ? MTLCommandBufferStatusCompleted : MTLCommandBufferStatusError;
}

- (void)waitUntilCompleted {
  validate(state != MTLCommandBufferStatusNotEnqueued,
           "waiting for a command buffer that is not committed would hang");
  const std::scoped_lock lock(queue->mutex);
  for (; state == MTLCommandBufferStatusCommitted; queue->committed.pop_front())
    [queue->committed.front() run];
}
@end

@implementation DoubleQueue
- (id<MTLCommandBuffer>)commandBuffer {
  const std::scoped_lock lock(mutex);
  validate(committed.size() < max_unfinished,
           "a queue holds at most 64 unfinished command buffers");
  if (should_fail("command buffer")) return nil;
  DoubleCommands* commands = [DoubleCommands new];
  commands->queue = self;
  return commands;
}
@end
