#include "backends/metal/encoders.h"

#include "backends/metal/compiler.h"
#include "backends/metal/textures.h"
#include "core/tensor/dims.h"

namespace tinsmith::metal {
namespace {

MTLSize size_of(const std::array<uint32_t, 3>& extent) {
  return MTLSizeMake(extent[0], extent[1], extent[2]);
}

}  // namespace

Encoders::Encoders(id<MTLDevice> device, id<MTLBuffer> placeholder, std::vector<id>* made)
    : device_(device),
      placeholder_(placeholder),
      made_(made),
      fence_(required([device newFence], "a fence")) {
  if (made_ != nullptr) made_->push_back(fence_);
}

// Metal orders encoders only by the tracked buffers that they share, but two buffers may wrap the
// same host memory. The fence orders them all.
id<MTLComputeCommandEncoder> Encoders::open(id<MTLCommandBuffer> commands) {
  if (encoder_ != nil) return encoder_;
  encoder_ = required([commands computeCommandEncoder], "an encoder");
  if (fence_was_updated_) [encoder_ waitForFence:fence_];
  return encoder_;
}

void Encoders::close() {
  if (encoder_ == nil) return;
  [encoder_ updateFence:fence_];
  [encoder_ endEncoding];
  encoder_ = nil;
  fence_was_updated_ = true;
}

void Encoders::blit(id<MTLCommandBuffer> commands,
                    const std::function<void(id<MTLBlitCommandEncoder>)>& body) {
  close();
  id<MTLBlitCommandEncoder> encoder = required([commands blitCommandEncoder], "an encoder");
  if (fence_was_updated_) [encoder waitForFence:fence_];
  body(encoder);
  [encoder updateFence:fence_];
  [encoder endEncoding];
  fence_was_updated_ = true;
}

void Encoders::bind(id<MTLComputeCommandEncoder> encoder, const Slot& slot,
                    const Binding& binding) const {
  constexpr int64_t length_step = 16;
  if (slot.kind == SlotKind::texture) return;
  if (slot.kind == SlotKind::threadgroup) {
    [encoder
        setThreadgroupMemoryLength:static_cast<NSUInteger>(round_up(binding.length, length_step))
                           atIndex:slot.index];
  } else if (const Allocation* allocation = allocation_of(binding.buffer)) {
    [encoder setBuffer:allocation->buffer
                offset:binding.address() - allocation->start
               atIndex:slot.index];
  } else if (!binding.bytes.empty()) {
    [encoder setBytes:binding.bytes.data() length:binding.bytes.size() atIndex:slot.index];
  } else {
    [encoder setBuffer:placeholder_ offset:0 atIndex:slot.index];
  }
}

void Encoders::dispatch_in(id<MTLComputeCommandEncoder> encoder, const Command& command) const {
  const std::vector<Slot>& slots = command.pipeline.slots;
  [encoder setComputePipelineState:static_cast<const MetalPipeline&>(command.pipeline).state];
  for (size_t slot = 0; slot < slots.size(); ++slot)
    bind(encoder, slots[slot], command.bindings[slot]);
  const Grid& grid = command.grid;
  if (grid.is_cut()) {
    [encoder dispatchThreads:size_of({grid.total(0), grid.total(1), grid.total(2)})
        threadsPerThreadgroup:size_of(grid.threads)];
  } else {
    [encoder dispatchThreadgroups:size_of(grid.groups) threadsPerThreadgroup:size_of(grid.threads)];
  }
}

void Encoders::dispatch(id<MTLCommandBuffer> commands, const Command& command) {
  const std::vector<Slot>& slots = command.pipeline.slots;
  std::vector<StagedTexture> textures;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const Binding& binding = command.bindings[slot];
    if (binding.buffer == nullptr || slots[slot].kind != SlotKind::texture) continue;
    textures.emplace_back(device_, slots[slot], binding);
    if (made_ != nullptr) made_->push_back(textures.back().texture());
  }
  if (textures.empty()) return dispatch_in(open(commands), command);
  blit(commands, [&](id<MTLBlitCommandEncoder> copier) {
    for (const StagedTexture& staged : textures) staged.copy_in(copier);
  });
  id<MTLComputeCommandEncoder> encoder = open(commands);
  for (const StagedTexture& staged : textures)
    [encoder setTexture:staged.texture() atIndex:staged.index()];
  dispatch_in(encoder, command);
  blit(commands, [&](id<MTLBlitCommandEncoder> copier) {
    for (const StagedTexture& staged : textures) staged.copy_out(copier);
  });
}

}  // namespace tinsmith::metal
