// Lists of values that Apple's compiler, which is Clang, reads otherwise than GCC or NVRTC would.
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

// After the vector type that starts here, and after a variable's name if one follows.
std::optional<size_t> after_vector(const Syntax& syntax, size_t index) {
  size_t end = index + 1;
  if (syntax[index] == "vec" && syntax[end] == "<") {
    end = syntax.after_with_angles(end, syntax.size());
    if (syntax[end - 1] != ">") return std::nullopt;
  } else if (!names_vector(syntax[index])) {
    return std::nullopt;
  }
  if (syntax[index - 1].is_any({".", "->", "struct", "class", "union"})) return std::nullopt;
  return syntax[end].is_name() ? end + 1 : end;
}

// The components that a list leaves out are zero.
void pad_list(const Syntax& syntax, size_t at, std::set<size_t>& padded, Edits& edits) {
  const size_t brace = syntax[at] == "=" || syntax[at] == ")" ? at + 1 : at;
  if (syntax[brace] != "{" || syntax[brace + 1].is_any({"{", "}"})) return;
  if (syntax.has(syntax.inside(brace), {";"})) return;  // It is a function's body.
  edits.replace(brace, "{msl_detail::Listed(), ");
  padded.insert(brace);
}

// One number in braces, which may be for a vector whose type is not spelled there.
void mark_lone_number(const Syntax& syntax, size_t brace, Edits& edits) {
  const Range value = syntax.inside(brace);
  const Token& first = syntax[value.begin];
  if (value.empty() || first.is_any({"{", ".", "["}) || first.kind == TokenKind::directive ||
      syntax[value.end - 1].is_any({"}", ":", "..."}) || syntax.has(value, {";"}))
    return;
  const std::vector<Range> values = syntax.split_at_commas(value);
  if (values.size() != 1 || (first == "0" && values[0].end == value.begin + 1)) return;
  constexpr size_t longest_head = 8;
  for (size_t at = brace - 1; brace - at < longest_head && !syntax[at].is_any({";", "{", "}", "("});
       --at) {
    if (syntax[at].is_any({"enum", "auto"})) return;
  }
  if (!names_integer(syntax[brace - 1])) pass_through(values[0], "Alone", edits);
}

// `(type){...}`, whose parenthesis opens here.
bool is_compound_literal(const Syntax& syntax, size_t open) {
  return syntax[open] == "(" && syntax[open + 1].is_name() && syntax[syntax.after(open)] == "{" &&
         syntax.may_start_expression(open) && !syntax[open - 1].is_any({")", ">"}) &&
         syntax[open - 2] != "operator" &&
         syntax.after_with_angles(open + 2, syntax.size()) - (syntax[open + 2] == "<" ? 0 : 1) ==
             syntax.partner(open);
}

// `name[size] = {[first ... last] = value};`, whose brace opens here.
void fill_range(const Syntax& syntax, size_t brace, Edits& edits) {
  if (syntax[brace + 1] != "[" || syntax[brace - 1] != "=" || syntax[brace - 2] != "]") return;
  const Range list = syntax.inside(brace);
  const Range bounds = syntax.inside(list.begin);
  const size_t dots = syntax.find(bounds, {"..."});
  const size_t name = syntax.partner(brace - 2) - 1;
  if (dots == bounds.end || syntax[bounds.end + 1] != "=" || !syntax[name].is_name() ||
      syntax[list.end + 1] != ";" || syntax.split_at_commas(list).size() != 1)
    return;
  edits.replace(brace, text("{}; msl_detail::fill_range(", syntax[name].text, ","));
  edits.replace(list.begin, "");
  edits.replace(dots, ",");
  edits.replace({bounds.end, bounds.end + 2}, ",");
  edits.replace({syntax[list.end - 1] == "," ? list.end - 1 : list.end, list.end + 1}, ")");
}

// NVRTC lacks `{.member = value}`, and GCC takes only the order of declaration. The list becomes a
// function that assigns the members.
void assign_members(const Syntax& syntax, size_t brace, const char* captures, Edits& edits) {
  const std::vector<Range> members = syntax.split_at_commas(syntax.inside(brace));
  const auto is_assignable = [&](Range member) {
    // A list may be for an array.
    return syntax[member.begin] == "." && syntax[member.begin + 2] == "=" &&
           (syntax[member.begin + 3] != "{" || syntax[member.begin + 4] == ".");
  };
  if (members.empty() || !std::ranges::all_of(members, is_assignable)) return;
  edits.replace(brace, text("(msl_detail::Assigned{", captures, "(auto& msl_record) {"));
  for (const Range member : members) {
    edits.replace(member.begin, "msl_record.");
    edits.replace(member.end, ";");
  }
  edits.replace(syntax.partner(brace), "; }})");
}

void rewrite_statements(const Syntax& syntax, Range body, Edits& edits) {
  for (size_t index = body.begin; index < body.end; ++index) {
    if (syntax[index] != "{") continue;
    fill_range(syntax, index, edits);
    assign_members(syntax, index, "[&]", edits);
  }
}

void rewrite_variable(const Syntax& syntax, Range declaration, Edits& edits) {
  for (size_t index = declaration.begin; index < declaration.end; ++index) {
    if (syntax[index] == "{") assign_members(syntax, index, "[]", edits);
  }
}

}  // namespace

void rewrite_initializers(const Unit& unit, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  std::set<size_t> padded;
  for (size_t index = 0; index < syntax.size(); ++index) {
    if (syntax[index] == "{" && !padded.contains(index)) mark_lone_number(syntax, index, edits);
    if (is_compound_literal(syntax, index)) {
      edits.replace(index, "");
      edits.replace(syntax.partner(index), "");
    }
    const std::optional<size_t> end = after_vector(syntax, index);
    if (end && (syntax[*end] != ")" || is_compound_literal(syntax, index - 1)))
      pad_list(syntax, *end, padded, edits);
  }
  for (const Declaration& each : unit.declarations) {
    if (each.defines_function()) {
      rewrite_statements(syntax, each.body, edits);
    } else if (each.body.empty()) {
      rewrite_variable(syntax, each.whole, edits);
    }
  }
}

}  // namespace tinsmith::msl
