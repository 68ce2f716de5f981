#pragma once

#include "backends/metal/objects.h"
#include "core/streams/command.h"

namespace tinsmith::metal {

// Fills in what only the compiler knows of each slot.
void describe_slots(std::vector<Slot>& slots, MTLComputePipelineReflection* reflection);

}  // namespace tinsmith::metal
