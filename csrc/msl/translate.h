// Turns one kernel of an MSL source into C++ for NVRTC or for the simulator.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/pipelines/shader.h"
#include "core/streams/command.h"
#include "msl/prelude/abi.h"

namespace tinsmith::msl {

enum class Target : unsigned char { cuda, sim };

// CUDA declares exp, uint2 and much else globally; inside a namespace, ours hide them.
inline constexpr std::string_view unit_namespace = "msl_unit";

// In the simulator this names a sim_abi::Module. On CUDA it names the kernel, which takes for each
// slot an address, the value of a `constant T&`, a msl_abi::Texture, or an offset into dynamic
// shared memory; and then, unless it is built in, a msl_abi::Grid.
inline constexpr const char* entry_symbol = "tinsmith_entry";
// On CUDA, a pointer to a msl_abi::Log, which the host sets.
inline constexpr const char* log_symbol = "tinsmith_log";
// In CUDA's code for a user's kernel, the slots' types follow this and its closing zero.
inline constexpr std::string_view slot_types_mark = "the types of tinsmith's slots: ";

struct Translation {
  std::string source;
  std::vector<Slot> slots;
  bool may_resist_inlining;
  bool waits_itself;  // as shaders/lib/head_start.h has it
  bool may_log;
};

struct Options {
  Target target;
  int architecture = 0;  // CUDA's, such as 90
  bool checked = false;
  bool traced = false;  // each statement reports its line
};

// Has `compile` build the translation, a second one if the first needs casts that are made only on
// demand. What it raises is reworded in terms of the MSL.
void translate(const ShaderSource& shader, const Options& options,
               const std::function<void(const Translation&)>& compile);

// Fills in what only the compiler knows of a slot.
void describe(Slot& slot, const msl_abi::SlotType& type);

}  // namespace tinsmith::msl
