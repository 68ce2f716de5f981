// Textures, which lie in the simulator's own layout.
#include <cstring>

#include "classes.h"

using metal_double::validate;
using tinsmith::DType;

namespace {

struct Format {
  DType stored;
  bool gives_floats;
  std::array<NSUInteger, 3> codes;  // for 1, 2 and 4 channels
};

// By number, so that a mistake in the back end's table does not repeat itself here.
constexpr Format formats[] = {
    {DType::uint8, true, {10, 30, 70}},    {DType::int8, true, {12, 32, 72}},
    {DType::uint8, false, {13, 33, 73}},   {DType::int8, false, {14, 34, 74}},
    {DType::uint16, true, {20, 60, 110}},  {DType::int16, true, {22, 62, 112}},
    {DType::uint16, false, {23, 63, 113}}, {DType::int16, false, {24, 64, 114}},
    {DType::float16, true, {25, 65, 115}}, {DType::uint32, false, {53, 103, 123}},
    {DType::int32, false, {54, 104, 124}}, {DType::float32, true, {55, 105, 125}}};

}  // namespace

@implementation MTLTextureDescriptor
- (instancetype)init {
  self = [super init];
  _textureType = MTLTextureType2D;
  _pixelFormat = MTLPixelFormatRGBA8Unorm;
  _width = _height = _arrayLength = 1;
  _usage = MTLTextureUsageShaderRead;
  return self;
}
@end

@implementation DoubleTexture
@synthesize textureType = _textureType;
@synthesize pixelFormat = _pixelFormat;
@synthesize usage = _usage;
@synthesize storageMode = _storageMode;

- (instancetype)initWithDescriptor:(MTLTextureDescriptor*)descriptor {
  self = [super init];
  _textureType = descriptor.textureType;
  _pixelFormat = descriptor.pixelFormat;
  _usage = descriptor.usage;
  _storageMode = descriptor.storageMode;
  validate(descriptor.width - 1 < 16384 && descriptor.height - 1 < 16384,
           "a texture's sides are from 1 to 16384");
  validate(descriptor.arrayLength - 1 < (_textureType == MTLTextureType2DArray ? 2048U : 1U),
           "a texture has one layer, and an array 1 to 2048");
  for (const Format& format : formats) {
    for (unsigned width = 0; width < 3; ++width) {
      if (format.codes[width] != _pixelFormat) continue;
      layout = {static_cast<unsigned>(descriptor.width), static_cast<unsigned>(descriptor.height),
                static_cast<unsigned>(descriptor.arrayLength), 1U << width,
                static_cast<msl_abi::Element>(format.stored)};
      gives_floats = format.gives_floats;
      texel_bytes = static_cast<NSUInteger>(size_of(format.stored)) << width;
    }
  }
  validate(texel_bytes > 0, "the pixel format is unknown");
  texels = std::make_shared<std::vector<std::byte>>(
      texel_bytes * layout.width * layout.height * layout.layers, std::byte{0xff});
  return self;
}

- (void*)contents {
  return texels->data();
}
- (NSUInteger)width {
  return layout.width;
}
- (NSUInteger)height {
  return layout.height;
}
- (NSUInteger)arrayLength {
  return layout.layers;
}
@end

std::function<void()> texel_copy(const TexelCopy& copy) {
  auto* texture = static_cast<DoubleTexture*>(copy.texture);
  const NSUInteger texel = texture->texel_bytes;
  const NSUInteger row = copy.size.width * texel;
  validate(copy.layer < texture.arrayLength && copy.size.depth == 1 &&
               copy.origin.x + copy.size.width <= texture.width &&
               copy.origin.y + copy.size.height <= texture.height,
           "a blit must stay inside its texture");
  validate(copy.offset % texel == 0 && copy.row_bytes % texel == 0 && copy.row_bytes >= row,
           "a blit's offset and rows are whole texels");
  validate(copy.offset + (copy.size.height - 1) * copy.row_bytes + row <= copy.buffer.length,
           "a blit must stay inside its buffers");
  const NSUInteger line = copy.layer * texture.height + copy.origin.y;
  std::byte* first_texel = texture->texels->data() + (line * texture.width + copy.origin.x) * texel;
  std::byte* first_byte = static_cast<DoubleBuffer*>(copy.buffer)->memory.get() + copy.offset;
  return [=, is_into_texture = copy.is_into_texture, rows = copy.size.height,
          texel_row = texture.width * texel, byte_row = copy.row_bytes] {
    for (NSUInteger y = 0; y < rows; ++y) {
      std::byte* texels = first_texel + y * texel_row;
      std::byte* bytes = first_byte + y * byte_row;
      std::memcpy(is_into_texture ? texels : bytes, is_into_texture ? bytes : texels, row);
    }
  };
}
