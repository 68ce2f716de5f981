// The steps from MSL to C++. Each reads the original tokens, and passes over what is erased.
//
// Where a rewrite needs a type, as a conversion does, it passes the value through a comma whose
// left operand is a tag from the prelude, and the compiler picks what happens.
#pragma once

#include "msl/edits.h"
#include "msl/entries.h"
#include "msl/expressions.h"
#include "msl/signature.h"
#include "msl/translate.h"
#include "msl/variables.h"

namespace tinsmith::msl {

// What can't be translated.
struct Obstacle {
  size_t token;
  std::string message;
};

std::vector<Obstacle> find_unsupported(const Unit& unit);

// Overloads that differ only by address space would collide. Those with equal bodies become one.
std::vector<Obstacle> merge_overloads(const Unit& unit, Edits& edits);

// GCC takes no explicit specialization inside a class. A plain overload is chosen by the same
// calls, unless they spell out template arguments.
void demote_member_specializations(const Unit& unit, Edits& edits);

// Makes a value the right operand of a comma, whose left one is a tag from the prelude. What the
// tag does not want passes through as it is.
void pass_through(Range value, std::string_view tag, Edits& edits);

// These two spell types as `earlier` does, which holds none of their own edits.
// A shift takes its count modulo the width.
void mask_shifts(const Syntax& syntax, const Edits& earlier, Edits& edits);
// A conversion from a real number to an integer saturates.
void saturate_conversions(const Unit& unit, const Variables& variables, const Edits& earlier,
                          Edits& edits);

// Arguments and operands are evaluated from the left. It comes after all other edits of
// expressions.
void order_effects(const Unit& unit, const Variables& variables, Edits& edits);

// GCC would take an array whose size is known only at run time.
void fix_array_sizes(const Unit& unit, const Variables& variables, Edits& edits);

// Tells the simulator of each variable that starts with no value.
void mark_unwritten(const Unit& unit, const Variables& variables, Edits& edits);

// Vectors in braces, compound literals and ranges of elements.
void rewrite_initializers(const Unit& unit, Edits& edits);

// Metal takes a constexpr function that can never be constant. GCC does too, inside a switch.
void relax_constexpr(const Unit& unit, Edits& edits);

// Clang lets a library's template be specialized wherever its name can be seen.
void qualify_specializations(const Unit& unit, Edits& edits);

void rewrite_address_spaces(const Unit& unit, Target target, Edits& edits);

// A tensor's `t[x, y]`, which to C++17 is `t[y]`.
void gather_subscripts(const Syntax& syntax, Edits& edits);

// Attributes, literals, pragmas, and names that start at the global namespace.
void respell(const Syntax& syntax, Target target, Edits& edits);

void rewrite_swizzles(const Syntax& syntax, Edits& edits);

// Lets GCC take a half or a vector as a member of an anonymous struct.
void defer_anonymous_structs(const Unit& unit, Edits& edits);

// GCC would pass over the attribute `packed` for a member that is a half or a vector.
void pack_structs(const Unit& unit, Target target, Edits& edits);

// Sends a half or bfloat to the overload for float, where there is none for itself.
void prefer_widening(const Unit& unit, Edits& edits);

// To C++, `half` is a class, and `c ? half : float` ambiguous. This casts both operands.
void cast_conditionals(const Syntax& syntax, Edits& edits);

// Has each thread tell the simulator how far it has come: on the way to a SIMD-group function or a
// barrier, or else everywhere.
void mark_progress(const Unit& unit, bool everywhere, Edits& edits);

// The function that a back end calls, which finds a kernel's arguments and calls it. It goes after
// the source, and comes after all other edits.
std::string entry_point(const Syntax& syntax, const Entry& entry,
                        const std::vector<Parameter>& parameters, const ShaderSource& shader,
                        Target target, Edits& edits);

bool may_log(const Syntax& syntax);
bool waits_itself(const Syntax& syntax, const Entry& entry, const ShaderSource& shader);

// What `code` needs of our <metal_stdlib>. The rest would only add to the time to compile.
std::string prelude_for(std::string_view code, const ShaderSource& shader, const Options& options);
bool is_in_library(std::string_view name);

}  // namespace tinsmith::msl
