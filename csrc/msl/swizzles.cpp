// `v.zyx` becomes a call, which vectors have. Nothing here knows types, so a struct with a member
// of such a name is given that call too.
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

bool spells_swizzle(const Token& token) {
  const std::string& letters = token.text;
  return token.is_name() && letters.size() >= 2 && letters.size() <= 4 &&
         (letters.find_first_not_of("xyzw") == std::string::npos ||
          letters.find_first_not_of("rgba") == std::string::npos);
}

std::string tag_of(const std::string& letters) {
  const auto quoted = [](char letter) { return std::string{'\'', letter, '\''}; };
  return text("msl_detail::Swizzle<", joined(letters, quoted), ">");
}

bool is_changed(const Syntax& syntax, size_t member) {
  const Token& next = syntax[member + 1];
  if (next.is_any({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"}))
    return true;
  // Back over the whole operand, as in `++rows[i].xy`.
  size_t before = member - 1;
  while (syntax[before].is_name() || syntax[before].is_any({".", "->", "::", ")", "]"}))
    before = (syntax[before].is_any({")", "]"}) ? syntax.partner(before) : before) - 1;
  return syntax[before].is_any({"++", "--"}) && !next.is_any({".", "["});
}

// Data members only. A bit-field or a template can't be reached through a reference.
struct Members {
  Names plain;
  Names other;
};

void collect_members(const Syntax& syntax, size_t brace, Members& members) {
  const Range body = syntax.inside(brace);
  for (size_t index = body.begin; index < body.end; index = syntax.after(index)) {
    if (is_anonymous_class(syntax, index)) collect_members(syntax, index, members);
    const Token& before = syntax[index - 1];
    const Token& next = syntax[index + 1];
    if (!spells_swizzle(syntax[index]) ||
        !(before.is_name() || before.is_any({"*", "&", ">", ">>", ",", "}"})))
      continue;
    if (next.is_any({";", ",", "[", "=", "{"})) members.plain.insert(syntax[index].text);
    if (next.is_any({":", "("})) members.other.insert(syntax[index].text);
  }
}

std::string accessors_of(std::string_view member) {
  const std::string tag = tag_of(std::string(member));
  const std::string body = text(" { return ", member, "; }");
  return text(" public: constexpr auto& msl_read(", tag, ") const", body,
              " constexpr auto& msl_read(", tag, ")", body, " constexpr auto& msl_write(", tag, ")",
              body);
}

}  // namespace

void rewrite_swizzles(const Syntax& syntax, Edits& edits) {
  Names untouched;
  for (size_t index = 0; index < syntax.size(); ++index) {
    const std::optional<size_t> brace = body_of_class(syntax, index);
    if (!brace || is_anonymous_class(syntax, *brace)) continue;
    Members members;
    collect_members(syntax, *brace, members);
    untouched.merge(members.other);
    const size_t closer = syntax.partner(*brace);
    for (const std::string_view member : members.plain)
      edits.wrap({closer, closer + 1}, accessors_of(member), "");
  }
  for (size_t index = 0; index < syntax.size(); ++index) {
    const Token& token = syntax[index];
    const bool is_member =
        syntax[index - 1].is_any({".", "->"}) && !syntax[index - 2].is_any({"{", ","});
    if (!is_member || !spells_swizzle(token) || untouched.contains(token.text)) continue;
    edits.replace(index, text(is_changed(syntax, index) ? "msl_write(" : "msl_read(",
                              tag_of(token.text), "())"));
  }
}

}  // namespace tinsmith::msl
