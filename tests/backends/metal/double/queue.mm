// Queues, command buffers and encoders. Committed work runs as late as Metal would allow: only
// when something waits for it, so that a missing wait or an early free always shows. A queue made
// under the setting "gpu thread" instead runs it at once, on a thread of its own.
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>

#include <mutex>
#include <thread>

#include "classes.h"
#include "core/errors.h"
#include "core/streams/profiler.h"

using metal_double::should_fail;
using metal_double::validate;

namespace {

constexpr size_t max_unfinished = 64;
constexpr NSUInteger most_set_bytes = 4096;

}  // namespace

@class DoubleCommands;

@interface DoubleQueue () {
 @public
  std::mutex mutex;
  std::mutex running;  // for a queue with no thread
  std::deque<DoubleCommands*> committed;
  bool has_thread;
  std::condition_variable has_work;
}
- (void)completeNext;
@end

@interface DoubleCommands : NSObject <MTLCommandBuffer> {
 @public
  DoubleQueue* queue;
  std::vector<std::function<void()>> work;
  std::vector<void (^)(id<MTLCommandBuffer>)> handlers;
  std::atomic<MTLCommandBufferStatus> state;
  std::atomic<bool> has_run_handlers;
  std::string failure;
  bool is_encoding;
  bool is_unretained;
}
- (void)complete;
@end

@interface DoubleEncoder : NSObject <MTLComputeCommandEncoder, MTLBlitCommandEncoder> {
 @public
  DoubleCommands* commands;  // nil once it has ended
}
@property(nonatomic) MTLDispatchType dispatchType;
@end

@implementation DoubleEncoder {
  EncoderState _state;
  ptrdiff_t _unordered;  // the dispatches since the last barrier, in a concurrent encoder
}

- (id<MTLDevice>)device {
  [self checkOpen];
  return commands.device;
}

- (void)memoryBarrierWithScope:(MTLBarrierScope)scope {
  [self checkOpen];
  metal_double::add("barriers");
  if ((scope & MTLBarrierScopeBuffers) != 0) _unordered = 0;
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
  _state.kernel = static_cast<DoubleKernel*>(state);
}

- (void)bind:(BoundBuffer)buffer atIndex:(NSUInteger)index {
  [self checkOpen];
  validate(index < 31, "there are 31 buffer slots");
  _state.buffers[index] = std::move(buffer);
}

- (void)setBuffer:(id<MTLBuffer>)buffer offset:(NSUInteger)offset atIndex:(NSUInteger)index {
  validate(offset < buffer.length, "an offset must lie inside its buffer");
  [self checkOpen];
  std::shared_ptr<std::byte> memory = static_cast<DoubleBuffer*>(buffer)->memory;
  if (commands->is_unretained) memory = {std::shared_ptr<void>(), memory.get()};
  [self bind:BoundBuffer{memory, offset, buffer.length - offset} atIndex:index];
}

- (void)setBytes:(const void*)bytes length:(NSUInteger)length atIndex:(NSUInteger)index {
  validate(length <= most_set_bytes, "setBytes takes at most 4 KB");
  const std::shared_ptr<std::byte> copy(static_cast<std::byte*>(std::malloc(length)), std::free);
  std::memcpy(copy.get(), bytes, length);
  [self bind:BoundBuffer{copy, 0, length} atIndex:index];
}

- (void)setTexture:(id<MTLTexture>)texture atIndex:(NSUInteger)index {
  [self checkOpen];
  validate(index < 128, "there are 128 texture slots");
  _state.textures[index] = static_cast<DoubleTexture*>(texture);
}

- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index {
  [self checkOpen];
  validate(length % 16 == 0, "a length of threadgroup memory must be a multiple of 16");
  _state.threadgroup_lengths[index] = length;
}

- (void)dispatchThreads:(MTLSize)size threadsPerThreadgroup:(MTLSize)threads {
  [self checkOpen];
  // Concurrent dispatches run backwards, so that a missing barrier shows.
  commands->work.insert(commands->work.end() - _unordered, dispatch_of(_state, size, threads));
  if (_dispatchType == MTLDispatchTypeConcurrent) ++_unordered;
}

- (void)dispatchThreadgroups:(MTLSize)groups threadsPerThreadgroup:(MTLSize)threads {
  [self dispatchThreads:MTLSizeMake(groups.width * threads.width, groups.height * threads.height,
                                    groups.depth * threads.depth)
      threadsPerThreadgroup:threads];
}

