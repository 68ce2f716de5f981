#include "msl/declarations.h"

#include <map>

namespace tinsmith::msl {
namespace {

class Parser {
 public:
  Parser(const Syntax& syntax, std::vector<Declaration>& found) : syntax_(syntax), found_(found) {}

  void parse_scope(Range scope, std::optional<size_t> owner) {
    for (size_t at = scope.begin; at < scope.end;) {
      const Token& token = syntax_[at];
      if (token.kind == TokenKind::directive || token == ";") {
        ++at;
      } else if (token.is_any({"public", "protected", "private"}) && syntax_[at + 1] == ":") {
        at += 2;
      } else if (const std::optional<size_t> brace = brace_of_namespace(at)) {
        parse_namespace({at, *brace});
        at = syntax_.after(*brace);
      } else {
        at = parse_declaration({at, scope.end}, owner);
      }
    }
  }

 private:
  // What the scan of one declaration has met so far.
  struct Seen {
    bool class_key = false;
    bool is_enum = false;
    bool initializer = false;
    bool colon = false;
    bool other_names = false;
  };

  [[nodiscard]] std::optional<size_t> brace_of_namespace(size_t at) const {
    if (syntax_[at] == "inline") ++at;
    if (syntax_[at] == "extern" && syntax_[at + 1].kind == TokenKind::literal) {
      at += 2;
    } else if (syntax_[at] == "namespace") {
      for (++at; syntax_[at].is_name() || syntax_[at] == "::";) ++at;
    } else {
      return std::nullopt;
    }
    return syntax_[at] == "{" ? std::optional(at) : std::nullopt;
  }

  void parse_namespace(Range head) {
    const size_t outer = namespaces_.size();
    for (const Token& token : syntax_[head]) {
      if (token.is_name() && !token.is_any({"inline", "namespace", "extern"}))
        namespaces_.push_back(token.text);
    }
    check_nesting(namespaces_.size(), syntax_[head.begin].location, "namespaces");
    parse_scope(syntax_.inside(head.end), std::nullopt);
    namespaces_.resize(outer);
  }

  size_t parse_declaration(Range rest, std::optional<size_t> owner) {
    Declaration declaration{.whole = rest, .namespaces = namespaces_, .owner = owner};
    size_t at = rest.begin;
    while (syntax_[at] == "template" && syntax_[at + 1] == "<")
      at = syntax_.after_with_angles(at + 1, rest.end);
    declaration.template_header = {rest.begin, at};
    declaration.is_instantiation = syntax_[at] == "template";
    Seen seen;
    while (at < rest.end && syntax_[at] != ";" && !declaration.defines_function())
      at = scan(at, declaration, seen);
    declaration.whole.end = std::min(declaration.defines_function() ? at : at + 1, rest.end);
    const bool is_plain_enum = seen.is_enum && !seen.class_key;
    if (seen.other_names || is_plain_enum) declaration.name.clear();

    found_.push_back(declaration);
    if (!declaration.parameters && !declaration.body.empty() && !seen.is_enum)
      parse_scope(syntax_.inside(declaration.body.begin), found_.size() - 1);
    return declaration.whole.end;
  }

  // Takes in the token at `at`, and returns the next one to look at.
  size_t scan(size_t at, Declaration& declaration, Seen& seen) const {
    const Token& token = syntax_[at];
    if (token == "," && !seen.colon && !seen.initializer) seen.other_names = true;
    if (seen.initializer) return syntax_.after(at);
    if (syntax_.is_specifier_call(at)) return syntax_.after(at + 1);
    if (token == "operator" && !declaration.parameters) return scan_operator(at, declaration, seen);
    if (token.is_name()) {
      scan_name(at, declaration, seen);
    } else if (token == "(" && !declaration.parameters) {
      declaration.parameters = syntax_.inside(at);
      // As in `typedef void (*name)(int)`, where what came before was a type.
      if (syntax_[syntax_.after(at)].is_any({"(", "["})) seen.other_names = true;
    } else if (token == "{") {
      const bool initializes_member =
          seen.colon && (syntax_[at - 1].is_name() || syntax_[at - 1] == ">");
      if (declaration.parameters ? !initializes_member : seen.class_key || seen.is_enum)
        declaration.body = {at, syntax_.after(at)};
    } else if (token == "[" && !syntax_.opens_attributes(at)) {
      seen.initializer = !declaration.parameters;
    }
    seen.initializer = seen.initializer || token == "=";
    seen.colon = seen.colon || token == ":";
    return syntax_.after_with_angles(at, declaration.whole.end);
  }

