#include <cstring>

#include "classes.h"
#include "core/errors.h"

using metal_double::should_fail;
using metal_double::validate;
using metal_double::value;

namespace {

constexpr NSUInteger page_bytes = 16384;

// Fresh memory is not zero, and freed memory is NaN, so that a read of either shows. As on a Mac,
// it need not start a page, and the rest of its pages is mapped too.
std::shared_ptr<std::byte> poisoned_memory(NSUInteger length) {
  constexpr NSUInteger max_poisoned = NSUInteger{1} << 20;
  const auto poison = [=](void* data) {
    return std::memset(data, 0xff, std::min(length, max_poisoned));
  };
  constexpr NSUInteger lead = 256;
  auto* pages = static_cast<std::byte*>(
      std::aligned_alloc(page_bytes, (lead + length + page_bytes - 1) / page_bytes * page_bytes));
  return {static_cast<std::byte*>(poison(pages + lead)), [=](std::byte* data) {
            poison(data);
            std::free(pages);
          }};
}

}  // namespace

@implementation DoubleBuffer
- (NSUInteger)length {
  return bytes;
}
- (void*)contents {
  return _storageMode == MTLStorageModeShared ? memory.get() : nullptr;
}
- (uint64_t)gpuAddress {
  return reinterpret_cast<uintptr_t>(memory.get());
}
@end

@implementation DoubleFence
@end

@implementation MTLResidencySetDescriptor
@end

@implementation DoubleResidencySet {
  std::map<const void*, DoubleBuffer*> _wanted;
  std::map<const void*, DoubleBuffer*> _committed;
  std::vector<const void*> _changed;
  bool _is_requested;
}
- (void)requestResidency {
  _is_requested = true;
}
- (void)addAllocation:(id<MTLAllocation>)allocation {
  auto* buffer = static_cast<DoubleBuffer*>(allocation);
  _wanted[_changed.emplace_back(buffer->memory.get())] = buffer;
}
- (void)removeAllocation:(id<MTLAllocation>)allocation {
  _wanted.erase(_changed.emplace_back(static_cast<DoubleBuffer*>(allocation)->memory.get()));
}
- (void)commit {
  for (const void* memory : std::exchange(_changed, {})) {
    if (const auto old = _committed.extract(memory))
      metal_double::add("resident bytes", -static_cast<long>(old.mapped().length));
    if (const auto wanted = _wanted.find(memory); wanted != _wanted.end())
      metal_double::add("resident bytes",
                        static_cast<long>((_committed[memory] = wanted->second).length));
  }
}
- (bool)holds:(const void*)memory {
  return _is_requested && _committed.contains(memory);
}
@end

@interface DoubleDevice : NSObject <MTLDevice>
@end

@implementation DoubleDevice
- (NSString*)name {
  return [NSString stringWithUTF8String:"test double of Metal (not Apple hardware)"];
}
- (MTLSize)maxThreadsPerThreadgroup {
  return {1024, 1024, 1024};
}
- (NSUInteger)maxThreadgroupMemoryLength {
  return threadgroup_memory_bytes;
}
- (NSUInteger)maxBufferLength {
  return NSUInteger{3584} << 20;
}
- (uint64_t)recommendedMaxWorkingSetSize {
  return static_cast<uint64_t>(value("working set", long{5} << 30));
}
- (BOOL)supportsFamily:(MTLGPUFamily)family {
  return (family == MTLGPUFamilyMetal3 ? MTLGPUFamilyApple7 : family) <=
         value("family", MTLGPUFamilyApple7);
}
- (id<MTLCommandQueue>)newCommandQueue {
  if (should_fail("queue")) return nil;
  DoubleQueue* queue = [DoubleQueue new];
  queue.device = self;
  return queue;
}
- (id<MTLFence>)newFence {
  DoubleFence* fence = [DoubleFence new];
  fence->state = std::make_shared<Pass::Fence::element_type>();
  return fence;
}
- (id<MTLSharedEvent>)newSharedEvent {
  return [DoubleEvent new];
}
- (id<MTLResidencySet>)newResidencySetWithDescriptor:(MTLResidencySetDescriptor*)descriptor
                                               error:(__autoreleasing NSError**)error {
  validate(
      descriptor != nil && value("macos", 15) >= 15 && [self supportsFamily:MTLGPUFamilyMetal3],
      "residency sets need macOS 15 and the Metal3 family");
  if (!should_fail("residency set")) return [DoubleResidencySet new];
  *error = make_error("no more sets");
  return nil;
}

