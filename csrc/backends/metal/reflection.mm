#include "backends/metal/reflection.h"

#include <algorithm>
#include <cstring>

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

const TypeFamily* family_of(MTLDataType type) {
  for (const TypeFamily& family : type_families) {
    if (type - family.first < family.count) return &family;
  }
  return nullptr;
}

std::optional<DType> element_of(MTLDataType type) {
  const TypeFamily* family = family_of(type);
  return family != nullptr ? std::optional(family->element) : std::nullopt;
}

// Apple's atomic<T> is a struct whose one member, a T, has this name.
std::optional<DType> element_of(id<MTLBufferBinding> buffer) {
  if (buffer.bufferDataType != MTLDataTypeStruct) return element_of(buffer.bufferDataType);
  NSArray<MTLStructMember*>* members = buffer.bufferStructType.members;
  if (members.count != 1 || to_string(members.firstObject.name) != "__s") return std::nullopt;
  return element_of(members.firstObject.dataType);
}

std::optional<SlotKind> kind_of_binding(MTLBindingType type) {
  if (type == MTLBindingTypeBuffer) return SlotKind::buffer;
  if (type == MTLBindingTypeTexture) return SlotKind::texture;
  if (type == MTLBindingTypeThreadgroupMemory) return SlotKind::threadgroup;
  return std::nullopt;
}

void describe_slot(Slot& slot, id<MTLBinding> binding) {
  // Read-only is zero, under one name before macOS 14 and under another since.
  slot.is_writable = binding.access != 0;
  if (slot.kind == SlotKind::threadgroup) {
    const auto memory = static_cast<id<MTLThreadgroupBinding>>(binding);
    slot.size = static_cast<int64_t>(memory.threadgroupMemoryDataSize);
    return;
  }
  if (slot.kind == SlotKind::texture) {
    slot.element = element_of(static_cast<id<MTLTextureBinding>>(binding).textureDataType);
    return;
  }
  const auto buffer = static_cast<id<MTLBufferBinding>>(binding);
  slot.element = element_of(buffer);
  slot.size = static_cast<int64_t>(buffer.bufferDataSize);
  const TypeFamily* family = family_of(buffer.bufferDataType);
  slot.is_padded_triple =
      family != nullptr && buffer.bufferDataType - family->first == 2 && slot.size % 3 != 0;
  slot.alignment = std::max<int64_t>(static_cast<int64_t>(buffer.bufferAlignment), 1);
}

}  // namespace

MTLFunctionConstantValues* constant_values(id<MTLFunction> function, const ShaderSource& shader) {
  constexpr size_t max_width = 4;
  MTLFunctionConstantValues* values = [MTLFunctionConstantValues new];
  NSArray<MTLFunctionConstant*>* constants = function.functionConstantsDictionary.allValues;
  for (NSUInteger place = 0; place < constants.count; ++place) {
    MTLFunctionConstant* constant = [constants objectAtIndex:place];
    const auto given = shader.as_written.constants.find(static_cast<uint32_t>(constant.index));
    if (given == shader.as_written.constants.end()) continue;
    const std::vector<Scalar>& scalars = given->second;
    const TypeFamily* family = family_of(constant.type);
    const size_t width = family != nullptr ? constant.type - family->first + 1 : 0;
    if (width == 0 || width > max_width || (scalars.size() != 1 && scalars.size() != width)) {
      fail(ErrorKind::value, "the function constant '", to_string(constant.name), "' can't take ",
           scalars.size(), " values");
    }
    const auto size = static_cast<size_t>(size_of(family->element));
    std::array<std::byte, max_width * sizeof(uint64_t)> bytes{};
    for (size_t lane = 0; lane < width; ++lane) {
      const uint64_t bits = scalars[lane % scalars.size()].bits(family->element);
      std::memcpy(&bytes[lane * size], &bits, size);
    }
    [values setConstantValue:bytes.data() type:constant.type atIndex:constant.index];
  }
  return values;
}

// By name: Apple's compiler numbers the parameters before function constants switch any off.
void describe_slots(MetalPipeline& pipeline, MTLComputePipelineReflection* reflection,
                    const ShaderSource& shader) {
  std::vector<Slot>& slots = pipeline.slots;
  pipeline.indices.resize(slots.size());
  NSArray<id<MTLBinding>>* bindings = reflection.bindings;
  for (NSUInteger place = 0; place < bindings.count; ++place) {
    id<MTLBinding> binding = [bindings objectAtIndex:place];
    const std::optional<SlotKind> kind = kind_of_binding(binding.type);
    const std::string name = to_string(binding.name);
    const auto slot = std::ranges::find_if(slots, [&](const Slot& each) {
      const bool is_unnamed = each.name.starts_with('#') && !binding.used;
      return each.kind == kind && (is_unnamed ? each.index == binding.index : each.name == name);
    });
    if (slot == slots.end()) {
      if (!binding.used || !kind || kind == SlotKind::threadgroup) continue;
      fail(ErrorKind::compile, shader.entry, ": Apple's compiler finds the parameter '", name,
           "', but tinsmith does not; declare it without the macros of Apple's headers");
    }
    const auto order = static_cast<size_t>(slot - slots.begin());
    if (shader.as_written.is_switched_off[order]) continue;
    pipeline.indices[order] = binding.index;
    describe_slot(*slot, binding);
  }
}

}  // namespace tinsmith::metal
