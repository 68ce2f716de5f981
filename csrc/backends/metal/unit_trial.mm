#include "backends/metal/unit_trial.h"

#include <algorithm>
#include <span>

#include "args/walk.h"
#include "core/pipelines/embedded.h"

namespace tinsmith::metal {

bool should_have_matmul2d(id<MTLDevice> device) {
  // By its number, which an SDK before macOS 26's has no name for.
  constexpr auto apple10 = static_cast<MTLGPUFamily>(1010);
  const NSOperatingSystemVersion macos = NSProcessInfo.processInfo.operatingSystemVersion;
  // macOS 26 calls itself 16.0 to a program that was linked with an older SDK.
  const bool is_new_enough =
      macos.majorVersion == 26 ? macos.minorVersion >= 2 : macos.majorVersion >= 16;
  return is_new_enough && [device supportsFamily:apple10] != NO;
}

std::string try_matmul2d(id<MTLDevice> device, Compiler& compiler) {
  constexpr size_t count = size_t{32} * 32;
  const std::string entry = text("unit_trial<", cooperative_unit_name, ">");
  std::unique_ptr<Pipeline> pipeline;
  try {
    pipeline = compiler.compile(
        {with_needed_macros(flatten(shader_files(), "unit_trial.metal"), entry), entry, true});
  } catch (const Error& error) {
    return error.what();
  }
  id<MTLBuffer> results = required([device newBufferWithLength:2 * count * sizeof(float)
                                                       options:MTLResourceStorageModeShared],
                                   "a buffer");
  const std::span values(static_cast<float*>(results.contents), 2 * count);
  std::ranges::fill(values.first(count), 0.5F);
  std::ranges::fill(values.last(count), 1.5F);
  id<MTLCommandQueue> queue = required([device newCommandQueue], "a command queue");
  id<MTLCommandBuffer> commands = required([queue commandBuffer], "a command buffer");
  id<MTLComputeCommandEncoder> encoder = required([commands computeCommandEncoder], "an encoder");
  [encoder setComputePipelineState:static_cast<MetalPipeline&>(*pipeline).state];
  [encoder setBuffer:results offset:0 atIndex:0];
  [encoder dispatchThreadgroups:MTLSizeMake(1, 1, 1)
          threadsPerThreadgroup:MTLSizeMake(simd_width, 1, 1)];
  [encoder endEncoding];
  [commands commit];
  [commands waitUntilCompleted];
  if (commands.status == MTLCommandBufferStatusError) return describe(commands.error);
  return std::ranges::equal(values.first(count), values.last(count))
             ? ""
             : "a trial product differs from the plain one";
}

}  // namespace tinsmith::metal
