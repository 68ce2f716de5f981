// Sends each conversion that may be from a real number to an integer through prelude/scalars.h,
// where it saturates. Nothing here knows types, so it only tells the compiler which one is wanted.
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

bool may_start_operand(const Token& token) {
  return token.is_name() || token.kind == TokenKind::number ||
         token.is_any({"(", "-", "+", "*", "::", "++", "--"});
}

// By its last word, which spares the compiler most of the work.
bool is_no_integer(const Token& last) {
  return names_vector(last) ||
         last.is_any({"float", "half", "bfloat", "bool", "void", "auto", "*"});
}

// Parameter types by their place, as they can be spelled at a call. Empty where they can't.
using ParameterTypes = std::vector<std::string>;

class Saturator {
 public:
  Saturator(const Unit& unit, const Edits& earlier, Edits& edits)
      : unit_(unit),
        syntax_(unit.syntax),
        earlier_(earlier),
        edits_(edits),
        types_(type_names(unit)) {
    for (const Declaration& each : unit.declarations) {
      if (each.parameters) {
        functions_.emplace(each.name, &each);
      } else if (!each.body.empty()) {
        classes_.insert(each.name);
      } else if (!each.owner && each.namespaces.empty() && each.template_header.empty() &&
                 syntax_[each.whole.begin].is_any({"typedef", "using"})) {
        global_aliases_.insert(each.name);
      }
    }
  }

  void convert_variable(const Variable& variable) {
    const Range initializer = variable.initializer;
    if (initializer.empty()) return;
    declarators_.insert(initializer.begin);
    const Range type = variable.type;
    const bool is_static_member =
        variable.home == Variable::Home::record && syntax_.has(type, {"static"});
    const std::string own = is_static_member ? spell_type(type_before(type.end))
                                             : text("decltype(", syntax_[variable.name].text, ")");
    if (syntax_[initializer.begin] == "(") {
      const size_t last = opening_angle(syntax_, type.end - 1).value_or(type.end) - 1;
      convert_arguments({last, {last + 2, type.end - 1}, initializer.begin});
    }
    if (is_no_integer(syntax_[variable.name - 1]) || is_no_integer(syntax_[type.end - 1]) ||
        syntax_.has(type, {"auto", "threadgroup"}) || initializer.begin != variable.name + 1)
      return;
    if (syntax_[initializer.begin] == "=") {
      convert({initializer.begin + 1, initializer.end}, own);
    } else if (syntax_[initializer.begin] == "(") {
      convert_if_alone(initializer.begin, own);
    }
  }

  void convert_declaration(const Declaration& declaration) {
    if (declaration.parameters) {
      for (const Range parameter : syntax_.split_at_commas(*declaration.parameters))
        convert_initializer(parameter, false);
    }
    if (declaration.defines_function()) {
      const Range code = code_of(syntax_, declaration);
      convert_members({code.begin, declaration.body.begin}, declaration);
      convert_code({code.begin, declaration.body.begin}, {});
      convert_code(syntax_.inside(declaration.body.begin), result_of(declaration));
    } else if (!declaration.parameters &&
               !syntax_.has(declaration.head(), {"using", "typedef", "namespace"})) {
      const Range rest = {declaration.template_header.end, declaration.whole.end - 1};
      if (syntax_.has(rest, {"enum"}) && !declaration.body.empty()) convert_casts(declaration.body);
      if (declaration.body.empty())
        convert_initializer(rest, declaration.template_header.empty() && !declaration.owner);
    }
  }

 private:
  void convert(Range value, const std::string& type) {
    if (value.empty() || type.empty() || syntax_[value.begin] == "{" ||
        syntax_[value.end - 1] == "...")
      return;
    // Only a literal 0 is a null pointer.
    const Token& first = syntax_[value.begin];
    if (value.end == value.begin + 1 && !first.is_name() &&
        (first.kind != TokenKind::number || first.text.find_first_of(".eEpP") == std::string::npos))
      return;
    pass_through(value, text("Into<", type, ">"), edits_);
  }

