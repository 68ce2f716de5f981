#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

bool starts_unwritten(const Syntax& syntax, const Variable& variable) {
  if (!variable.initializer.empty() || syntax.has(variable.type, {"static", "constexpr"}))
    return false;
  return variable.is_indirect ? syntax[variable.name - 1] == "*"
                              : !syntax.has(variable.type, {"threadgroup", "constant", "const"});
}

// As one more declarator, which may also stand in a loop's head. No jump may pass one.
void declare_unwritten(const Syntax& syntax, const Variable& variable, Edits& edits) {
  const Token& name = syntax[variable.name];
  const std::string call =
      text("msl_detail::declare_unwritten(&", name.text, ", \"", name.text, "\", {",
           quote(*name.location.file), ", ", name.location.line, "})");
  const size_t end = variable.initializer.end;
  if (variable.home == Variable::Home::block) {
    edits.insert_after(end - 1, text(", *msl_unwritten", variable.name, " = ", call));
  } else {
    edits.insert_after(syntax.find({end, syntax.size()}, {";", "}"}), text(" ", call, ";"));
  }
}

}  // namespace

void mark_unwritten(const Unit& unit, const Variables& variables, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  // The marks are no constant expressions.
  std::vector<bool> is_constexpr(syntax.size());
  for (const Declaration& each : unit.declarations) {
    if (!each.defines_function() || !syntax.has({each.whole.begin, each.name_token}, {"constexpr"}))
      continue;
    for (size_t index = each.body.begin; index < each.body.end; ++index) is_constexpr[index] = true;
  }
  std::map<size_t, std::string> members;
  for (const Variable& variable : variables) {
    if (is_constexpr[variable.name] || !starts_unwritten(syntax, variable)) continue;
    if (variable.home != Variable::Home::record) {
      declare_unwritten(syntax, variable, edits);
    } else if (!is_anonymous_class(syntax, variable.brace)) {
      members[syntax.partner(variable.brace)] +=
          text(" msl_detail::undefine(&", syntax[variable.name].text, ", msl_byte);");
    }
  }
  // Member by member, since padding never has a value, and may be copied all the same.
  for (const auto& [closer, calls] : members)
    edits.wrap({closer, closer + 1},
               text(" public: void msl_undefine(uchar msl_byte) {", calls, " }"), "");
}

}  // namespace tinsmith::msl
