#pragma once

#include "args/chain.h"
#include "dispatch/splice.h"
#include "fusion/group.h"

namespace tinsmith::fusion {

// The group's chain in MSL (shaders/lib/chain.h), and its bindings. The last is `args`, whose
// scalars this fills in.
Splice write_shader(const Group& group, ChainArgs& args);

}  // namespace tinsmith::fusion
