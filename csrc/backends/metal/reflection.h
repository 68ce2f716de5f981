// What only Apple's compiler knows of a user's kernel.
#pragma once

#include "backends/metal/compiler.h"

namespace tinsmith::metal {

// Each value in the type that the function gives its constant.
MTLFunctionConstantValues* constant_values(id<MTLFunction> function, const ShaderSource& shader);

// Fills in each slot's index and type.
void describe_slots(MetalPipeline& pipeline, MTLComputePipelineReflection* reflection,
                    const ShaderSource& shader);

}  // namespace tinsmith::metal
