// What the simulator's compiler found a kernel's slots to be, as Metal reports it.
#include "classes.h"

using tinsmith::SlotKind;

namespace {

// In the order of DType.
constexpr NSUInteger scalar_types[] = {53, 45, 37, 29, 81, 49, 41, 33, 85, 16, 121, 3};

}  // namespace

@interface DoubleBinding : NSObject <MTLBufferBinding, MTLTextureBinding, MTLThreadgroupBinding> {
 @public
  tinsmith::Slot slot;
}
@end

@implementation DoubleBinding
- (MTLBindingType)type {
  if (slot.kind == SlotKind::threadgroup) return MTLBindingTypeThreadgroupMemory;
  return slot.kind == SlotKind::buffer ? MTLBindingTypeBuffer : MTLBindingTypeTexture;
}
- (MTLBindingAccess)access {
  return slot.is_writable ? MTLBindingAccessReadWrite : MTLBindingAccessReadOnly;
}
- (NSUInteger)index {
  return slot.index;
}
- (NSUInteger)bufferAlignment {
  return static_cast<NSUInteger>(slot.alignment);
}
- (NSUInteger)bufferDataSize {
  return static_cast<NSUInteger>(slot.size);
}
- (NSUInteger)threadgroupMemoryDataSize {
  return self.bufferDataSize;
}
- (MTLDataType)bufferDataType {
  if (!slot.element) return MTLDataTypeStruct;
  const int64_t width = std::clamp<int64_t>(slot.size / size_of(*slot.element), 1, 4);
  return static_cast<MTLDataType>(scalar_types[static_cast<size_t>(*slot.element)] +
                                  static_cast<NSUInteger>(width) - 1);
}
- (MTLDataType)textureDataType {
  return self.bufferDataType;
}
@end

@interface MTLComputePipelineReflection ()
@property(nonatomic) NSArray<id<MTLBinding>>* bindings;
@end

@implementation MTLComputePipelineReflection
@end

MTLComputePipelineReflection* reflect(DoubleKernel* kernel) {
  std::vector<id> bindings;
  for (const tinsmith::Slot& slot : kernel->compiled->slots) {
    DoubleBinding* binding = [DoubleBinding new];
    binding->slot = slot;
    bindings.push_back(binding);
  }
  MTLComputePipelineReflection* reflection = [MTLComputePipelineReflection new];
  reflection.bindings = make_array(std::move(bindings));
  return reflection;
}
