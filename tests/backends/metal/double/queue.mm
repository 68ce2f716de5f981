// Queues, command buffers and encoders. Committed work runs as late as Metal would allow: only
// when something waits for it, so that a missing wait or an early free always shows. A queue made
// under the setting "gpu thread" instead runs it at once, on a thread of its own. Either way, what
// nothing puts in order runs backwards, so that a missing barrier or fence shows.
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

void add_in_order(std::deque<std::shared_ptr<Pass>>& pending, const std::shared_ptr<Pass>& pass) {
  for (const auto& wait : pass->waits) {
    if (const Pass::Fence fence = wait.lock()) pass->after.push_back(*fence);
  }
  for (const auto& update : pass->updates) {
    if (const Pass::Fence fence = update.lock()) *fence = pass;
  }
  for (const std::shared_ptr<Pass>& earlier : pending) {
    const auto is_shared = [&](const void* used) { return earlier->tracked.contains(used); };
    if (std::ranges::any_of(pass->tracked, is_shared)) pass->after.push_back(earlier);
  }
  pending.push_back(pass);
}

bool may_run(const std::shared_ptr<Pass>& pass) {
  return std::ranges::all_of(pass->after, [](const std::weak_ptr<Pass>& before) {
    const std::shared_ptr<Pass> alive = before.lock();
    return alive == nullptr || alive->has_run;
  });
}

void run(Pass& pass) {
  try {
    if (should_fail("execution"))
      tinsmith::fail(tinsmith::ErrorKind::device, "Caused GPU Timeout Error");
    validate(std::ranges::none_of(pass.unretained, &std::weak_ptr<void>::expired),
             "an object was released while a command buffer with unretained references needed it");
    for (const auto& step : pass.work) step();
  } catch (const tinsmith::Error& problem) {
    pass.failure = problem.what();
  }
  pass.has_run = true;
}

bool is_stalled() { return metal_double::value("stalled") != 0; }

}  // namespace

@class DoubleCommands;

@interface DoubleQueue () {
 @public
  std::mutex mutex;
  std::mutex running;  // for a queue with no thread
  std::deque<DoubleCommands*> committed;
  std::deque<std::shared_ptr<Pass>> pending;  // of those
  DoubleResidencySet* residency;
  bool has_thread;
  std::condition_variable has_work;
}
- (void)completeNext;
- (void)runUpTo:(const Pass&)wanted;
@end

@interface DoubleEvent () {
 @public
  DoubleQueue* queue;  // that signals it
  std::mutex mutex;
  std::condition_variable has_changed;
  uint64_t signaled;
}
@end

@interface DoubleCommands : NSObject <MTLCommandBuffer> {
 @public
  DoubleQueue* queue;
  std::vector<std::shared_ptr<Pass>> passes;
  std::vector<const void*> buffers;
  std::vector<std::pair<DoubleEvent*, uint64_t>> signals;
  std::vector<void (^)(id<MTLCommandBuffer>)> scheduled_handlers;
  std::vector<void (^)(id<MTLCommandBuffer>)> handlers;
  std::function<void()> status_action;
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
  Pass* pass;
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
  if (!should_fail("barrier") && (scope & MTLBarrierScopeBuffers) != 0) _unordered = 0;
}

- (void)checkOpen {
  validate(commands != nil, "the encoder has ended");
}

- (void)use:(const std::shared_ptr<void>&)life tracked:(bool)tracked {
  [self checkOpen];
  if (tracked) pass->tracked.insert(life.get());
  if (commands->is_unretained) return pass->unretained.push_back(life);
  pass->retained.push_back(life);
}

// Metal tracks a buffer, and not the memory that it may share with another.
- (std::byte*)useBuffer:(id<MTLBuffer>)used {
  auto* buffer = static_cast<DoubleBuffer*>(used);
  [self use:buffer->memory tracked:false];
  if (buffer->is_tracked) pass->tracked.insert((__bridge void*)buffer);
  metal_double::add(buffer->is_tracked ? "tracked bindings" : "untracked bindings");
  commands->buffers.push_back(buffer->memory.get());
  return buffer->memory.get();
}

- (void)copyTexels:(const TexelCopy&)copy {
  [self useBuffer:copy.buffer];
  [self use:static_cast<DoubleTexture*>(copy.texture)->texels tracked:true];
  pass->work.push_back(texel_copy(copy));
}

- (void)endEncoding {
  [self checkOpen];
  commands->is_encoding = false;
  commands = nil;
}

- (void)setComputePipelineState:(id<MTLComputePipelineState>)state {
  [self checkOpen];
  _state.kernel = static_cast<DoubleKernel*>(state);
  [self use:_state.kernel->compiled tracked:false];
}

- (void)bind:(BoundBuffer)buffer atIndex:(NSUInteger)index {
  [self checkOpen];
  validate(index < 31, "there are 31 buffer slots");
  _state.buffers[index] = std::move(buffer);
}

- (void)setBuffer:(id<MTLBuffer>)buffer offset:(NSUInteger)offset atIndex:(NSUInteger)index {
  validate(offset < buffer.length, "an offset must lie inside its buffer");
  [self bind:BoundBuffer{[self useBuffer:buffer], offset, buffer.length - offset} atIndex:index];
}

