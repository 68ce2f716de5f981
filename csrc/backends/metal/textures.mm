#include "backends/metal/textures.h"

#include "core/errors.h"
#include "msl/prelude/abi.h"

namespace tinsmith::metal {
namespace {

struct Formats {
  DType stored;
  bool gives_floats;
  MTLPixelFormat one;
  MTLPixelFormat two;
  MTLPixelFormat four;
};

#define TINSMITH_CHANNELS(kind) \
  MTLPixelFormatR##kind, MTLPixelFormatRG##kind, MTLPixelFormatRGBA##kind
constexpr Formats format_table[] = {{DType::float32, true, TINSMITH_CHANNELS(32Float)},
                                    {DType::float16, true, TINSMITH_CHANNELS(16Float)},
                                    {DType::uint8, true, TINSMITH_CHANNELS(8Unorm)},
                                    {DType::int8, true, TINSMITH_CHANNELS(8Snorm)},
                                    {DType::uint16, true, TINSMITH_CHANNELS(16Unorm)},
                                    {DType::int16, true, TINSMITH_CHANNELS(16Snorm)},
                                    {DType::uint8, false, TINSMITH_CHANNELS(8Uint)},
                                    {DType::int8, false, TINSMITH_CHANNELS(8Sint)},
                                    {DType::uint16, false, TINSMITH_CHANNELS(16Uint)},
                                    {DType::int16, false, TINSMITH_CHANNELS(16Sint)},
                                    {DType::uint32, false, TINSMITH_CHANNELS(32Uint)},
                                    {DType::int32, false, TINSMITH_CHANNELS(32Sint)}};
#undef TINSMITH_CHANNELS

MTLPixelFormat format_of(const Slot& slot, DType stored, unsigned channels) {
  for (const Formats& formats : format_table) {
    if (formats.stored != stored || formats.gives_floats != is_float(slot.element.value_or(stored)))
      continue;
    if (channels == 4) return formats.four;
    return channels == 2 ? formats.two : formats.one;
  }
  fail(ErrorKind::type, "Metal has no texture of ", stored);
}

}  // namespace

StagedTexture::StagedTexture(const Slot& slot, NSUInteger index, const Binding& binding,
                             const Allocation& allocation)
    : index_(index), binding_(&binding), allocation_(&allocation) {
  const auto& layout = binding.as<msl_abi::TextureLayout>();
  MTLTextureDescriptor* descriptor = [MTLTextureDescriptor new];
  descriptor.textureType = slot.is_layered ? MTLTextureType2DArray : MTLTextureType2D;
  descriptor.pixelFormat = format_of(slot, binding.dtype, layout.channels);
  descriptor.width = layout.width;
  descriptor.height = layout.height;
  descriptor.arrayLength = layout.layers;
  descriptor.storageMode = MTLStorageModePrivate;
  descriptor.usage = MTLTextureUsageShaderRead | (binding.written ? MTLTextureUsageShaderWrite : 0);
  texture_ = [allocation.buffer.device newTextureWithDescriptor:descriptor];
  if (texture_ == nil)
    fail(ErrorKind::memory, "metal is out of memory for a texture of ", binding.length, " bytes");
}

template <typename Copy>
void StagedTexture::for_each_layer(const Copy& copy) const {
  const auto& layout = binding_->as<msl_abi::TextureLayout>();
  const NSUInteger row = NSUInteger{layout.width} * layout.channels *
                         static_cast<NSUInteger>(size_of(binding_->dtype));
  for (NSUInteger layer = 0; layer < layout.layers; ++layer) {
    copy(allocation_->buffer,
         binding_->address() - allocation_->start + layer * layout.height * row, row,
         MTLSizeMake(layout.width, layout.height, 1), layer);
  }
}

// One that is only written is copied in too, for the texels that the kernel leaves alone.
void StagedTexture::copy_in(id<MTLBlitCommandEncoder> blit) const {
  for_each_layer(
      [&](id<MTLBuffer> buffer, NSUInteger offset, NSUInteger row, MTLSize size, NSUInteger layer) {
        [blit copyFromBuffer:buffer
                   sourceOffset:offset
              sourceBytesPerRow:row
            sourceBytesPerImage:0
                     sourceSize:size
                      toTexture:texture_
               destinationSlice:layer
               destinationLevel:0
              destinationOrigin:MTLOrigin{}];
      });
}

void StagedTexture::copy_out(id<MTLBlitCommandEncoder> blit) const {
  if (!binding_->written) return;
  for_each_layer(
      [&](id<MTLBuffer> buffer, NSUInteger offset, NSUInteger row, MTLSize size, NSUInteger layer) {
        [blit copyFromTexture:texture_
                         sourceSlice:layer
                         sourceLevel:0
                        sourceOrigin:MTLOrigin {}
                          sourceSize:size
                            toBuffer:buffer
                   destinationOffset:offset
              destinationBytesPerRow:row
            destinationBytesPerImage:0];
      });
}

}  // namespace tinsmith::metal
