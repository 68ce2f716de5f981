// What Apple's compiler refuses and a C++ compiler would take, as far as it shows without types.
#pragma once

#include "msl/entries.h"

namespace tinsmith::msl {

// Raises a CompileError with each line that breaks a rule.
void check_apples_rules(const Unit& unit, const Entry& entry);

}  // namespace tinsmith::msl
