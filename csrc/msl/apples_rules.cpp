#include "msl/apples_rules.h"

#include <map>

#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

constexpr size_t max_reported_lines = 20;
// No type is spelled with more words than this, and the bound keeps a run of them linear.
constexpr size_t max_type_words = 16;

class Rules {
 public:
  explicit Rules(const Unit& unit)
      : unit_(unit), syntax_(unit.syntax), types_(type_names(unit)), is_lifted_(syntax_.size()) {
    bool is_lifted = false;
    for (size_t index = 0; index < syntax_.size(); ++index) {
      const Token& token = syntax_[index];
      if (token.text.starts_with("#pragma METAL internals"))
        is_lifted = token.text.ends_with("enable");
      is_lifted_[index] = is_lifted;
      if (token == "using") aliases_.insert(syntax_[index + 1].text);
      if (token == "typedef")
        aliases_.insert(syntax_[syntax_.find({index, syntax_.size()}, {";"}) - 1].text);
    }
    for (const Declaration& each : unit.declarations) {
      if (each.parameters && !each.is_instantiation) functions_.emplace(each.name, &each);
      if (!each.parameters && !each.body.empty() && types_.contains(each.name))
        classes_.insert(each.name);
      for (size_t at = each.template_header.begin; at < each.template_header.end; ++at) {
        if (syntax_[at].is_any({"typename", "class"}) && syntax_[at + 2].is_any({",", ">", "="}))
          type_parameters_[{syntax_[at + 1].text, at}] = each.whole.end;
      }
    }
  }

  void check(const Entry& entry) {
    for (size_t index = 0; index < syntax_.size(); ++index) {
      if (syntax_[index].is_any({"*", "&"})) check_pointer(index);
      if (syntax_[index] == "goto") blame(index, "MSL has no goto");
    }
    const Variables variables = find_variables(unit_);
    for (const Declaration& each : unit_.declarations) {
      if (each.defines_function()) check_function(each, variables);
      if (!each.parameters && each.body.empty()) check_lasting_variable(each);
    }
    check_positions(*entry.definition);
    if (faults_.empty()) return;
    std::string report;
    for (const auto& [index, line] : faults_) report += text(report.empty() ? "" : "\n", line);
    fail(ErrorKind::compile, report);
  }

 private:
  // A pointer or an array that is in scope up to `end`. Its space is empty if that can't be told.
  struct Known {
    size_t end;
    std::string_view space;
    bool is_pointer;
  };

  template <typename... Parts>
  void blame(size_t index, const Parts&... parts) {
    if (!is_lifted_[index] && faults_.size() < max_reported_lines)
      faults_.emplace(index, text(syntax_[index].location, ": ", parts...));
  }

  [[nodiscard]] std::string_view space_in(Range type) const {
    for (size_t at = type.begin; at < type.end; at = syntax_.after_with_angles(at, type.end)) {
      if (is_address_space(syntax_[at])) return syntax_[at].text;
    }
    return {};
  }

  // An alias may hold the space, and so may what `auto` or `decltype` stands for.
  [[nodiscard]] bool is_plain_type(size_t name) const {
    const Token& type = syntax_[name];
    if (names_integer(type) || names_vector(type) || classes_.contains(type.text) ||
        type.is_any({"void", "bool", "half", "bfloat", "float", "atomic_uint", "atomic_int",
                     "atomic_float"}))
      return true;
    if (type.is_any({"vec", "atomic"})) return syntax_[name + 1] == "<";
    const auto after = type_parameters_.upper_bound({type.text, name});
    return after != type_parameters_.begin() && std::prev(after)->first.first == type.text &&
           name < std::prev(after)->second;
  }

  void check_pointer(size_t star) {
    size_t end = star;
    while (syntax_[end - 1].is_any({"const", "volatile"})) --end;
    if (!is_plain_type(opening_angle(syntax_, end - 1).value_or(end) - 1)) return;
    size_t begin = start_of_name(syntax_, end);
    if (syntax_[begin - 1].is_any({".", "->"}) || syntax_[star + 1].kind == TokenKind::number)
      return;
    for (size_t step = 0;
         step < max_type_words && (syntax_[begin - 1].is_name() || syntax_[begin - 1] == "]");
         ++step)
      begin = syntax_.partner(begin - 1);
    if (space_in({begin, star}).empty()) {
      blame(star, "'", spell(syntax_[{start_of_name(syntax_, end), star + 1}]),
            "' needs an address space: device, constant, threadgroup or thread");
    }
  }

