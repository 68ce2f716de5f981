// The classes that the double's files share.
#pragma once

#import <Metal/Metal.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "backends/sim/kernel.h"
#include "controls.h"

NSError* make_error(const std::string& description);
NSArray* make_array(std::vector<id> objects);

@interface DoubleBuffer : NSObject <MTLBuffer> {
 @public
  std::shared_ptr<std::byte> memory;
  NSUInteger bytes;
}
@property(nonatomic) id<MTLDevice> device;
@property(nonatomic) MTLStorageMode storageMode;
@end

@interface DoubleTexture : NSObject <MTLTexture> {
 @public
  std::vector<std::byte> texels;
  msl_abi::TextureLayout layout;
  NSUInteger texel_bytes;
  bool gives_floats;
}
@property(nonatomic) id<MTLDevice> device;
- (instancetype)initWithDescriptor:(MTLTextureDescriptor*)descriptor;
// For another library, which would not see where the members lie.
- (void*)contents;
@end

// Both the function and the pipeline that is made of it.
@interface DoubleKernel : NSObject <MTLFunction, MTLComputePipelineState> {
 @public
  std::unique_ptr<tinsmith::sim::Kernel> compiled;
  bool uses_simdgroups;
}
@end

@interface DoubleQueue : NSObject <MTLCommandQueue>
@property(nonatomic) id<MTLDevice> device;
@end

// As a second GPU would be.
id<MTLDevice> make_another_device();

id<MTLLibrary> compile_library(const std::string& source, MTLCompileOptions* options);

MTLComputePipelineReflection* reflect(DoubleKernel* kernel);

struct BoundBuffer {
  std::shared_ptr<std::byte> memory;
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

// These check the work, and return it to be done later. `size` counts threads.
std::function<void()> dispatch_of(const EncoderState& state, MTLSize size, MTLSize threads);
std::function<void()> texel_copy(const TexelCopy& copy);

inline constexpr NSUInteger threadgroup_memory_bytes = 32768;
