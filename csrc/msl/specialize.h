// From a user's whole source to the MSL of one kernel, which every back end can compile.
#pragma once

#include "core/pipelines/shader.h"
#include "msl/function_constants.h"
#include "msl/signature.h"

namespace tinsmith::msl {

struct Specialization {
  // It has no macros, no function constants and no other kernels, and every index is written out.
  ShaderSource shader;
  std::vector<Slot> slots;
  std::vector<bool> is_switched_off;  // for each slot
};

Specialization specialize(const Unit& whole, const std::string& name, const ConstantValues& values);

}  // namespace tinsmith::msl