- (void)copyFromBuffer:(id<MTLBuffer>)buffer
           sourceOffset:(NSUInteger)offset
      sourceBytesPerRow:(NSUInteger)rowBytes
    sourceBytesPerImage:(NSUInteger)imageBytes
             sourceSize:(MTLSize)size
              toTexture:(id<MTLTexture>)texture
       destinationSlice:(NSUInteger)slice
       destinationLevel:(NSUInteger)level
      destinationOrigin:(MTLOrigin)origin {
  [self checkOpen];
  validate(level == 0 && imageBytes == 0, "a 2-D blit has one level and no images");
  commands->work.push_back(
      texel_copy({true, buffer, offset, rowBytes, texture, slice, origin, size}));
}

- (void)copyFromTexture:(id<MTLTexture>)texture
                 sourceSlice:(NSUInteger)slice
                 sourceLevel:(NSUInteger)level
                sourceOrigin:(MTLOrigin)origin
                  sourceSize:(MTLSize)size
                    toBuffer:(id<MTLBuffer>)buffer
           destinationOffset:(NSUInteger)offset
      destinationBytesPerRow:(NSUInteger)rowBytes
    destinationBytesPerImage:(NSUInteger)imageBytes {
  [self checkOpen];
  validate(level == 0 && imageBytes == 0, "a 2-D blit has one level and no images");
  commands->work.push_back(
      texel_copy({false, buffer, offset, rowBytes, texture, slice, origin, size}));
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

- (id<MTLDevice>)device {
  return queue.device;
}

- (id<MTLCommandQueue>)commandQueue {
  return queue;
}

- (MTLCommandBufferStatus)status {
  return state;
}

- (NSError*)error {
  return state == MTLCommandBufferStatusError ? make_error(failure) : nil;
}

- (void)checkIdle {
  validate(state < MTLCommandBufferStatusCommitted, "the command buffer is committed already");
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

- (id<MTLComputeCommandEncoder>)computeCommandEncoderWithDispatchType:(MTLDispatchType)type {
  DoubleEncoder* encoder = [self encoder];
  encoder.dispatchType = type;
  return encoder;
}

- (id<MTLBlitCommandEncoder>)blitCommandEncoder {
  return [self encoder];
}

- (void)addCompletedHandler:(void (^)(id<MTLCommandBuffer>))block {
  validate(state < MTLCommandBufferStatusCommitted, "a handler must come before the commit");
  handlers.push_back(block);
}

// It takes its place only when it is committed.
- (void)enqueue {
  [self checkIdle];
  state = MTLCommandBufferStatusEnqueued;
}

- (void)commit {
  [self checkIdle];
  metal_double::add("commits");
  const std::scoped_lock lock(queue->mutex);
  state = MTLCommandBufferStatusCommitted;
  queue->committed.push_back(self);
  queue->has_work.notify_one();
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

- (void)complete {
  @autoreleasepool {
    [self run];
    for (const auto& handler : std::exchange(handlers, {})) handler(self);
  }
  has_run_handlers = true;
  has_run_handlers.notify_all();
  metal_double::add("completions");
}

- (void)waitUntilCompleted {
  validate(state >= MTLCommandBufferStatusCommitted,
           "waiting for a command buffer that is not committed would hang");
  if (queue->has_thread) return has_run_handlers.wait(false);
  const std::scoped_lock lock(queue->running);
  while (!has_run_handlers) [queue completeNext];
}
@end

@implementation DoubleQueue
- (instancetype)init {
  self = [super init];
  has_thread = metal_double::value("gpu thread") != 0;
  if (has_thread) std::thread([queue = self] { [queue serve]; }).detach();
  return self;
}

// For as long as the process lasts.
- (void)serve {
  for (;;) [self completeNext];
}

- (void)completeNext {
  std::unique_lock lock(mutex);
  has_work.wait(lock, [&] { return !committed.empty(); });
  DoubleCommands* next = committed.front();
  committed.pop_front();
  lock.unlock();
  [next complete];
}

- (id<MTLCommandBuffer>)commandBuffer {
  const std::scoped_lock lock(mutex);
  validate(committed.size() < max_unfinished,
           "a queue holds at most 64 unfinished command buffers");
  if (should_fail("command buffer")) return nil;
  DoubleCommands* commands = [DoubleCommands new];
  commands->queue = self;
  return commands;
}

- (id<MTLCommandBuffer>)commandBufferWithUnretainedReferences {
  auto* commands = static_cast<DoubleCommands*>([self commandBuffer]);
  if (commands != nil) commands->is_unretained = true;
  return commands;
}
@end
