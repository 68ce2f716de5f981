#pragma once

#include "backends/metal/allocation.h"
#include "core/streams/command.h"

namespace tinsmith::metal {

// A texture that stands for a binding during one dispatch. Only a 2-D texture with padded rows
// could share a buffer's memory, so the texels are copied in and out.
class StagedTexture {
 public:
  StagedTexture(const Slot& slot, NSUInteger index, const Binding& binding,
                const Allocation& allocation);

  [[nodiscard]] id<MTLTexture> texture() const { return texture_; }
  [[nodiscard]] NSUInteger index() const { return index_; }
  void copy_in(id<MTLBlitCommandEncoder> blit) const;
  // Only if the kernel may have written it.
  void copy_out(id<MTLBlitCommandEncoder> blit) const;

 private:
  template <typename Copy>
  void for_each_layer(const Copy& copy) const;

  NSUInteger index_;
  const Binding* binding_;
  const Allocation* allocation_;
  id<MTLTexture> texture_;
};

}  // namespace tinsmith::metal
