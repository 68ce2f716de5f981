#pragma once

#include <string>
#include <vector>

namespace tinsmith::cpu {

// Those that this CPU can run, best first.
std::vector<std::string> instruction_sets();
// It starts as TINSMITH_CPU_ISA, else the best.
void use_instruction_set(std::string_view name);

}  // namespace tinsmith::cpu
