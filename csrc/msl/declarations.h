// Cuts a source into its declarations, and tells which of them others need.
#pragma once

#include <functional>
#include <set>

#include "msl/syntax.h"

namespace tinsmith::msl {

struct Declaration {
  Range whole;
  Range template_header;
  // Empty if it has none or several, or is an operator: no name then tells whether it is used.
  std::string name;
  size_t name_token = 0;
  std::optional<Range> parameters;  // of a function
  Range body;                       // of a function, class or enum, with its braces
  std::vector<std::string> namespaces;
  std::optional<size_t> owner;  // the class that it is a member of
  bool is_instantiation = false;

  [[nodiscard]] Range head() const { return {whole.begin, body.empty() ? whole.end : body.begin}; }
  // An explicit specialization, whose header is `template <>`, is none.
  [[nodiscard]] bool is_template() const { return template_header.end > template_header.begin + 3; }
  [[nodiscard]] bool defines_function() const { return parameters && !body.empty(); }
  // Its namespaces, each followed by "::".
  [[nodiscard]] std::string scope() const;
  [[nodiscard]] std::string qualified_name() const { return scope() + name; }
};

struct Unit {
  explicit Unit(Tokens tokens);

  [[nodiscard]] bool is_constructor(const Declaration& function) const;

  Syntax syntax;
  // In the order of the source, so that a class comes before its members.
  std::vector<Declaration> declarations;
};

using Names = std::set<std::string_view>;

void add_names(Names& names, TokenSpan tokens);

// Whether a function may call itself, or be called through a pointer. It goes by names alone.
bool may_resist_inlining(const Unit& unit);

// Those outside classes that `is_optional` holds for and whose names are not reached: from `names`,
// or from the other declarations. On return, `names` has all that are reached.
std::vector<const Declaration*> unreached(
    const Unit& unit, Names& names, const std::function<bool(const Declaration&)>& is_optional);

}  // namespace tinsmith::msl
