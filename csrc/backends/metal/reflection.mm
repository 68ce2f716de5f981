#include <algorithm>

#include "backends/metal/compiler.h"

namespace tinsmith::metal {
namespace {

// MTLDataType lists each scalar type, then its vectors, and then its matrices.
struct TypeFamily {
  NSUInteger first;
  NSUInteger count;
  DType element;
};

// By its number, which an SDK before macOS 14's has no name for.
constexpr NSUInteger bfloat_data_type = 121;

constexpr TypeFamily type_families[] = {
    {MTLDataTypeFloat, 13, DType::float32}, {MTLDataTypeHalf, 13, DType::float16},
    {MTLDataTypeInt, 4, DType::int32},      {MTLDataTypeUInt, 4, DType::uint32},
    {MTLDataTypeShort, 4, DType::int16},    {MTLDataTypeUShort, 4, DType::uint16},
    {MTLDataTypeChar, 4, DType::int8},      {MTLDataTypeUChar, 4, DType::uint8},
    {MTLDataTypeBool, 4, DType::boolean},   {MTLDataTypeLong, 4, DType::int64},
    {MTLDataTypeULong, 4, DType::uint64},   {bfloat_data_type, 4, DType::bfloat16}};

std::optional<DType> element_of(MTLDataType type) {
  for (const TypeFamily& family : type_families) {
    if (type - family.first < family.count) return family.element;
  }
  return std::nullopt;
}

std::optional<SlotKind> kind_of_binding(MTLBindingType type) {
  if (type == MTLBindingTypeBuffer) return SlotKind::buffer;
  if (type == MTLBindingTypeTexture) return SlotKind::texture;
  if (type == MTLBindingTypeThreadgroupMemory) return SlotKind::threadgroup;
  return std::nullopt;
}

void describe_slot(std::vector<Slot>& slots, id<MTLBinding> binding) {
  const std::optional<SlotKind> kind = kind_of_binding(binding.type);
  const auto slot = std::ranges::find_if(
      slots, [&](const Slot& each) { return each.kind == kind && each.index == binding.index; });
  if (slot == slots.end()) return;
  // Read-only is zero, under one name before macOS 14 and under another since.
  slot->is_writable = binding.access != 0;
  if (kind == SlotKind::threadgroup) {
    const auto memory = static_cast<id<MTLThreadgroupBinding>>(binding);
    slot->size = static_cast<int64_t>(memory.threadgroupMemoryDataSize);
    return;
  }
  if (kind == SlotKind::texture) {
    slot->element = element_of(static_cast<id<MTLTextureBinding>>(binding).textureDataType);
    return;
  }
  const auto buffer = static_cast<id<MTLBufferBinding>>(binding);
  slot->element = element_of(buffer.bufferDataType);
  slot->size = static_cast<int64_t>(buffer.bufferDataSize);
  slot->alignment = std::max<int64_t>(static_cast<int64_t>(buffer.bufferAlignment), 1);
}

}  // namespace

void describe_slots(std::vector<Slot>& slots, MTLComputePipelineReflection* reflection) {
  NSArray<id<MTLBinding>>* bindings = reflection.bindings;
  for (NSUInteger index = 0; index < bindings.count; ++index)
    describe_slot(slots, [bindings objectAtIndex:index]);
}

}  // namespace tinsmith::metal