  void convert_if_alone(size_t open, const std::string& type) {
    const Range value = syntax_.inside(open);
    const bool declares_function = types_.contains(syntax_[value.begin].text) &&
                                   !syntax_[value.begin + 1].is_any({"(", "::", "<", "{"});
    if (!declares_function && end_of_value(syntax_, value.begin) == value.end) convert(value, type);
  }

  // Outside any function: a constant, a member or a parameter. The initializer of a member or a
  // template can't name what it declares.
  void convert_initializer(Range declaration, bool may_name_itself) {
    const size_t first = syntax_.find(declaration, {"=", "{"});
    convert_code({first, declaration.end}, {}, false);
    if (syntax_.has(declaration, {"auto"})) return;
    for (size_t at = first; syntax_[at] == "=" && at < declaration.end;) {
      const Range value = {at + 1, std::min(end_of_value(syntax_, at + 1), declaration.end)};
      const Token& name = syntax_[at - 1];
      const Token& type = syntax_[at - 2];
      if (name.is_name() && !types_.contains(name.text) && !is_no_integer(type) &&
          !declarators_.contains(at) && !type.is_any({"&", "::"})) {
        convert(value, may_name_itself ? text("decltype(", name.text, ")")
                                       : spell_type(type_before(first - 1)));
      }
      at = syntax_.find({value.end, declaration.end}, {"="});
    }
  }

  void convert_members(Range list, const Declaration& constructor) {
    for (size_t at = list.begin; at < list.end; at = syntax_.after(at)) {
      const Token& name = syntax_[at - 1];
      if (syntax_[at] == "(" && name.is_name() && name.text != constructor.name &&
          !types_.contains(name.text) && syntax_[at - 2].is_any({":", ","}))
        convert_if_alone(at, text("decltype(this->", name.text, ")"));
    }
  }

  [[nodiscard]] std::string spell_type(Range type) const {
    if (type.empty() || is_no_integer(syntax_[type.end - 1]) ||
        syntax_.has(type, {"auto", "operator"}))
      return {};
    return earlier_.spell_bare(type);
  }

  // The type that ends before `end`, without the specifiers before it.
  [[nodiscard]] Range type_before(size_t end) const {
    while (syntax_[end - 1].is_any({"const", "inline", "static", "constexpr", "constant"})) --end;
    size_t begin = start_of_name(syntax_, end);
    while (begin < end && (names_integer(syntax_[begin - 1]) || syntax_[begin - 1] == "typename"))
      --begin;
    return {begin, end};
  }

  [[nodiscard]] std::string result_of(const Declaration& function) const {
    const Range parameters = function.parameters.value_or(Range{});
    const Range trailing = {syntax_.find({parameters.end + 1, function.body.begin}, {"->"}) + 1,
                            function.body.begin};
    if (!trailing.empty()) return spell_type(trailing);
    const size_t name = function.name_token;
    if (syntax_[name] == "operator" && syntax_[name + 1].is_name())
      return spell_type({name + 1, parameters.begin - 1});
    return spell_type(type_before(start_of_name(syntax_, name + 1)));
  }

  // Of the lambda or the local class's function that this brace starts, if it starts one.
  [[nodiscard]] std::optional<std::string> result_at(size_t brace) const {
    const Range type = type_before(brace);
    if (syntax_[type.begin - 1] == "->") return spell_type(type);
    const size_t last = syntax_[brace - 1].is_any({"const", "mutable"}) ? brace - 2 : brace - 1;
    if (!syntax_[last].is_any({")", "]"}) || closes_condition(syntax_, last)) return std::nullopt;
    const std::optional<Call> function = call_at(syntax_, syntax_.partner(last));
    return function ? spell_type(type_before(function->name)) : "";
  }

