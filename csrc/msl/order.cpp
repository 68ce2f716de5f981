// Apple's compiler evaluates arguments and operands from the left, and GCC often from the right.
// Where that could show, they go one at a time through prelude/order.h.
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

constexpr size_t shift_level = 2;
constexpr size_t levels = 8;

// How tightly a binary operator binds, from 0 for `*`. `levels` for anything else.
size_t level_of(const Token& token) {
  if (token.is_any({"*", "/", "%"})) return 0;
  if (token.is_any({"+", "-"})) return 1;
  if (token.is_any({"<<", ">>"})) return shift_level;
  if (token.is_any({"<", ">", "<=", ">="})) return 3;
  if (token.is_any({"==", "!="})) return 4;
  return token == "&" ? 5 : token == "^" ? 6 : token == "|" ? 7 : levels;
}

bool library_takes_references(const std::string& name) {
  return name.starts_with("simdgroup_") || name == "sincos" || name == "modf" || name == "frexp";
}

class Orderer {
 public:
  Orderer(const Unit& unit, const Variables& variables, Edits& edits)
      : syntax_(unit.syntax), edits_(edits), types_(type_names(unit)) {
    for (const Variable& variable : variables) declared_.insert(variable.name);
    for (const Declaration& each : unit.declarations) {
      if (!each.parameters && !each.body.empty()) classes_.insert(each.name);
    }
    for (const Declaration& each : unit.declarations) {
      if (each.parameters) learn(each);
    }
    for (const Variable& variable : variables) {
      const bool is_lambda = syntax_[variable.initializer.begin + 1] == "[";
      if (is_lambda || has_changing_functor_) changing_.insert(syntax_[variable.name].text);
    }
    effects_.push_back(0);
    for (size_t index = 0; index < syntax_.size(); ++index)
      effects_.push_back(effects_.back() + (has_effect(index) ? 1 : 0));
  }

  void order_function(const Declaration& function) {
    function_ = &function;
    order_level(code_of(syntax_, function));
    // Outer ones first.
    for (auto each = pending_.rbegin(); each != pending_.rend(); ++each)
      edits_.open_inside(each->first, each->second);
    pending_.clear();
  }

 private:
  void learn(const Declaration& function) {
    const Range all = function.parameters.value_or(Range{});
    bool changes = function.owner && !syntax_.has(function.head(), {"static"}) &&
                   !syntax_.has({all.end + 1, function.head().end}, {"const", "constant"}) &&
                   !classes_.contains(function.name);
    size_t place = 0;
    for (const Range parameter : syntax_.split_at_commas(all)) {
      if (syntax_.has(parameter, {"&", "&&"})) references_.emplace(function.name, place);
      const bool is_record = std::ranges::any_of(
          syntax_[parameter], [&](const Token& token) { return classes_.contains(token.text); });
      changes |= (is_record || syntax_.has(parameter, {"&", "*", "["})) &&
                 !syntax_.has(parameter, {"const", "constant"});
      ++place;
    }
    if (changes) changing_.insert(function.name);
    has_changing_functor_ |= changes && syntax_[function.name_token + 1] == "(" &&
                             syntax_[function.name_token] == "operator";
  }

  [[nodiscard]] bool has_effect(size_t index) const {
    if (is_assignment(syntax_[index]) || syntax_[index].is_any({"++", "--"})) return true;
    const std::optional<Call> call = call_at(syntax_, index);
    if (!call || declared_.contains(call->name)) return false;
    const std::string& name = syntax_[call->name].text;
    return changing_.contains(name) || name.starts_with("atomic_") ||
           library_takes_references(name);
  }

  [[nodiscard]] bool has_effects(Range range) const {
    return effects_[range.end] > effects_[range.begin];
  }

  [[nodiscard]] Names variables_in(Range range) const {
    Names names;
    for (size_t at = range.begin; at < range.end; ++at) {
      const Token& token = syntax_[at];
      if (token.is_name() && !types_.contains(token.text) && !syntax_[at + 1].is_any({"(", "::"}) &&
          !syntax_[at - 1].is_any({".", "->"}))
        names.insert(token.text);
    }
    return names;
  }

  // A member function may change what it does not name.
  [[nodiscard]] bool interfere(Range first, Range second) const {
    if (has_effects(first) == has_effects(second)) return has_effects(first);
    const Names changed = variables_in(has_effects(first) ? first : second);
    return std::ranges::any_of(
        variables_in(has_effects(first) ? second : first),
        [&](std::string_view name) { return function_->owner || changed.contains(name); });
  }

  [[nodiscard]] size_t next(size_t at, Range range) const {
    return syntax_.after_with_angles(at, range.end);
  }

  [[nodiscard]] bool ends_operands(size_t at) const {
    const Token& token = syntax_[at];
    if (token == "(") return closes_condition(syntax_, syntax_.partner(at));
    if (token == "{") return !is_identifier(syntax_[at - 1]) && syntax_[at - 1] != ">";
    return token.is_any({",", ";", "?", ":", "&&", "||"}) || is_assignment(token) ||
           token.kind == TokenKind::directive || (token.is_name() && !is_identifier(token));
  }