  void check_lasting_variable(const Declaration& each) {
    const Range type = {each.template_header.end, each.name_token};
    const Token& first = syntax_[type.begin];
    if (type.empty() || each.is_instantiation || (each.owner && !syntax_.has(type, {"static"})) ||
        first.is_any({"struct", "class", "union", "enum", "namespace", "static_assert"}) ||
        syntax_.has(each.head(), {"using", "typedef", "constant", "sampler"}) ||
        !syntax_.attributes(each.head()).empty() ||
        std::ranges::any_of(syntax_[type],
                            [&](const Token& word) { return is_spaced_alias(word); }))
      return;
    blame(each.name_token, "'", syntax_[each.name_token].text, "' is ",
          each.owner ? "a static member" : "at program scope",
          ", so it must be in the constant address space");
  }

  [[nodiscard]] bool is_spaced_alias(const Token& word) const {
    return aliases_.contains(word.text) &&
           std::ranges::any_of(unit_.declarations, [&](const Declaration& each) {
             return each.name == word.text && syntax_.has(each.whole, {"constant"});
           });
  }

  void check_positions(const Declaration& kernel) {
    std::optional<Parameter> first;
    const auto width = [](const Parameter& each) {
      const char last = each.slot.type.back();
      return last == '2' || last == '3' ? last : '1';
    };
    for (const Parameter& each : parameters_of(unit_, kernel)) {
      const std::string& name = each.position;
      const std::string_view type = each.slot.type;
      const Token base = {.kind = TokenKind::name,
                          .text = std::string(type.substr(type.rfind(' ') + 1))};
      if (name.empty() || !(names_integer(base) || names_vector(base)) || name.starts_with("grid_"))
        continue;
      const bool is_triple = name.find("position") != std::string::npos ||
                             name.ends_with("per_grid") ||
                             name.ends_with("threads_per_threadgroup");
      const bool is_unsigned = base.text.starts_with("uint") || base.text.starts_with("ushort") ||
                               type.find("unsigned") != std::string::npos;
      if (!is_unsigned || type.back() == '4' || (!is_triple && width(each) != '1')) {
        blame(each.tokens.begin, "[[", name, "]] can't be of type ", type);
      } else if (is_triple && !first) {
        first = each;
      } else if (is_triple && width(each) != width(*first)) {
        blame(each.tokens.begin, "[[", name, "]] is a ", type, " and [[", first->position, "]] a ",
              first->slot.type, ", but they must have as many components");
      }
    }
  }

  void check_function(const Declaration& function, const Variables& variables) {
    known_.clear();
    for (const Range each : syntax_.split_at_commas(function.parameters.value_or(Range{}))) {
      if (const auto name = syntax_.declared_name(each); name && is_single_pointer(each))
        known_[syntax_[*name].text].push_back({function.body.end, space_in(each), true});
    }
    auto next = std::ranges::lower_bound(variables, function.body.begin, {}, &Variable::name);
    for (size_t at = function.body.begin; at < function.body.end; ++at) {
      const Token& token = syntax_[at];
      if (next != variables.end() && next->name == at) {
        declare(*next++, function);
      } else if (token == "(") {
        check_cast(at);
        if (const auto call = call_at(syntax_, at)) check_call(*call);
      } else if (token == "=" && syntax_[at - 2].is_any({";", "{", "}", ")"})) {
        if (const Known* target = find(at - 1); target != nullptr && target->is_pointer)
          check_flow({at + 1, end_of_value(syntax_, at + 1)}, target->space);
      } else if (token.is_name() && types_.contains(syntax_[at - 1].text) && find(at) != nullptr) {
        known_.erase(token.text);  // It is declared again, as a lambda's parameter may be.
      }
    }
  }

  [[nodiscard]] bool is_single_pointer(Range declaration) const {
    const size_t star = syntax_.find(declaration, {"*"});
    return star < declaration.end && !syntax_.has({star + 1, declaration.end}, {"*", "&", ">"}) &&
           syntax_.find({star, declaration.end}, {"["}) == first_attribute(declaration);
  }

  [[nodiscard]] size_t first_attribute(Range range) const {
    const std::vector<Attribute> all = syntax_.attributes(range);
    return all.empty() ? range.end : all.back().list.begin;
  }