  void convert_code(Range code, const std::string& result, bool assigns = true) {
    bool declares = !assigns;
    for (size_t at = code.begin; at < code.end; at = syntax_.after(at)) {
      const Token& token = syntax_[at];
      if (token.is_any({"auto", "using", "enum", "namespace"})) declares = true;
      if (token == ";") declares = !assigns;
      if (syntax_.partner(at) > at) {
        const std::optional<std::string> own = token == "{" ? result_at(at) : std::nullopt;
        const bool lists = token == "[" || (token == "{" && declares && !own);
        convert_code(syntax_.inside(at), own.value_or(result), !lists);
      }
      if (token == "(") {
        convert_cast(at);
        if (const auto call = call_at(syntax_, at)) convert_arguments(*call);
      } else if (token == "return") {
        convert({at + 1, syntax_.find({at, code.end}, {";"})}, result);
      } else if (!declares && token.is_any({"=", "+=", "-=", "*=", "/="})) {
        convert_assignment(at);
      }
    }
  }

  void convert_assignment(size_t index) {
    if (declarators_.contains(index) || syntax_[index - 1] == "operator" ||
        syntax_[index + 1].is_any({"default", "delete"}))
      return;
    const Range target = target_of_assignment(syntax_, index);
    const Range value = {index + 1, end_of_value(syntax_, index + 1)};
    const Token& before = syntax_[target.begin - 1];
    if (target.empty() || syntax_[target.begin].is_any({".", "["})) return;
    if (is_identifier(before) || before.is_any({">", ">>", "&", "&&"})) {
      // It is declared in a condition.
      if (target.end == target.begin + 1)
        convert(value, text("decltype(", syntax_[index - 1].text, ")"));
    } else if (syntax_[index] != "=") {
      if (!value.empty() && syntax_[value.begin] != "{")
        pass_through(value, text("UpdateOf<decltype(", earlier_.spell_bare(target), ")>"), edits_);
    } else if (!declares_pointer(target)) {
      convert(value, text("decltype(", earlier_.spell_bare(target), ")"));
    }
  }

  // As in `T (*rows)[4] = ...`.
  [[nodiscard]] bool declares_pointer(Range target) const {
    const size_t open = syntax_.find(target, {"("});
    return open < target.end && syntax_[open + 1].is_any({"*", "&"}) &&
           syntax_[syntax_.after(open)].is_any({"[", "("}) &&
           (open > target.begin || syntax_[open + 1] == "&");
  }

  void convert_casts(Range range) {
    for (size_t at = range.begin; at < range.end; ++at) {
      if (syntax_[at] == "(") convert_cast(at);
    }
  }

  [[nodiscard]] bool may_be_integer(Range type) const {
    if (type.empty()) return false;
    const Token& last = syntax_[opening_angle(syntax_, type.end - 1).value_or(type.end) - 1];
    if (last == ")") return syntax_[type.begin] == "decltype";
    return types_.contains(last.text) && !classes_.contains(last.text) && !is_no_integer(last);
  }

  // `type(operand)`, `static_cast<type>(operand)` or `(type)operand`, by its parenthesis.
  void convert_cast(size_t open) {
    const size_t close = syntax_.partner(open);
    const Token& next = syntax_[close + 1];
    const Range named = type_before(open);
    if (syntax_[named.begin] == "static_cast") {
      const std::string type = earlier_.spell_bare({named.begin + 1, open});
      if (!is_no_integer(syntax_[open - 2]) && !syntax_[open - 2].is_any({"&", "&&"}))
        convert_if_alone(open, "msl_detail::Given" + type);
    } else if (may_be_integer(named)) {
      if (syntax_.may_start_expression(named.begin) && !next.is_any({"[", "(", "="}))
        convert_if_alone(open, earlier_.spell_bare(named));
    } else if (syntax_.may_start_expression(open) && may_start_operand(next) &&
               !closes_condition(syntax_, close)) {
      const Range type = type_before(close);
      const bool is_whole = type.begin == open + (syntax_[open + 1] == "const" ? 2 : 1);
      if (is_whole && may_be_integer(type))
        edits_.replace(close, text(")(msl_detail::Cast<", earlier_.spell_bare(type), ">)"));
    }
  }

