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

Encoders::Encoders(id<MTLDevice> device, id<MTLBuffer> placeholder, std::vector<id>& kept,
                   Tracking tracking)
    : placeholder_(placeholder),
      kept_(kept),
      tracking_(tracking),
      fence_(required([device newFence], "a fence")) {
  kept_.push_back(fence_);
}

// Metal orders encoders only by the tracked buffers that they share. The fence orders them all.
id<MTLComputeCommandEncoder> Encoders::open_for(id<MTLCommandBuffer> commands, Bindings bindings) {
  if (encoder_ == nil) {
    encoder_ = required([commands computeCommandEncoderWithDispatchType:MTLDispatchTypeConcurrent],
                        "an encoder");
    if (fence_was_updated_) [encoder_ waitForFence:fence_];
    since_barrier_.clear();
  } else if (since_barrier_.meet(bindings)) {
    [encoder_ memoryBarrierWithScope:MTLBarrierScopeBuffers];
    since_barrier_.clear();
  }
  since_barrier_.add(bindings);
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

const Allocation* Encoders::allocation_for(const Binding& binding) const {
  const Allocation* allocation = allocation_of(binding.buffer);
  return allocation != nullptr && tracking_ == Tracking::on ? &allocation->tracked() : allocation;
}

void Encoders::bind(id<MTLComputeCommandEncoder> encoder, SlotKind kind, NSUInteger index,
                    const Binding& binding) const {
  constexpr int64_t length_step = 16;
  if (kind == SlotKind::texture) return;
  if (kind == SlotKind::threadgroup) {
    [encoder
        setThreadgroupMemoryLength:static_cast<NSUInteger>(round_up(binding.length, length_step))
                           atIndex:index];
  } else if (const Allocation* allocation = allocation_for(binding)) {
    [encoder setBuffer:allocation->buffer
                offset:binding.address() - allocation->start
               atIndex:index];
  } else if (!binding.bytes.empty()) {
    [encoder setBytes:binding.bytes.data() length:binding.bytes.size() atIndex:index];
  } else {
    [encoder setBuffer:placeholder_ offset:0 atIndex:index];
  }
}

void Encoders::dispatch_in(id<MTLComputeCommandEncoder> encoder, const Command& command) {
  const auto& pipeline = static_cast<const MetalPipeline&>(command.pipeline);
  kept_.push_back(pipeline.state);
  [encoder setComputePipelineState:pipeline.state];
  for (size_t slot = 0; slot < pipeline.slots.size(); ++slot) {
    if (const std::optional<NSUInteger> index = pipeline.indices[slot])
      bind(encoder, pipeline.slots[slot].kind, *index, command.bindings[slot]);
  }
  const Grid& grid = command.grid;
  if (grid.is_cut()) {
    [encoder dispatchThreads:size_of({grid.total(0), grid.total(1), grid.total(2)})
        threadsPerThreadgroup:size_of(grid.threads)];
  } else {
    [encoder dispatchThreadgroups:size_of(grid.groups) threadsPerThreadgroup:size_of(grid.threads)];
  }
}

void Encoders::dispatch(id<MTLCommandBuffer> commands, const Command& command) {
  const auto& pipeline = static_cast<const MetalPipeline&>(command.pipeline);
  std::vector<StagedTexture> textures;
  for (size_t slot = 0; slot < pipeline.slots.size(); ++slot) {
    const Binding& binding = command.bindings[slot];
    const std::optional<NSUInteger> index = pipeline.indices[slot];
    if (binding.buffer == nullptr || pipeline.slots[slot].kind != SlotKind::texture || !index)
      continue;
    textures.emplace_back(pipeline.slots[slot], *index, binding, *allocation_for(binding));
    kept_.push_back(textures.back().texture());
  }
  if (textures.empty()) return dispatch_in(open_for(commands, command.bindings), command);
  blit(commands, [&](id<MTLBlitCommandEncoder> copier) {
    for (const StagedTexture& staged : textures) staged.copy_in(copier);
  });
  id<MTLComputeCommandEncoder> encoder = open_for(commands, command.bindings);
  for (const StagedTexture& staged : textures)
    [encoder setTexture:staged.texture() atIndex:staged.index()];
  dispatch_in(encoder, command);
  blit(commands, [&](id<MTLBlitCommandEncoder> copier) {
    for (const StagedTexture& staged : textures) staged.copy_out(copier);
  });
}

}  // namespace tinsmith::metal
