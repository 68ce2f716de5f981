// Finds the variables that are declared inside functions and classes.
#pragma once

#include "msl/declarations.h"

namespace tinsmith::msl {

struct Variable {
  enum class Home : unsigned char { block, switch_block, record };

  Home home;
  size_t brace;  // of the block or class that it is in
  Range type;    // with its specifiers, and without its `*` or `&`
  size_t name;
  Range initializer;  // from its '=', '(' or '{'; if there is none, where the declarator ends
  bool is_indirect;   // a pointer or reference
};

using Variables = std::vector<Variable>;

// In the order of the source. Bit-fields, and pointers to arrays or functions, are left out.
Variables find_variables(const Unit& unit);

// The '{' of the class that the token starts to define.
std::optional<size_t> body_of_class(const Syntax& syntax, size_t key);
// Its members belong to the class round it.
bool is_anonymous_class(const Syntax& syntax, size_t brace);

}  // namespace tinsmith::msl
