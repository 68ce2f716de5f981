#include <map>

#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

bool calls_meeting(const Syntax& syntax, size_t index) {
  const std::string& name = syntax[index].text;
  return syntax[index + 1] == "(" &&
         (name.starts_with("simd") || name.starts_with("quad_") ||
          name.starts_with("__metal_simd") || name == "threadgroup_barrier" ||
          (name == "run" && syntax[index - 1] == ".") || name == "reduce_rows" ||
          name == "reduce_columns");
}

// The '{' of the lambda whose '[' this is.
std::optional<size_t> body_of_lambda(const Syntax& syntax, size_t index) {
  if (syntax[index] != "[" || syntax.opens_attributes(index) ||
      !syntax.may_start_expression(index) || syntax[index - 1].is_any({")", "["}) ||
      !syntax[syntax.after(index)].is_any({"(", "{"}))
    return std::nullopt;
  constexpr size_t max_head_steps = 32;
  size_t at = syntax.after(index);
  for (size_t step = 0; step < max_head_steps && !syntax[at].is_any({"{", ";", "constexpr"});
       ++step)
    at = syntax.after(at);
  return syntax[at] == "{" ? std::optional(at) : std::nullopt;
}

// For each token, how many before it may lead to a place where threads meet. Calls are followed by
// name; once an operator or a lambda leads there, any call may.
std::vector<size_t> count_ways_to_meet(const Unit& unit) {
  const Syntax& syntax = unit.syntax;
  std::multimap<std::string_view, const Declaration*> users;
  std::vector<const Declaration*> meeting;
  for (const Declaration& function : unit.declarations) {
    if (!function.defines_function()) continue;
    for (size_t index = function.body.begin; index < function.body.end; ++index) {
      if (calls_meeting(syntax, index)) meeting.push_back(&function);
      if (syntax[index].is_name()) users.emplace(syntax[index].text, &function);
    }
  }
  Names names;
  for (size_t next = 0; next < meeting.size(); ++next) {
    if (!names.insert(meeting[next]->name).second) continue;
    const auto [first, last] = users.equal_range(meeting[next]->name);
    for (auto each = first; each != last; ++each) meeting.push_back(each->second);
  }
  for (size_t index = 0; index < syntax.size(); ++index) {
    const std::optional<size_t> body = body_of_lambda(syntax, index);
    for (size_t at = body.value_or(0); body && at < syntax.partner(*body); ++at) {
      if (calls_meeting(syntax, at) || names.contains(syntax[at].text)) names.insert("");
    }
  }
  if (names.contains("")) names.insert("(");
  std::vector<size_t> counts = {0};
  for (size_t index = 0; index < syntax.size(); ++index) {
    const bool may_meet = calls_meeting(syntax, index) || names.contains(syntax[index].text);
    counts.push_back(counts.back() + (may_meet ? 1 : 0));
  }
  return counts;
}

class Marker {
 public:
  Marker(const Unit& unit, bool everywhere, Edits& edits)
      : syntax_(unit.syntax),
        edits_(edits),
        everywhere_(everywhere),
        ways_(count_ways_to_meet(unit)) {}

  void mark_function(Range body) {
    if (!is_marked(body)) return;
    edits_.insert_after(body.begin, scope_guard(body));
    mark_block(body.begin);
  }

 private:
  [[nodiscard]] bool may_meet(Range range) const { return ways_[range.end] > ways_[range.begin]; }
  [[nodiscard]] bool is_marked(Range range) const { return everywhere_ || may_meet(range); }

  // A scope that is there only for tracing must not part the lanes that enter it from the rest.
  [[nodiscard]] std::string scope_guard(Range range) const {
    return text(" const msl_detail::Scope msl_scope(", may_meet(range) ? "true" : "false", ");");
  }

  [[nodiscard]] std::string mark_of(size_t index) const {
    const Location& location = syntax_[index].location;
    return text("msl_detail::reach(", index, ", ", quote(*location.file), ", ", location.line,
                "); ");
  }