- (DoubleBuffer*)newEmptyBufferWithLength:(NSUInteger)length options:(MTLResourceOptions)options {
  validate(length > 0, "a buffer's length must not be zero");
  validate(length <= self.maxBufferLength, "a buffer must not exceed maxBufferLength");
  const bool is_tracked = (options & MTLResourceHazardTrackingModeUntracked) == 0;
  options &= ~MTLResourceHazardTrackingModeUntracked;
  validate(options == MTLResourceStorageModeShared || options == MTLResourceStorageModePrivate,
           "the double has shared and private storage only");
  if (should_fail("buffer")) return nil;
  DoubleBuffer* buffer = [DoubleBuffer new];
  buffer->bytes = length;
  buffer->is_tracked = is_tracked;
  buffer.device = self;
  buffer.storageMode =
      options == MTLResourceStorageModeShared ? MTLStorageModeShared : MTLStorageModePrivate;
  return buffer;
}

- (id<MTLBuffer>)newBufferWithLength:(NSUInteger)length options:(MTLResourceOptions)options {
  DoubleBuffer* buffer = [self newEmptyBufferWithLength:length options:options];
  if (buffer != nil) buffer->memory = poisoned_memory(length);
  return buffer;
}

- (id<MTLBuffer>)newBufferWithBytesNoCopy:(void*)pointer
                                   length:(NSUInteger)length
                                  options:(MTLResourceOptions)options
                              deallocator:(void (^)(void*, NSUInteger))deallocator {
  validate(reinterpret_cast<uintptr_t>(pointer) % page_bytes == 0 && length % page_bytes == 0,
           "a no-copy buffer must be whole pages");
  validate(deallocator == nil, "the double runs no deallocator");
  DoubleBuffer* buffer = [self newEmptyBufferWithLength:length options:options];
  if (buffer != nil) buffer->memory = {static_cast<std::byte*>(pointer), [](std::byte*) {}};
  return buffer;
}

- (id<MTLLibrary>)newLibraryWithSource:(NSString*)source
                               options:(MTLCompileOptions*)options
                                 error:(__autoreleasing NSError**)error {
  try {
    return compile_library(source.UTF8String, options);
  } catch (const tinsmith::Error& problem) {
    *error = make_error(problem.what());
    return nil;
  }
}

- (id<MTLComputePipelineState>)newComputePipelineStateWithFunction:(id<MTLFunction>)function
                                                             error:
                                                                 (__autoreleasing NSError**)error {
  try {
    DoubleKernel* kernel = compile_function(function);
    if (!should_fail("pipeline") &&
        (!kernel->uses_simdgroups || [self supportsFamily:MTLGPUFamilyApple6]))
      return kernel;
    *error = make_error("the function is not supported on this device");
  } catch (const tinsmith::Error& problem) {
    *error = make_error(problem.what());
  }
  return nil;
}

- (id<MTLComputePipelineState>)
    newComputePipelineStateWithFunction:(id<MTLFunction>)function
                                options:(MTLPipelineOption)options
                             reflection:(__autoreleasing MTLComputePipelineReflection**)reflection
                                  error:(__autoreleasing NSError**)error {
  id<MTLComputePipelineState> state = [self newComputePipelineStateWithFunction:function
                                                                          error:error];
  if (state != nil && options != MTLPipelineOptionNone)
    *reflection = reflect(static_cast<DoubleKernel*>(state));
  return state;
}

- (id<MTLTexture>)newTextureWithDescriptor:(MTLTextureDescriptor*)descriptor {
  if (should_fail("texture")) return nil;
  DoubleTexture* texture = [[DoubleTexture alloc] initWithDescriptor:descriptor];
  texture.device = self;
  return texture;
}
@end

id<MTLDevice> make_another_device() { return [DoubleDevice new]; }

id<MTLDevice> MTLCreateSystemDefaultDevice() {
  static auto* const only = new std::vector<id<MTLDevice>>{[DoubleDevice new]};
  return should_fail("device") ? nil : only->front();
}

NSArray<id<MTLDevice>>* MTLCopyAllDevices() {
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  return device != nil ? make_array({device}) : make_array({});
}
