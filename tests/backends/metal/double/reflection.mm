// What the simulator's compiler found a kernel's slots to be, as Metal reports it.
#include "classes.h"

using tinsmith::SlotKind;

namespace {

// In the order of DType.
constexpr NSUInteger scalar_types[] = {53, 45, 37, 29, 81, 49, 41, 33, 85, 16, 121, 3};

}  // namespace

MTLDataType data_type(tinsmith::DType element, int64_t width) {
  return static_cast<MTLDataType>(scalar_types[static_cast<size_t>(element)] +
                                  static_cast<NSUInteger>(width) - 1);
}

@interface MTLStructMember ()
@property(nonatomic) NSString* name;
@property(nonatomic) MTLDataType dataType;
@end

@implementation MTLStructMember
@end

@interface MTLStructType ()
@property(nonatomic) NSArray<MTLStructMember*>* members;
@end

@implementation MTLStructType
@end

@interface DoubleBinding : NSObject <MTLBufferBinding, MTLTextureBinding, MTLThreadgroupBinding> {
 @public
  tinsmith::Slot slot;
}
@end

@implementation DoubleBinding
- (NSString*)name {
  return [NSString stringWithUTF8String:self.used ? slot.name.c_str() : ""];
}
- (BOOL)isUsed {
  return !slot.name.starts_with('#');
}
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
  if (!slot.element || slot.type.find("atomic") != std::string::npos) return MTLDataTypeStruct;
  return data_type(
      *slot.element,
      slot.is_padded_triple ? 3 : std::clamp<int64_t>(slot.size / size_of(*slot.element), 1, 4));
}
// An atomic is as Apple's compiler describes it. Any other struct seems to hold one float.
- (MTLStructType*)bufferStructType {
  if (self.bufferDataType != MTLDataTypeStruct) return nil;
  MTLStructMember* member = [MTLStructMember new];
  member.name = [NSString stringWithUTF8String:slot.element ? "__s" : "first"];
  member.dataType = data_type(slot.element.value_or(tinsmith::DType::float32), 1);
  MTLStructType* type = [MTLStructType new];
  type.members = make_array({member});
  return type;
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
  // With those that are switched off, which may share an index with another.
  for (const tinsmith::Slot& slot : kernel->compiled->slots) {
    DoubleBinding* binding = [DoubleBinding new];
    binding->slot = slot;
    bindings.push_back(binding);
  }
  MTLComputePipelineReflection* reflection = [MTLComputePipelineReflection new];
  reflection.bindings = make_array(std::move(bindings));
  return reflection;
}
