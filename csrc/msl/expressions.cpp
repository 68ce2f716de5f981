#include "msl/expressions.h"

namespace tinsmith::msl {
namespace {

// Template arguments are looked for this far back, which keeps a run of comparisons linear.
constexpr size_t max_steps_back = 64;

bool names_scalar(std::string_view name) {
  return std::ranges::find(scalar_names, name) != scalar_names.end();
}

void add_aliases(const Syntax& syntax, size_t keyword, Names& names) {
  const Range statement = {keyword + 1, syntax.find({keyword, syntax.size()}, {";", "}"})};
  for (const Range declarator : syntax.split_at_commas(statement)) {
    if (syntax[declarator.end - 1].is_name()) names.insert(syntax[declarator.end - 1].text);
  }
}

}  // namespace

bool is_assignment(const Token& token) {
  return token.text.ends_with('=') && token.kind == TokenKind::symbol &&
         !token.is_any({"==", "!=", "<=", ">="});
}

bool is_identifier(const Token& token) {
  return token.is_name() && !token.is_any({"return", "else", "do", "case", "if", "for", "while",
                                           "switch", "constexpr"});
}

bool closes_condition(const Syntax& syntax, size_t index) {
  return syntax[index] == ")" &&
         syntax[syntax.partner(index) - 1].is_any({"if", "for", "while", "switch", "constexpr"});
}

std::optional<size_t> opening_angle(const Syntax& syntax, size_t index) {
  if (!syntax[index].is_any({">", ">>"})) return std::nullopt;
  if (syntax[index].is_spaced && syntax[index + 1].is_spaced) return std::nullopt;
  size_t depth = 0;
  for (size_t step = 0; step < max_steps_back && index < syntax.size(); ++step) {
    const Token& token = syntax[index];
    if (syntax.partner(index) > index || token.is_any({";", "}", "="})) break;
    if (token.is_any({">", ">>"})) depth += token.text.size();
    if (token == "<" && syntax[index - 1].is_name() && --depth == 0) return index;
    index = syntax.partner(index) - 1;
  }
  return std::nullopt;
}

size_t start_of_name(const Syntax& syntax, size_t end) {
  for (size_t at = end;;) {
    at = opening_angle(syntax, at - 1).value_or(at);
    if (syntax[at - 1] == ")" && syntax[syntax.partner(at - 1) - 1] == "decltype")
      at = syntax.partner(at - 1);
    if (!is_identifier(syntax[at - 1])) return at;
    at -= syntax[at - 2] == "template" ? 2 : 1;
    if (syntax[at - 1] != "::") return at;
    --at;
    if (syntax[at].is_spaced && !syntax[at + 1].is_spaced) return at;
  }
}

size_t start_of_postfix(const Syntax& syntax, size_t end) {
  for (size_t at = end;;) {
    const Token& last = syntax[at - 1];
    if (last.is_any({"]", ")"}) && !closes_condition(syntax, at - 1)) {
      if (syntax.opens_attributes(syntax.partner(at - 1))) return at;
      at = syntax.partner(at - 1);
    } else if (last.is_any({"++", "--"}) && at == end) {
      --at;
    } else if (last == "}" && syntax[at] == ".") {
      at = syntax.partner(at - 1);
    } else {
      at = start_of_name(syntax, at);
      if (!syntax[at - 1].is_any({".", "->"})) return at;
      --at;
    }
  }
}

Range target_of_assignment(const Syntax& syntax, size_t index) {
  size_t at = start_of_postfix(syntax, index);
  while (syntax[at - 1].is_any({"*", "++", "--", ")"}) && !closes_condition(syntax, at - 1))
    at = syntax.partner(at - 1);
  return {at, index};
}

size_t end_of_value(const Syntax& syntax, size_t begin) {
  int open_conditionals = 0;
  size_t angles_end = 0;
  size_t at = begin;
  for (; at < syntax.size(); at = syntax.after(at)) {
    const Token& token = syntax[at];
    if (token.is_any({")", "]", "}", ";"}) || (token == ":" && open_conditionals-- == 0)) break;
    if (token == "," && at >= angles_end && open_conditionals == 0) break;
    if (token == "?") ++open_conditionals;
    if (token != "<" || at < angles_end) continue;
    const size_t end = syntax.after_with_angles(at, syntax.size());
    if (!syntax.has({at, end}, {"="})) angles_end = end;
  }
  return at;
}

std::optional<Call> call_at(const Syntax& syntax, size_t open) {
  if (syntax[open] != "(") return std::nullopt;
  const std::optional<size_t> angle = opening_angle(syntax, open - 1);
  const size_t name = angle.value_or(open) - 1;
  if (!is_identifier(syntax[name])) return std::nullopt;
  return Call{name, angle ? Range{*angle + 1, open - 1} : Range{}, open};
}

bool names_integer(const Token& token) {
  return token.is_any({"char",     "uchar",     "short",   "ushort",  "int",     "uint",
                       "unsigned", "signed",    "long",    "ulong",   "size_t",  "ptrdiff_t",
                       "intptr_t", "uintptr_t", "int8_t",  "uint8_t", "int16_t", "uint16_t",
                       "int32_t",  "uint32_t",  "int64_t", "uint64_t"});
}

bool names_vector(const Token& token) {
  std::string_view name = token.text;
  for (const std::string_view prefix : {"vector_", "simd_", "packed_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (!token.is_name() || name.empty() || name.back() < '2' || name.back() > '4') return false;
  name.remove_suffix(1);
  return names_scalar(name);
}

Names type_names(const Unit& unit) {
  const Syntax& syntax = unit.syntax;
  Names names = {"type",
                 "value_type",
                 "conditional_t",
                 "enable_if_t",
                 "make_signed_t",
                 "make_unsigned_t",
                 "remove_cv_t",
                 "remove_const_t",
                 "remove_pointer_t",
                 "remove_reference_t",
                 "remove_volatile_t",
                 "uniform"};
  Names others;
  bool is_alias = false;
  for (size_t index = 0; index < syntax.size(); ++index) {
    const Token& token = syntax[index];
    const Token& before = syntax[index - 1];
    if (token == "typedef" && !is_alias) add_aliases(syntax, index, names);
    is_alias = token == "typedef" || (is_alias && token != ";");
    if (!token.is_name()) continue;
    if (before.is_any({"typename", "class", "struct", "union", "using"})) {
      if (syntax[index + 1] != "::") names.insert(token.text);
    } else if (names_integer(token) || names_scalar(token.text) || names_vector(token)) {
      names.insert(token.text);
    } else if (!is_alias && is_identifier(before) && !is_address_space(before) &&
               !before.is_any(
                   {"const", "volatile", "operator", "explicit", "inline", "template"}) &&
               syntax[index + 1].is_any({"=", ";", ",", ")", "(", "["})) {
      others.insert(token.text);
    }
  }
  std::erase_if(names, [&](std::string_view name) { return others.contains(name); });
  return names;
}

Range code_of(const Syntax& syntax, const Declaration& function) {
  const size_t after_parameters = function.parameters.value_or(Range{}).end + 1;
  return {syntax.find({after_parameters, function.body.begin}, {":"}), function.body.end};
}

}  // namespace tinsmith::msl
