#pragma once

#include <memory>

#include "backends/metal/objects.h"
#include "core/pipelines/shader.h"
#include "core/streams/command.h"

namespace tinsmith::metal {

// What this Mac's system and GPU offer to shaders.
struct Features {
  int64_t macos;
  bool has_apple6;  // bfloat, and shuffles across a SIMD-group
  bool has_apple7;  // simdgroup_matrix

  [[nodiscard]] bool has_msl_3_1() const { return macos >= 14; }
  // Empty if nothing is.
  [[nodiscard]] std::string lacking_for_bfloat() const;
};

struct MetalPipeline final : Pipeline {
  id<MTLComputePipelineState> state;
};

// Metal keeps its own cache of compiled code on disk.
std::unique_ptr<Pipeline> compile(id<MTLDevice> device, const Features& features,
                                  const ShaderSource& shader);

// Fills in what only the compiler knows of each slot.
void describe_slots(std::vector<Slot>& slots, MTLComputePipelineReflection* reflection);

}  // namespace tinsmith::metal