  [[nodiscard]] size_t binary_level(size_t at, Range range) const {
    if (syntax_[at] == "<" && next(at, range) > at + 1) return levels;
    const Token& before = syntax_[at - 1];
    const bool follows_cast = before == ")" && types_.contains(syntax_[at - 2].text) &&
                              syntax_.may_start_expression(syntax_.partner(at - 1));
    const bool follows_value = before.kind == TokenKind::number || before.is_any({"++", "--"}) ||
                               (is_identifier(before) && !types_.contains(before.text)) ||
                               (before.is_any({")", "]", "}"}) && !follows_cast &&
                                !ends_operands(syntax_.partner(at - 1)));
    return follows_value ? level_of(syntax_[at]) : levels;
  }

  void order_level(Range range) {
    if (!has_effects(range)) return;
    std::array<size_t, levels> starts{};
    starts.fill(range.begin);
    for (size_t at = range.begin; at < range.end; at = next(at, range)) {
      if (syntax_.partner(at) > at && !syntax_[at - 1].is_any({"decltype", "sizeof"})) {
        order_level(syntax_.inside(at));
        if (const std::optional<Call> call = call_at(syntax_, at)) order_arguments(*call);
      }
      const size_t level = binary_level(at, range);
      if (level < levels) {
        size_t end = at + 1;
        while (end < range.end && !ends_operands(end) &&
               (binary_level(end, range) < level || binary_level(end, range) == levels))
          end = next(end, range);
        // C++ orders a shift.
        if (level != shift_level) order_operands({starts.at(level), at}, {at + 1, end});
      }
      if (level < levels || ends_operands(at)) std::fill_n(starts.begin(), level, next(at, range));
    }
  }

  void order_operands(Range left, Range right) {
    if (left.empty() || right.empty() || !interfere(left, right)) return;
    pending_.emplace_back(left.begin,
                          text("msl_detail::ordered([](auto msl_a, auto msl_b) { ", "return msl_a ",
                               syntax_[left.end].text, " msl_b; }).value("));
    edits_.replace(left.end, ").last(");
    edits_.insert_after(right.end - 1, ")");
  }

  void order_arguments(const Call& call) {
    const Range all = syntax_.inside(call.open);
    const std::vector<Range> arguments = syntax_.split_at_commas(all);
    const auto is_pack = [&](Range argument) { return syntax_[argument.end - 1] == "..."; };
    const auto interferes = [&](Range argument) {
      return (is_pack(argument) && has_effects(argument)) ||
             interfere({all.begin, argument.begin}, argument);
    };
    if (!has_effects(all) || std::ranges::none_of(arguments, interferes)) return;

    const Token& name = syntax_[call.name];
    const size_t callee = start_of_postfix(syntax_, call.open);
    const bool is_member = call.open < function_->body.begin &&
                           syntax_[call.name - 1].is_any({":", ","}) &&
                           syntax_[all.end + 1].is_any({",", "{"}) && !types_.contains(name.text);
    const bool initializes = is_member || declared_.contains(call.name);
    // Else it declares a function.
    if (!initializes && (is_identifier(syntax_[callee - 1]) || syntax_[all.end + 1] == "{")) return;
    const auto is_untyped = [&](Range each) { return is_pack(each) || syntax_[each.begin] == "{"; };
    if (std::ranges::any_of(arguments, is_untyped) || has_effects({callee, call.open})) {
      fail_at(name.location, "this call depends on the order of evaluation, which can't be kept ",
              "here; work its parts out in statements of their own");
    }

    const auto step = [&](size_t place) {
      const bool refers =
          references_.contains({name.text, place}) || library_takes_references(name.text);
      return place + 1 == arguments.size() ? ").last(" : refers ? ").refer(" : ").value(";
    };
    std::string start = "msl_detail::ordered([&](auto&&... msl_each) -> decltype(auto) { return ";
    std::string rest = text("(static_cast<decltype(msl_each)>(msl_each)...); }", step(0));
    if (initializes) {
      rest = text("(", start, "decltype(", is_member ? "this->" : "", name.text, ")", rest);
      edits_.insert_after(all.end, ")");
    } else {
      pending_.emplace_back(callee, std::move(start));
    }
    edits_.replace(call.open, std::move(rest));
    for (size_t place = 1; place < arguments.size(); ++place)
      edits_.replace(arguments[place].begin - 1, step(place));
  }

  const Syntax& syntax_;
  Edits& edits_;
  Names types_;
  Names classes_;
  Names changing_;  // what may change something when it is called
  bool has_changing_functor_ = false;
  std::set<size_t> declared_;
  std::set<std::pair<std::string_view, size_t>> references_;  // a function, and a parameter's place
  std::vector<size_t> effects_;                               // before each token
  const Declaration* function_ = nullptr;
  std::vector<std::pair<size_t, std::string>> pending_;  // text to put before a token
};

}  // namespace

void order_effects(const Unit& unit, const Variables& variables, Edits& edits) {
  Orderer orderer(unit, variables, edits);
  for (const Declaration& each : unit.declarations) {
    if (each.defines_function() && !edits.is_erased(each.whole.begin)) orderer.order_function(each);
  }
}

}  // namespace tinsmith::msl
