// The classes that the double's files share.
#pragma once

#import <Metal/Metal.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "backends/sim/kernel.h"
#include "controls.h"

NSError* make_error(const std::string& description);
NSArray* make_array(std::vector<id> objects);
NSDictionary* make_dictionary(std::map<std::string, id> entries);

@interface DoubleBuffer : NSObject <MTLBuffer> {
 @public
  std::shared_ptr<std::byte> memory;
  NSUInteger bytes;
  bool is_tracked;
}
@property(nonatomic) id<MTLDevice> device;
@property(nonatomic) MTLStorageMode storageMode;
@end

@interface DoubleTexture : NSObject <MTLTexture> {
 @public
  std::shared_ptr<std::vector<std::byte>> texels;
  msl_abi::TextureLayout layout;
  NSUInteger texel_bytes;
  bool gives_floats;
}
@property(nonatomic) id<MTLDevice> device;
- (instancetype)initWithDescriptor:(MTLTextureDescriptor*)descriptor;
// For another library, which would not see where the members lie.
- (void*)contents;
@end

@interface DoubleKernel : NSObject <MTLComputePipelineState> {
 @public
  std::shared_ptr<tinsmith::sim::Kernel> compiled;
  std::vector<bool> is_switched_off;  // for each slot
  bool uses_simdgroups;
}
@end

// What one encoder encodes. Only fences and tracked resources order it after another.
struct Pass {
  std::vector<std::function<void()>> work;
  std::set<const void*> tracked;
  // What it uses, by whether its command buffer keeps that alive.
  std::vector<std::shared_ptr<void>> retained;
  std::vector<std::weak_ptr<void>> unretained;
  // A fence is the last committed pass that updated it.
  using Fence = std::shared_ptr<std::weak_ptr<Pass>>;
  std::vector<std::weak_ptr<Fence::element_type>> waits, updates;
  std::vector<std::weak_ptr<Pass>> after;
  bool has_run = false;
  std::string failure;
};

@interface DoubleFence : NSObject <MTLFence> {
 @public
  Pass::Fence state;
}
@end

@interface DoubleEvent : NSObject <MTLSharedEvent>
@end

@interface DoubleResidencySet : NSObject <MTLResidencySet>
// As of its last commit.
- (bool)holds:(const void*)memory;
@end

@interface DoubleQueue : NSObject <MTLCommandQueue>
@property(nonatomic) id<MTLDevice> device;
@end

// As a second GPU would be.
id<MTLDevice> make_another_device();

id<MTLLibrary> compile_library(const std::string& source, MTLCompileOptions* options);

// The simulator's compiler runs only now, so that a kernel that is never used costs nothing.
DoubleKernel* compile_function(id<MTLFunction> function);

MTLDataType data_type(tinsmith::DType element, int64_t width);
MTLComputePipelineReflection* reflect(DoubleKernel* kernel);

// Runs when anything asks that command buffer for its status, as another thread might just then.
void on_status(id<MTLCommandBuffer> commands, std::function<void()> action);

struct BoundBuffer {
  std::byte* memory;
  NSUInteger offset;
  NSUInteger length;
};

struct EncoderState {
  DoubleKernel* kernel;
  std::map<NSUInteger, BoundBuffer> buffers;
  std::map<NSUInteger, DoubleTexture*> textures;
  std::map<NSUInteger, NSUInteger> threadgroup_lengths;
};

struct TexelCopy {
  bool is_into_texture;
  id<MTLBuffer> buffer;
  NSUInteger offset;
  NSUInteger row_bytes;
  id<MTLTexture> texture;
  NSUInteger layer;
  MTLOrigin origin;
  MTLSize size;
};

// These check the work, and return it to be done later. It keeps nothing alive. `size` counts
// threads.
std::function<void()> dispatch_of(const EncoderState& state, MTLSize size, MTLSize threads);
std::function<void()> texel_copy(const TexelCopy& copy);

inline constexpr NSUInteger threadgroup_memory_bytes = 32768;