- (void)setBytes:(const void*)bytes length:(NSUInteger)length atIndex:(NSUInteger)index {
  validate(length <= most_set_bytes, "setBytes takes at most 4 KB");
  const std::shared_ptr<std::byte> copy(static_cast<std::byte*>(std::malloc(length)), std::free);
  std::memcpy(copy.get(), bytes, length);
  [self bind:BoundBuffer{copy.get(), 0, length} atIndex:index];
  pass->retained.push_back(copy);
}

- (void)setTexture:(id<MTLTexture>)texture atIndex:(NSUInteger)index {
  [self checkOpen];
  validate(index < 128, "there are 128 texture slots");
  _state.textures[index] = static_cast<DoubleTexture*>(texture);
  [self use:_state.textures[index]->texels tracked:true];
}

- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index {
  [self checkOpen];
  validate(length % 16 == 0, "a length of threadgroup memory must be a multiple of 16");
  _state.threadgroup_lengths[index] = length;
}

- (void)dispatchThreads:(MTLSize)size threadsPerThreadgroup:(MTLSize)threads {
  [self checkOpen];
  pass->work.insert(pass->work.end() - _unordered, dispatch_of(_state, size, threads));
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
  [self copyTexels:TexelCopy{true, buffer, offset, rowBytes, texture, slice, origin, size}];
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
  [self copyTexels:TexelCopy{false, buffer, offset, rowBytes, texture, slice, origin, size}];
}

- (Pass::Fence)useFence:(id<MTLFence>)fence {
  validate(fence != nil, "a fence must not be nil");
  const Pass::Fence state = static_cast<DoubleFence*>(fence)->state;
  [self use:state tracked:false];
  return state;
}

- (void)updateFence:(id<MTLFence>)fence {
  const Pass::Fence state = [self useFence:fence];
  pass->updates.push_back(state);
}

- (void)waitForFence:(id<MTLFence>)fence {
  const Pass::Fence state = [self useFence:fence];
  if (!should_fail("fence")) pass->waits.push_back(state);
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
  if (status_action) std::exchange(status_action, nullptr)();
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
  encoder->pass = passes.emplace_back(std::make_shared<Pass>()).get();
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

- (void)encodeSignalEvent:(id<MTLEvent>)event value:(uint64_t)value {
  [self checkIdle];
  DoubleEvent* signaled = signals.emplace_back(static_cast<DoubleEvent*>(event), value).first;
  const std::scoped_lock lock(signaled->mutex);
  signaled->queue = queue;
}

- (void)addScheduledHandler:(void (^)(id<MTLCommandBuffer>))block {
  validate(state < MTLCommandBufferStatusCommitted, "a handler must come before the commit");
  scheduled_handlers.push_back(block);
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
  if (!is_unretained) metal_double::add("retaining commits");
  for (const void* memory : buffers) {
    if ([queue->residency holds:memory]) metal_double::add("resident bindings");
  }
  const std::scoped_lock lock(queue->mutex);
  for (const std::shared_ptr<Pass>& pass : passes) add_in_order(queue->pending, pass);
  state = MTLCommandBufferStatusCommitted;
  queue->committed.push_back(self);
  queue->has_work.notify_one();
}

- (void)run {
  state = MTLCommandBufferStatusScheduled;
  for (const auto& handler : std::exchange(scheduled_handlers, {})) handler(self);
  _GPUStartTime = tinsmith::seconds_now();
  if (passes.empty() && should_fail("execution")) failure = "Caused GPU Timeout Error";
  for (const std::shared_ptr<Pass>& pass : std::exchange(passes, {})) {
    [queue runUpTo:*pass];
    if (failure.empty()) failure = pass->failure;
  }
  _GPUEndTime = tinsmith::seconds_now();
  for (const auto& signal : signals) {
    if (!failure.empty()) break;
    const std::scoped_lock lock(signal.first->mutex);
    signal.first->signaled = signal.second;
    signal.first->has_changed.notify_all();
  }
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
  while (is_stalled()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (queue->has_thread) return has_run_handlers.wait(false);
  const std::scoped_lock lock(queue->running);
  while (!has_run_handlers) [queue completeNext];
}
@end

void on_status(id<MTLCommandBuffer> commands, std::function<void()> action) {
  static_cast<DoubleCommands*>(commands)->status_action = std::move(action);
}

@implementation DoubleEvent
- (BOOL)waitUntilSignaledValue:(uint64_t)value timeoutMS:(uint64_t)milliseconds {
  std::unique_lock lock(mutex);
  const auto is_reached = [&] { return signaled >= value; };
  DoubleQueue* signaler = queue;
  if (is_reached() || signaler->has_thread || is_stalled())
    return has_changed.wait_for(lock, std::chrono::milliseconds(milliseconds), is_reached);
  lock.unlock();
  const std::scoped_lock running(signaler->running);
  std::unique_lock listing(signaler->mutex);
  const bool has_work = !signaler->committed.empty();
  listing.unlock();
  if (has_work) [signaler completeNext];
  lock.lock();
  return is_reached();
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

- (void)runUpTo:(const Pass&)wanted {
  while (!wanted.has_run) {
    std::unique_lock lock(mutex);
    const auto latest = std::find_if(pending.rbegin(), pending.rend(), may_run);
    const std::shared_ptr<Pass> pass = *latest;
    pending.erase(std::next(latest).base());
    lock.unlock();
    run(*pass);
  }
}

- (void)addResidencySet:(id<MTLResidencySet>)set {
  residency = static_cast<DoubleResidencySet*>(set);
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
