// Past these, source is refused at once. docs/msl.md states them.
#pragma once

#include <cstddef>

namespace tinsmith::msl {

// With each include counted every time that it is read.
inline constexpr size_t max_source_bytes = size_t{16} << 20;
// After macros are expanded.
inline constexpr size_t max_tokens = 2'000'000;
// All that expansion copies, on the way to its result too.
inline constexpr size_t max_expansion_tokens = 4 * max_tokens;
inline constexpr size_t max_token_bytes = 4096;
// Between two commas, semicolons or braces.
inline constexpr size_t max_expression_tokens = 8192;
// Of brackets, statements, macro arguments, includes and conditional directives.
inline constexpr int max_nesting = 100;
// Of `?:`, in a chain or one inside another. Compilers take a time that is cubic in it.
inline constexpr int max_conditionals = 256;

}  // namespace tinsmith::msl
