// Turns one kernel of an MSL source into C++ for NVRTC or for the simulator.
#pragma once

#include <string>
#include <vector>

#include "core/shader.h"
#include "msl/signature.h"

namespace tinsmith::msl {

enum class Target : unsigned char { cuda, sim };

// On CUDA this names the kernel, whose parameters are the buffers in the order of their indices;
// a `constant T&` is passed by value. In the simulator it names a sim_abi::Module.
inline constexpr const char* entry_symbol = "tinsmith_entry";

struct Translation {
  std::string source;
  size_t slots;  // one more than the highest buffer index
};

Translation translate(const ShaderSource& shader, Target target);

}  // namespace tinsmith::msl