  void declare(const Variable& variable, const Declaration& function) {
    const size_t name = variable.name;
    const std::string_view space = space_in(variable.type);
    if (variable.home != Variable::Home::record) {
      if (syntax_.has(variable.type, {"static"}) &&
          !syntax_.has(variable.type, {"constexpr", "constant", "threadgroup"}))
        blame(name, "'", syntax_[name].text, "' is static, which no variable in a function may be");
      if (!variable.is_indirect && space == "device")
        blame(name, "'", syntax_[name].text,
              "' is a local variable, so it can't be in device memory");
      if (!variable.is_indirect && space == "threadgroup" && !is_stage_function(syntax_, function))
        blame(name, "only a kernel can declare a threadgroup variable; pass a pointer to it");
    }
    const bool is_array = syntax_[name + 1] == "[" && !variable.is_indirect;
    const bool is_pointer =
        syntax_[name - 1] == "*" && syntax_[name - 2] != "*" && syntax_[name + 1] != "[";
    if (is_pointer && syntax_[variable.initializer.begin] == "=")
      check_flow({variable.initializer.begin + 1, variable.initializer.end}, space);
    const bool is_plain = !aliases_.contains(syntax_[variable.type.end - 1].text);
    const std::string_view own = is_array && space.empty() && is_plain ? "thread" : space;
    known_[syntax_[name].text].push_back(
        {syntax_.partner(variable.brace), is_array || is_pointer ? own : "", is_pointer});
  }

  const Known* find(size_t name) {
    const auto found = known_.find(syntax_[name].text);
    if (found == known_.end() || syntax_[name - 1].is_any({".", "->", "::"})) return nullptr;
    std::vector<Known>& all = found->second;
    while (!all.empty() && all.back().end < name) all.pop_back();
    return all.empty() ? nullptr : &all.back();
  }

  // Of `p`, `p + i`, `&p[i]` or `(device T*)p`. Empty for anything else.
  std::string_view space_of(Range value) {
    while (syntax_[value.begin] == "(" && syntax_.after(value.begin) == value.end)
      value = syntax_.inside(value.begin);
    if (value.empty() || syntax_.has(value, {"?"})) return {};
    const size_t first = value.begin;
    if (syntax_[first] == "(" && syntax_[syntax_.partner(first) - 1] == "*" &&
        !syntax_.has(value, {"[", "->"}))
      return space_in(syntax_.inside(first));
    const bool is_element =
        syntax_[first] == "&" && syntax_[first + 2] == "[" && syntax_.after(first + 2) == value.end;
    const Known* known = find(is_element ? first + 1 : first);
    const bool is_moved = first + 1 == value.end || syntax_[first + 1] == "+";
    return known != nullptr && (is_element || is_moved) ? known->space : std::string_view();
  }

  void check_flow(Range value, std::string_view wanted) {
    const std::string_view given = wanted.empty() ? wanted : space_of(value);
    if (!given.empty() && given != wanted) {
      blame(value.begin, "'", spell(syntax_[value]), "' points to ", given,
            " memory, and nothing converts it to a ", wanted, " pointer");
    }
  }

  void check_cast(size_t open) {
    const size_t close = syntax_.partner(open);
    const std::optional<size_t> angle = opening_angle(syntax_, open - 1);
    if (angle && syntax_[*angle - 1].text.ends_with("_cast") && syntax_[open - 2] == "*")
      return check_flow(syntax_.inside(open), space_in({*angle + 1, open - 1}));
    if (syntax_[close - 1] != "*" || !syntax_.may_start_expression(open)) return;
    size_t end = syntax_.after(syntax_[close + 1] == "&" ? close + 2 : close + 1);
    while (syntax_[end].is_any({"[", "("})) end = syntax_.after(end);
    if (!syntax_[end].is_any({".", "->"}))
      check_flow({close + 1, end}, space_in(syntax_.inside(open)));
  }

  // Only where the name has one meaning.
  void check_call(const Call& call) {
    const std::string& name = syntax_[call.name].text;
    const auto [first, last] = functions_.equal_range(name);
    if (first == last || std::next(first) != last || first->second->owner ||
        syntax_[call.name - 1].is_any({".", "->", "::"}) || is_in_library(name))
      return;
    const std::vector<Range> wanted =
        syntax_.split_at_commas(first->second->parameters.value_or(Range{}));
    const std::vector<Range> given = syntax_.split_at_commas(syntax_.inside(call.open));
    for (size_t place = 0; place < std::min(wanted.size(), given.size()); ++place) {
      if (is_single_pointer(wanted[place])) check_flow(given[place], space_in(wanted[place]));
    }
  }

  const Unit& unit_;
  const Syntax& syntax_;
  Names types_;
  Names aliases_;
  Names classes_;
  // By name and place, where each goes out of scope.
  std::map<std::pair<std::string_view, size_t>, size_t> type_parameters_;
  std::vector<bool> is_lifted_;  // by a pragma, as in Apple's own headers
  std::multimap<std::string_view, const Declaration*> functions_;
  std::map<std::string_view, std::vector<Known>> known_;
  std::map<size_t, std::string> faults_;
};

}  // namespace

void check_apples_rules(const Unit& unit, const Entry& entry) { Rules(unit).check(entry); }

}  // namespace tinsmith::msl