  void mark_block(size_t brace) {
    const size_t end = syntax_.partner(brace);
    for (size_t at = brace + 1; at < end;) at = mark_statement({at, end}, false);
  }

  // Returns where the statement ends. One that `is_alone` stands under an `if` or a loop.
  size_t mark_statement(Range rest, bool is_alone) {
    size_t first = rest.begin;
    while (first < rest.end &&
           (syntax_[first].kind == TokenKind::directive || syntax_.opens_attributes(first)))
      first = syntax_.after(first);
    if (first >= rest.end) return rest.end;
    const Token& token = syntax_[first];
    if (token == "{") {
      mark_block(first);
      return syntax_.after(first);
    }
    const bool is_label = token.is_any({"case", "default"});
    const bool is_control = token.is_any({"if", "for", "while", "do", "switch"});
    const size_t end = is_control ? mark_control({first, rest.end})
                                  : syntax_.find({first, rest.end}, {is_label ? ":" : ";"}) + 1;
    if (!is_control && !is_label) mark_lambdas({first, std::min(end, rest.end)});
    const Range statement = {rest.begin, std::min(end, rest.end)};
    if (!is_label && is_marked(statement))
      edits_.wrap(statement, (is_alone ? "{ " : "") + mark_of(first), is_alone ? " }" : "");
    return statement.end;
  }

  void mark_lambdas(Range statement) {
    if (syntax_.has(statement, {"constexpr", "static_assert"})) return;
    for (size_t at = statement.begin; at < statement.end; ++at) {
      const std::optional<size_t> body = body_of_lambda(syntax_, at);
      if (!body) continue;
      at = syntax_.partner(*body);
      mark_function({*body, at + 1});
    }
  }

  size_t mark_control(Range rest) {
    const Token& keyword = syntax_[rest.begin];
    const Nesting nesting(depth_, keyword.location, "statements");
    if (keyword == "if") return mark_branches(rest);
    const size_t begin = keyword == "do" ? rest.begin + 1 : syntax_.after(rest.begin + 1);
    const Range body = {begin, mark_statement({begin, rest.end}, true)};
    const size_t end = keyword == "do" ? syntax_.find({body.end, rest.end}, {";"}) + 1 : body.end;
    const Range loop = {rest.begin, std::min(end, rest.end)};
    if (keyword != "switch" && !body.empty() && is_marked(loop))
      edits_.wrap(body, text("{", scope_guard(loop), " "), " }");
    return end;
  }

  // A chain of `else if` is followed in a loop, since it may be long.
  size_t mark_branches(Range rest) {
    for (size_t at = rest.begin;;) {
      const size_t open = syntax_[at + 1] == "constexpr" ? at + 2 : at + 1;
      if (syntax_[open] != "(") return rest.end;
      const Range condition = syntax_.inside(open);
      if (at != rest.begin && is_marked(condition) && !syntax_.has(condition, {";"}))
        edits_.insert_after(open, mark_of(at));
      const size_t end = mark_statement({syntax_.after(open), rest.end}, true);
      if (syntax_[end] != "else") return end;
      if (syntax_[end + 1] != "if") return mark_statement({end + 1, rest.end}, true);
      at = end + 1;
    }
  }

  const Syntax& syntax_;
  Edits& edits_;
  bool everywhere_;
  std::vector<size_t> ways_;
  int depth_ = 0;
};

}  // namespace

void mark_progress(const Unit& unit, bool everywhere, Edits& edits) {
  Marker marker(unit, everywhere, edits);
  for (const Declaration& function : unit.declarations) {
    // The marks are no constant expressions.
    const Range specifiers = {function.template_header.end, function.name_token};
    if (function.defines_function() && !unit.syntax.has(specifiers, {"constexpr"}))
      marker.mark_function(function.body);
  }
}

}  // namespace tinsmith::msl
