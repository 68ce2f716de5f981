// Whether tiles may use Metal 4's matmul2d.
#pragma once

#include "backends/metal/compiler.h"

namespace tinsmith::metal {

// It gains only with an M5's matrix units, and needs macOS 26.2.
bool should_have_matmul2d(id<MTLDevice> device);

// Runs a product on it and on the plain engine. Returns what went wrong, or nothing.
std::string try_matmul2d(id<MTLDevice> device, Compiler& compiler);

}  // namespace tinsmith::metal