  [[nodiscard]] std::string parameter_type(Range parameter, const Declaration& function,
                                           const Call& call) const {
    parameter.end = syntax_.find(parameter, {"="});
    size_t end = syntax_.declared_name(parameter).value_or(parameter.end);
    if (syntax_.has(parameter, {"*", "[", "..."})) return {};
    if (syntax_[end - 1] == "&" && syntax_.has(parameter, {"const"})) --end;
    const Range type = type_before(end);
    if (type.empty()) return {};
    const Token& name = syntax_[type.end - 1];
    if (names_integer(name)) return spell(syntax_[type]);
    if (type.end != type.begin + 1) return {};
    const Declaration& templated = unit_.is_constructor(function) && function.owner
                                       ? unit_.declarations[*function.owner]
                                       : function;
    const Range header = templated.template_header;
    const std::vector<Range> given = syntax_.split_at_commas(call.template_arguments);
    size_t place = 0;
    for (const Range each :
         syntax_.split_at_commas({header.begin + 2, std::max<size_t>(header.end, 1) - 1})) {
      if (syntax_[each.begin + 1].text == name.text) {
        if (place >= given.size()) return {};
        // A ">>" may close both its own arguments and the call's.
        const bool shares_angle =
            given[place].end == call.open - 1 && syntax_[call.open - 1] == ">>";
        return shares_angle ? "" : spell_type(given[place]);
      }
      ++place;
    }
    return global_aliases_.contains(name.text) && !function.owner ? name.text : "";
  }

  // Where all of the source's functions of that name agree on a type, and the library has none.
  void convert_arguments(const Call& call) {
    const std::string& name = syntax_[call.name].text;
    const auto [first, last] = functions_.equal_range(name);
    const bool is_member = syntax_[start_of_name(syntax_, call.name + 1) - 1].is_any({".", "->"});
    if (first == last || (!is_member && is_in_library(name))) return;
    const std::vector<Range> arguments = syntax_.split_at_commas(syntax_.inside(call.open));
    std::optional<ParameterTypes> agreed;
    size_t overloads = 0;
    for (auto each = first; each != last; ++each) {
      if (++overloads > max_overloads) return;
      const Declaration& function = *each->second;
      const Range all = function.parameters.value_or(Range{});
      const std::vector<Range> parameters = syntax_.split_at_commas(all);
      if (parameters.size() < arguments.size() && syntax_.has(all, {"..."})) return;
      if (parameters.size() < arguments.size() || function.is_instantiation) continue;
      if (is_member && !function.owner && syntax_[function.name_token - 1] != "::") continue;
      if (parameters.size() > arguments.size() && !syntax_.has(all, {"=", "..."})) continue;
      ParameterTypes own(arguments.size());
      for (size_t place = 0; place < own.size(); ++place) {
        own[place] = parameter_type(parameters[place], function, call);
        if (agreed && own[place] != (*agreed)[place]) own[place].clear();
      }
      agreed = std::move(own);
    }
    for (size_t place = 0; agreed && place < arguments.size(); ++place)
      convert(arguments[place], (*agreed)[place]);
  }

  // More would take a quadratic time.
  static constexpr size_t max_overloads = 64;

  const Unit& unit_;
  const Syntax& syntax_;
  const Edits& earlier_;
  Edits& edits_;
  Names types_;
  Names classes_;
  Names global_aliases_;
  std::multimap<std::string_view, const Declaration*> functions_;
  std::set<size_t> declarators_;  // where their initializers start
};

}  // namespace

void pass_through(Range value, std::string_view tag, Edits& edits) {
  if (!value.empty()) edits.wrap(value, text("(msl_detail::", tag, "(), "), ")");
}

void saturate_conversions(const Unit& unit, const Variables& variables, const Edits& earlier,
                          Edits& edits) {
  Saturator saturator(unit, earlier, edits);
  for (const Variable& variable : variables) saturator.convert_variable(variable);
  for (const Declaration& each : unit.declarations) {
    if (!edits.is_erased(each.whole.begin)) saturator.convert_declaration(each);
  }
}

}  // namespace tinsmith::msl
