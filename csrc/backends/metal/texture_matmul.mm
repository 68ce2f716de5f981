// The one launch plan outside ops/: its operands are Metal's own textures, not tensors.
#include <algorithm>
#include <bit>

#include "args/texture_matmul.h"
#include "backends/metal/compiler.h"
#include "backends/metal/guest.h"

namespace tinsmith::metal {
namespace {

template <typename... Parts>
[[noreturn]] void refuse(ErrorKind kind, const Parts&... parts) {
  fail(kind, "texture_matmul: ", parts...);
}

struct Format {
  MTLPixelFormat code;
  const char* element;
  NSUInteger channels;
};

constexpr Format formats[] = {
    {MTLPixelFormatR16Float, "half", 1},    {MTLPixelFormatR32Float, "float", 1},
    {MTLPixelFormatRG16Float, "half", 2},   {MTLPixelFormatRG32Float, "float", 2},
    {MTLPixelFormatRGBA16Float, "half", 4}, {MTLPixelFormatRGBA32Float, "float", 4}};

struct Operand {
  Format format;
  bool is_array;
  MTLSize size;  // its depth counts slices
};

void append(std::string& message, const Operand& operand) {
  message +=
      text(operand.size.height, " by ", operand.size.width, " texels of ", operand.format.channels,
           " in ", operand.is_array ? text("an array of ", operand.size.depth) : "a 2-D texture");
}

Operand checked(id<MTLTexture> texture, const char* name, MTLTextureUsage usage,
                id<MTLDevice> device) {
  if (texture.device != device)
    refuse(ErrorKind::value, name, " is not of the command buffer's MTLDevice");
  const MTLTextureType type = texture.textureType;
  if (type != MTLTextureType2DArray && type != MTLTextureType2D) {
    refuse(ErrorKind::type, name, "'s MTLTextureType is ", NSUInteger{type},
           ", but must be 2DArray or 2D");
  }
  const Format* format = std::ranges::find(formats, texture.pixelFormat, &Format::code);
  if (format == std::end(formats)) {
    refuse(ErrorKind::type, name, "'s MTLPixelFormat is ", NSUInteger{texture.pixelFormat},
           ", but must be R, RG or RGBA, in 16Float or 32Float");
  }
  if (texture.usage != MTLTextureUsageUnknown && (texture.usage & usage) == 0) {
    refuse(ErrorKind::value, name, "'s usage lacks MTLTextureUsageShader",
           usage == MTLTextureUsageShaderRead ? "Read" : "Write");
  }
  return {*format, type == MTLTextureType2DArray,
          MTLSizeMake(texture.width, texture.height, texture.arrayLength)};
}

void check_sizes(const Operand& a, const Operand& b, const Operand& out) {
  const auto insist = [&](bool holds, const char* rule) {
    if (!holds)
      refuse(ErrorKind::value, "a has ", a, ", b has ", b, ", and out has ", out, ", but ", rule);
  };
  for (const Operand* input : {&a, &b}) {
    insist(input->is_array == out.is_array && input->size.depth == out.size.depth &&
               input->format.channels == out.format.channels,
           "they must agree in type, slices and channels per texel");
  }
  insist(a.size.width == b.size.height, "a's columns must match b's rows");
  insist(out.size.height == a.size.height && out.size.width == b.size.width,
         "out must have a's rows and b's columns");
}

NSUInteger runs_of(NSUInteger total, NSUInteger run) { return total / run + (total % run != 0); }

// The shader counts four channels to a slice, whatever the format stores.
uint32_t channels_per_image(size_t given, const Operand& out) {
  if (given == 0) return texel_channels;
  const bool fits = (out.format.channels == texel_channels || given <= out.format.channels) &&
                    out.size.depth % runs_of(given, texel_channels) == 0;
  if (!fits)
    refuse(ErrorKind::value, "out has ", out, ", which is no whole number of images of ", given,
           " channels");
  return static_cast<uint32_t>(given);
}

// A SIMD-group lies along a row, where its lanes share a's texels and read b's side by side. Rows
// that share b's come next. What is left, as with one row, goes to more columns and then to slices.
MTLSize threadgroup_for(id<MTLComputePipelineState> state, MTLSize grid) {
  const NSUInteger limit = state.maxTotalThreadsPerThreadgroup;
  const NSUInteger lanes = std::min(state.threadExecutionWidth, limit);
  const NSUInteger budget = limit - limit % lanes;
  const NSUInteger columns = std::bit_ceil(grid.width);
  const NSUInteger step = std::min(columns, lanes);
  const NSUInteger down = std::min(grid.height, budget / step);
  const NSUInteger across = std::min(runs_of(grid.width, step), budget / (step * down)) * step;
  return MTLSizeMake(across, down, std::min(grid.depth, budget / (across * down)));
}

}  // namespace

void encode_texture_matmul(id<MTLCommandBuffer> commands, id<MTLTexture> a, id<MTLTexture> b,
                           id<MTLTexture> out, size_t channels) {
  with_pool([&] {
    check_uncommitted(commands);
    id<MTLDevice> device = commands.device;
    const Operand left = checked(a, "a", MTLTextureUsageShaderRead, device);
    const Operand right = checked(b, "b", MTLTextureUsageShaderRead, device);
    const Operand result = checked(out, "out", MTLTextureUsageShaderWrite, device);
    if (out == a || out == b) refuse(ErrorKind::value, "out must be neither a nor b");
    check_sizes(left, right, result);
    const TextureMatmulArgs args = {channels_per_image(channels, result)};

    const ShaderKey shader("texture_matmul.metal",
                           result.is_array ? "texture_matmul_array" : "texture_matmul_2d",
                           {result.format.element});
    id<MTLComputePipelineState> state =
        static_cast<const MetalPipeline&>(adopt_device(device, nil).pipelines().get(shader)).state;
    const MTLSize grid = result.size;
    const MTLSize threads = threadgroup_for(state, grid);

    id<MTLComputeCommandEncoder> encoder = required([commands computeCommandEncoder], "an encoder");
    [encoder setComputePipelineState:state];
    [encoder setBytes:&args length:sizeof args atIndex:0];
    [encoder setTexture:out atIndex:0];
    [encoder setTexture:a atIndex:1];
    [encoder setTexture:b atIndex:2];
    [encoder dispatchThreadgroups:MTLSizeMake(runs_of(grid.width, threads.width),
                                              runs_of(grid.height, threads.height),
                                              runs_of(grid.depth, threads.depth))
            threadsPerThreadgroup:threads];
    [encoder endEncoding];
  });
}

}  // namespace tinsmith::metal
