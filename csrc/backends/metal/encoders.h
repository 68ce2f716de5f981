#pragma once

#include <functional>
#include <vector>

#include "backends/metal/allocation.h"
#include "core/streams/hazards.h"

namespace tinsmith::metal {

// Writes commands into command buffers of one queue, such that each follows those whose memory it
// shares.
class Encoders {
 public:
  // `placeholder` is for slots that are never read. `kept` gets each object, other than a tensor's
  // buffer, that must outlive the work. With tracking on, only tracked buffers of ours are bound.
  Encoders(id<MTLDevice> device, id<MTLBuffer> placeholder, std::vector<id>& kept,
           Tracking tracking);

  // It leaves its encoder open for the next.
  void dispatch(id<MTLCommandBuffer> commands, const Command& command);
  void close();

  // With no barrier, and for a pipeline that has no textures.
  void dispatch_in(id<MTLComputeCommandEncoder> encoder, const Command& command);

 private:
  id<MTLComputeCommandEncoder> open_for(id<MTLCommandBuffer> commands, Bindings bindings);
  void blit(id<MTLCommandBuffer> commands,
            const std::function<void(id<MTLBlitCommandEncoder>)>& body);
  [[nodiscard]] const Allocation* allocation_for(const Binding& binding) const;
  void bind(id<MTLComputeCommandEncoder> encoder, SlotKind kind, NSUInteger index,
            const Binding& binding) const;

  id<MTLBuffer> placeholder_;
  std::vector<id>& kept_;
  Tracking tracking_;
  id<MTLFence> fence_;
  bool fence_was_updated_ = false;
  id<MTLComputeCommandEncoder> encoder_;
  Hazards since_barrier_;
};

}  // namespace tinsmith::metal
