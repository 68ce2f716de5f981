#pragma once

#include <functional>
#include <vector>

#include "backends/metal/objects.h"
#include "core/streams/command.h"

namespace tinsmith::metal {

// Writes commands into command buffers, such that each follows the one before.
class Encoders {
 public:
  // `placeholder` is for slots that are never read. If `made` is given, it gets each object that
  // this makes and that a command buffer needs.
  Encoders(id<MTLDevice> device, id<MTLBuffer> placeholder, std::vector<id>* made = nullptr);

  // It leaves its encoder open for the next.
  void dispatch(id<MTLCommandBuffer> commands, const Command& command);
  void blit(id<MTLCommandBuffer> commands,
            const std::function<void(id<MTLBlitCommandEncoder>)>& body);
  void close();

  // Into an encoder that is someone else's, for a pipeline that has no textures.
  void dispatch_in(id<MTLComputeCommandEncoder> encoder, const Command& command) const;

 private:
  id<MTLComputeCommandEncoder> open(id<MTLCommandBuffer> commands);
  void bind(id<MTLComputeCommandEncoder> encoder, const Slot& slot, const Binding& binding) const;

  id<MTLDevice> device_;
  id<MTLBuffer> placeholder_;
  std::vector<id>* made_;
  id<MTLFence> fence_;
  bool fence_was_updated_ = false;
  id<MTLComputeCommandEncoder> encoder_;
};

}  // namespace tinsmith::metal