  void scan_name(size_t at, Declaration& declaration, Seen& seen) const {
    const Token& token = syntax_[at];
    if (token.is_any({"struct", "class", "union"})) {
      seen.class_key = true;
    } else if (token == "enum") {
      seen.is_enum = true;
    } else if (token.is_any({"namespace", "extern"}) || !declaration.body.empty()) {
      seen.other_names = true;
    } else if (!declaration.parameters && !seen.colon && token != "final") {
      declaration.name = token.text;
      declaration.name_token = at;
    }
  }

  size_t scan_operator(size_t at, Declaration& declaration, Seen& seen) const {
    const size_t first = syntax_[at + 1] == "(" ? syntax_.after(at + 1) : at + 1;
    const size_t open = syntax_.find({first, declaration.whole.end}, {"(", ";"});
    seen.other_names = true;
    declaration.name_token = at;
    if (syntax_[open] != "(") return open;
    declaration.parameters = syntax_.inside(open);
    return syntax_.after(open);
  }

  const Syntax& syntax_;
  std::vector<Declaration>& found_;
  std::vector<std::string> namespaces_;
};

}  // namespace

std::string Declaration::scope() const {
  std::string qualified;
  for (const std::string& each : namespaces) qualified += each + "::";
  return qualified;
}

Unit::Unit(Tokens tokens) : syntax(std::move(tokens)) {
  Parser(syntax, declarations).parse_scope({0, syntax.size()}, std::nullopt);
}

bool Unit::is_constructor(const Declaration& function) const {
  return !function.name.empty() &&
         (function.owner ? function.name == declarations[*function.owner].name
                         : syntax[function.name_token - 2] == function.name);
}

void add_names(Names& names, TokenSpan tokens) {
  for (const Token& token : tokens) {
    if (token.is_name()) names.insert(token.text);
  }
}

std::vector<const Declaration*> unreached(
    const Unit& unit, Names& names, const std::function<bool(const Declaration&)>& is_optional) {
  std::multimap<std::string_view, const Declaration*> waiting;
  std::vector<const Declaration*> reached;
  for (const Declaration& declaration : unit.declarations) {
    if (declaration.owner) continue;
    if (is_optional(declaration) && !names.contains(declaration.name)) {
      waiting.emplace(declaration.name, &declaration);
    } else {
      reached.push_back(&declaration);
    }
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const Token& token : unit.syntax[reached[next]->whole]) {
      if (!token.is_name() || !names.insert(token.text).second) continue;
      const auto [first, last] = waiting.equal_range(token.text);
      for (auto each = first; each != last; ++each) reached.push_back(each->second);
      waiting.erase(first, last);
    }
  }
  std::vector<const Declaration*> rest;
  rest.reserve(waiting.size());
  for (const auto& [name, declaration] : waiting) rest.push_back(declaration);
  return rest;
}

bool may_resist_inlining(const Unit& unit) {
  std::map<std::string_view, Names> callees;
  for (const Declaration& each : unit.declarations) {
    if (each.defines_function()) callees[each.name];
  }
  std::map<std::string_view, size_t> callers;
  for (const Declaration& each : unit.declarations) {
    if (each.is_instantiation || (!each.body.empty() && !each.parameters)) continue;
    const Range code = each.parameters ? each.body : each.whole;
    for (size_t at = code.begin; at < code.end; ++at) {
      const std::string& name = unit.syntax[at].text;
      if (!callees.contains(name) || unit.syntax[at - 2] == "decltype") continue;
      if (!unit.syntax[at + 1].is_any({"(", "<"})) return true;
      if (each.parameters && callees[each.name].insert(name).second) ++callers[name];
    }
  }
  // What is left, once all that nothing calls has been taken away, holds a cycle.
  std::vector<std::string_view> uncalled;
  for (const auto& [name, unused] : callees) {
    if (callers[name] == 0) uncalled.push_back(name);
  }
  for (size_t next = 0; next < uncalled.size(); ++next) {
    for (const std::string_view callee : callees[uncalled[next]]) {
      if (--callers[callee] == 0) uncalled.push_back(callee);
    }
  }
  return uncalled.size() < callees.size();
}

}  // namespace tinsmith::msl
