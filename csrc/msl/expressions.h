// Where the parts of an expression begin and end.
#pragma once

#include "msl/edits.h"

namespace tinsmith::msl {

// `=`, `+=` and their kin.
bool is_assignment(const Token& token);
// A name, and no keyword that an expression may follow.
bool is_identifier(const Token& token);
// Whether it is the ')' of an `if`, a loop or a `switch`.
bool closes_condition(const Syntax& syntax, size_t index);

// The '<' of the template arguments that this token closes, if it does.
std::optional<size_t> opening_angle(const Syntax& syntax, size_t index);
// Of a name with its qualifiers and template arguments, such as `a::b<c>`, which ends before `end`.
size_t start_of_name(const Syntax& syntax, size_t end);
// Of an operand with its members, subscripts and calls, such as `a[i].b(c)`.
size_t start_of_postfix(const Syntax& syntax, size_t end);
// What the assignment at `index` writes to, such as `*(device T*)p`.
Range target_of_assignment(const Syntax& syntax, size_t index);
// Of what is assigned or returned.
size_t end_of_value(const Syntax& syntax, size_t begin);

// A name that arguments follow: a call, a cast, or a variable with its initializer.
struct Call {
  size_t name;
  Range template_arguments;  // without their angles
  size_t open;
};

std::optional<Call> call_at(const Syntax& syntax, size_t open);

// Those that may stand for a type: the built-in ones, and the source's own aliases, classes and
// template parameters. A name that is also a variable's or a function's is none.
Names type_names(const Unit& unit);
bool names_integer(const Token& token);
bool names_vector(const Token& token);

// A function's body, with the initializers of a constructor's members before it.
Range code_of(const Syntax& syntax, const Declaration& function);

}  // namespace tinsmith::msl
