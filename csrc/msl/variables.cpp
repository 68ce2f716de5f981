#include "msl/variables.h"

#include "msl/expressions.h"

namespace tinsmith::msl {
namespace {

bool is_type_specifier(const Token& token) {
  return is_address_space(token) ||
         token.is_any({"const", "volatile", "constexpr", "static", "typename", "struct", "template",
                       "mutable", "register", "__restrict", "__restrict__"});
}

class VariableFinder {
 public:
  VariableFinder(const Syntax& syntax, Variables& found) : syntax_(syntax), found_(found) {}

  void search_block(size_t brace, Variable::Home home) {
    const Range body = syntax_.inside(brace);
    bool starts = true;
    bool is_label = false;
    for (size_t at = body.begin; at < body.end; at = syntax_.after(at)) {
      const Token& token = syntax_[at];
      if (starts) {
        is_label = token.is_any({"case", "default", "public", "protected", "private"});
        read_statement({at, body.end}, home, brace);
      }
      if (token == "for") read_statement(syntax_.inside(at + 1), Variable::Home::block, brace);
      if (home != Variable::Home::record) search_inside(at);
      starts = token.is_any({";", "{"}) || token.kind == TokenKind::directive ||
               (is_label && token == ":");
    }
  }

  std::set<size_t> records;  // their braces

 private:
  // Parentheses may hold a lambda.
  void search_inside(size_t opener) {
    if (syntax_.partner(opener) <= opener || records.contains(opener)) return;
    if (syntax_[opener] == "{") {
      const bool switches =
          syntax_[opener - 1] == ")" && syntax_[syntax_.partner(opener - 1) - 1] == "switch";
      return search_block(opener, switches ? Variable::Home::switch_block : Variable::Home::block);
    }
    for (size_t at = opener + 1; at < syntax_.partner(opener); at = syntax_.after(at))
      search_inside(at);
  }

  // Where the first declarator starts, if the statement starts with a type.
  [[nodiscard]] std::optional<size_t> after_type(Range rest) const {
    bool has_type = false;
    for (size_t at = rest.begin; at < rest.end;) {
      const Token& token = syntax_[at];
      if (syntax_.is_specifier_call(at)) {
        has_type = has_type || token == "decltype";
        at = syntax_.after(at + 1);
      } else if (is_type_specifier(token) || token == "::" || syntax_.opens_attributes(at)) {
        at = syntax_.after(at);
      } else if (!is_identifier(token) ||
                 token.is_any({"using", "typedef", "goto", "enum", "class", "union", "friend",
                               "extern", "namespace"})) {
        return has_type && token.is_any({"*", "&", "&&"}) ? std::optional(at) : std::nullopt;
      } else if (!has_type || syntax_[at - 1].is_any({"::", "template"}) || names_integer(token)) {
        has_type = true;
        at = syntax_[at + 1] == "<" ? syntax_.after_with_angles(at + 1, rest.end) : at + 1;
        if (syntax_[at - 1] == "<") break;
      } else {
        return at;
      }
    }
    return std::nullopt;
  }

  void read_statement(Range rest, Variable::Home home, size_t brace) {
    const std::optional<size_t> first = after_type(rest);
    // A list such as {a * b, c} is no statement.
    if (!first || !syntax_.has(rest, {";"})) return;
    for (size_t at = *first; at < rest.end; ++at) {
      Variable variable = {home, brace, {rest.begin, *first}};
      for (; syntax_[at].is_any({"*", "&", "&&"}) || is_type_specifier(syntax_[at]); ++at)
        variable.is_indirect = true;
      if (!is_identifier(syntax_[at]) || syntax_[at] == "operator") return;
      variable.name = at++;
      while (syntax_[at] == "[" || syntax_.is_specifier_call(at))
        at = syntax_.after(syntax_[at] == "[" ? at : at + 1);
      const bool is_function = syntax_[at] == "(" && home == Variable::Home::record;
      if (is_function || !syntax_[at].is_any({"=", "(", "{", ",", ";"})) return;
      variable.initializer = {at, end_of_value(syntax_, at)};
      found_.push_back(variable);
      at = variable.initializer.end;
      if (syntax_[at] != ",") return;
    }
  }

  const Syntax& syntax_;
  Variables& found_;
};

}  // namespace

std::optional<size_t> body_of_class(const Syntax& syntax, size_t key) {
  if (!syntax[key].is_any({"struct", "class", "union"}) || syntax[key - 1] == "enum")
    return std::nullopt;
  size_t at = syntax.is_specifier_call(key + 1) ? syntax.after(key + 2) : key + 1;
  if (syntax[at].is_name()) at = syntax.after_with_angles(at, syntax.size());
  if (syntax[at] == "<") at = syntax.after_with_angles(at, syntax.size());
  return syntax[at] == "{" ? std::optional(at) : std::nullopt;
}

bool is_anonymous_class(const Syntax& syntax, size_t brace) {
  return syntax[brace] == "{" && syntax[brace - 1].is_any({"struct", "union"}) &&
         syntax[syntax.after(brace)] == ";";
}

Variables find_variables(const Unit& unit) {
  Variables found;
  VariableFinder finder(unit.syntax, found);
  for (size_t index = 0; index < unit.syntax.size(); ++index) {
    if (const auto brace = body_of_class(unit.syntax, index)) finder.records.insert(*brace);
  }
  for (const size_t brace : finder.records) finder.search_block(brace, Variable::Home::record);
  for (const Declaration& each : unit.declarations) {
    if (each.defines_function()) finder.search_block(each.body.begin, Variable::Home::block);
  }
  std::ranges::sort(found, {}, &Variable::name);
  return found;
}

}  // namespace tinsmith::msl
