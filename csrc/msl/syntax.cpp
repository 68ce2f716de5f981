#include "msl/syntax.h"

#include "msl/limits.h"

namespace tinsmith::msl {
namespace {

constexpr std::string_view openers = "([{";
constexpr std::string_view closers = ")]}";
// Template arguments are looked for this far ahead, which keeps a run of comparisons linear.
constexpr size_t max_argument_tokens = 1024;

size_t place_among(std::string_view brackets, const Token& token) {
  return token.kind == TokenKind::symbol ? brackets.find(token.text[0]) : std::string::npos;
}

bool is_qualifier(const Token& token) {
  return is_address_space(token) ||
         token.is_any({"const", "volatile", "constexpr", "static", "inline", "typename", "struct",
                       "__restrict", "__restrict__"});
}

void check_conditionals(const Syntax& syntax, Range range, int outer) {
  int depth = outer;
  for (size_t index = range.begin; index < range.end; index = syntax.after(index)) {
    const Token& token = syntax[index];
    if (syntax.partner(index) > index) {
      check_conditionals(syntax, syntax.inside(index), depth);
    } else if (token.is_any({",", ";"})) {
      depth = outer;
    } else if (token == "?" && ++depth > max_conditionals) {
      fail_at(token.location, "conditionals (?:) are chained or nested past the limit of ",
              max_conditionals);
    }
  }
}

}  // namespace

bool is_address_space(const Token& token) {
  return token.is_any({"device", "constant", "threadgroup", "thread"});
}

Syntax::Syntax(Tokens tokens) : tokens_(std::move(tokens)), partners_(tokens_.size()) {
  outside_.location = size() > 0 ? tokens_.back().location : Location{intern_file_name(""), 1};
  std::vector<size_t> open;
  size_t expression = 0;
  for (size_t index = 0; index < size(); ++index) {
    const Token& token = tokens_[index];
    partners_[index] = index;
    expression = token.is_any({",", ";", "{", "}"}) ? 0 : expression + 1;
    if (expression > max_expression_tokens) {
      fail_at(token.location, "an expression is longer than the limit of ", max_expression_tokens,
              " tokens");
    }
    if (place_among(openers, token) != std::string::npos) {
      open.push_back(index);
      check_nesting(open.size(), token.location, "brackets");
    } else if (const size_t kind = place_among(closers, token); kind != std::string::npos) {
      if (open.empty()) fail_at(token.location, "this '", token.text, "' closes nothing");
      const Token& opener = tokens_[open.back()];
      if (place_among(openers, opener) != kind) {
        fail_at(opener.location, "this '", opener.text, "' is closed by the '", token.text, "' at ",
                token.location);
      }
      std::swap(partners_[index], partners_[open.back()]);
      open.pop_back();
    }
  }
  if (!open.empty())
    fail_at(tokens_[open.back()].location, "this '", tokens_[open.back()].text,
            "' is never closed");
  check_conditionals(*this, {0, size()}, 0);
}

std::optional<size_t> Syntax::after_angles(size_t opener, size_t end, bool by_spacing) const {
  int depth = 1;
  size_t steps = 0;
  for (size_t index = opener + 1; index < end && ++steps < max_argument_tokens;
       index = after(index)) {
    const Token& token = tokens_[index];
    const char first = token.kind == TokenKind::symbol ? token.text[0] : '\0';
    if (first == ';' || partner(index) < index) break;
    if (first != '<' && first != '>') continue;
    const bool looks_like_less = by_spacing && token.is_spaced && (*this)[index + 1].is_spaced;
    if (!looks_like_less && token == "<" && tokens_[index - 1].is_name()) ++depth;
    if (first == '>' && token.is_any({">", ">>"})) depth -= static_cast<int>(token.text.size());
    if (depth <= 0) return index + 1;
  }
  return std::nullopt;
}

// In `enable_if_t<N < 8>`, only the spaces tell the comparison from a template.
size_t Syntax::after_with_angles(size_t index, size_t end) const {
  if ((*this)[index] != "<" || !(*this)[index - 1].is_name()) return after(index);
  if (const auto closed = after_angles(index, end, true)) return *closed;
  return after_angles(index, end, false).value_or(index + 1);
}

size_t Syntax::find(Range range, std::initializer_list<std::string_view> spellings) const {
  size_t index = range.begin;
  while (index < range.end && !tokens_[index].is_any(spellings)) index = after(index);
  return std::min(index, range.end);
}

std::vector<Range> Syntax::split_at_commas(Range range) const {
  std::vector<Range> pieces;
  size_t begin = range.begin;
  for (size_t index = begin; index < range.end; index = after_with_angles(index, range.end)) {
    if (tokens_[index] != ",") continue;
    pieces.push_back({begin, index});
    begin = index + 1;
  }
  if (begin < range.end) pieces.push_back({begin, range.end});
  return pieces;
}

std::vector<Attribute> Syntax::attributes(Range range) const {
  std::vector<Attribute> found;
  for (size_t index = range.begin; index < range.end; index = after(index)) {
    if (!opens_attributes(index)) continue;
    for (const Range piece : split_at_commas(inside(index + 1))) {
      const size_t open = find(piece, {"("});
      found.push_back({open - 1, open < piece.end ? inside(open) : Range{}, {index, after(index)}});
    }
  }
  return found;
}

std::optional<Attribute> Syntax::attribute(Range range, std::string_view name) const {
  for (const Attribute& each : attributes(range)) {
    if (tokens_[each.name] == name) return each;
  }
  return std::nullopt;
}

bool Syntax::is_specifier_call(size_t index) const {
  return (*this)[index + 1] == "(" && (*this)[index].is_any({"alignas", "__attribute__", "decltype",
                                                             "noexcept", "static_assert"});
}

bool Syntax::may_start_expression(size_t index) const {
  const Token& before = (*this)[index - 1];
  return before.is_name() ? before.is_any({"return", "else", "case"})
                          : !before.is_any({".", "->", "::", "]"});
}

std::optional<size_t> Syntax::declared_name(Range declaration) const {
  std::optional<size_t> name;
  bool has_type = false;
  for (size_t index = declaration.begin; index < declaration.end;
       index = after_with_angles(index, declaration.end)) {
    const Token& token = tokens_[index];
    if (is_specifier_call(index)) {
      has_type = has_type || token == "decltype";
      ++index;
    } else if (token == "(" && (*this)[index + 1].is_any({"*", "&"})) {
      return (*this)[index + 2].is_name() ? std::optional(index + 2) : std::nullopt;
    } else if (token.is_any({"=", "{", "(", ";", "["}) && !opens_attributes(index)) {
      break;
    } else if (token.is_any({"*", "&", "&&", "<"})) {
      name.reset();
    } else if (token.is_name() && !is_qualifier(token)) {
      const bool names_type =
          !has_type || (*this)[index - 1] == "::" || token.is_any({"char", "short", "int", "long"});
      name = names_type ? std::nullopt : std::optional(index);
      has_type = true;
    }
  }
  return name;
}

}  // namespace tinsmith::msl
