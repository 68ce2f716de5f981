// To C++ all memory is alike, so `constant` becomes const, and the other spaces go. Only a
// threadgroup variable needs more.
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

// No type is spelled with more words than this, and the bound keeps a run of them linear.
constexpr size_t max_type_steps = 32;

// Back over the words and attributes that stand before it.
size_t start_of_type(const Syntax& syntax, size_t index) {
  for (size_t step = 0; step < max_type_steps && index > 0; ++step) {
    const size_t opener = syntax.partner(index - 1);
    if (syntax[index - 1].is_name() || syntax.opens_attributes(opener)) {
      index = opener;
    } else if (syntax[opener] == "(" && syntax.is_specifier_call(opener - 1)) {
      index = opener - 1;
    } else {
      break;
    }
  }
  return index;
}

// At a '*' or '&' if the type is what a pointer or reference leads to, else after the declared
// name.
size_t end_of_type(const Syntax& syntax, size_t index) {
  for (size_t step = 0; step < max_type_steps; ++step) {
    if (syntax.is_specifier_call(index)) {
      index = syntax.after(index + 1);
    } else if (syntax[index].is_name() || syntax[index].is_any({"::", "<"})) {
      index = syntax.after_with_angles(index, syntax.size());
    } else {
      break;
    }
  }
  return syntax[index] == "(" && syntax[index + 1].is_any({"*", "&"}) ? index + 1 : index;
}

bool is_const_already(const Syntax& syntax, size_t index) {
  const size_t end = end_of_type(syntax, index);
  for (size_t at = start_of_type(syntax, index); at < end; at = syntax.after_with_angles(at, end)) {
    if (syntax[at] == "const") return true;
  }
  return false;
}

std::string bind_variable(const std::string& name, Target target) {
  const std::string type = "msl_type_" + name;
  if (target == Target::cuda) {
    return text(" __shared__ msl_detail::Storage<", type, "> msl_storage_", name, "; ", type, "& ",
                name, " = msl_storage_", name, ".value;");
  }
  return text(" static char msl_key_", name, "; ", type, "& ", name,
              " = msl_detail::threadgroup_variable<", type, ">(msl_key_", name, ", \"", name,
              "\");");
}

bool is_zero(const Syntax& syntax, Range initializer) {
  return std::ranges::all_of(syntax[initializer], [](const Token& token) {
    return token.is_any({"=", "{", "}", "0", "0u", "0.0", "0.f", "0.0f", "0.0h", "false"});
  });
}

// Whether the statement is in a kernel's outermost block, with no `return` before it.
bool is_reached_by_all(const Unit& unit, size_t statement) {
  const Syntax& syntax = unit.syntax;
  return std::ranges::any_of(unit.declarations, [&](const Declaration& each) {
    if (statement <= each.body.begin || statement >= each.body.end) return false;
    size_t at = each.body.begin + 1;
    while (at < statement) at = syntax.after(at);
    const TokenSpan before = syntax[{each.body.begin, statement}];
    return at == statement && is_stage_function(syntax, each) &&
           std::ranges::find(before, "return", &Token::text) == before.end();
  });
}

// All threads clear the variable, and then wait for each other.
void clear_variable(const Unit& unit, Range statement, Range declarator, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  const Token& name = syntax[declarator.begin];
  const size_t next = declarator.begin + 1;
  const Range initializer = {syntax[next] == "(" ? next : syntax.find(declarator, {"=", "{"}),
                             declarator.end};
  if (initializer.empty()) return;
  if (!is_zero(syntax, initializer) || !is_reached_by_all(unit, statement.begin)) {
    fail_at(name.location,
            "an initializer of a threadgroup variable is supported only if it is zero, and in a "
            "kernel's outermost block before any return");
  }
  edits.replace(initializer, "");
  edits.insert_after(statement.end, text(" msl_detail::clear_together(", name.text, ");"));
}

// The statement becomes a typedef, and a reference to the threadgroup's memory follows it. That
// memory is aligned for any vector, and no constructor runs on it.
void rewrite_variables(const Unit& unit, Range statement, size_t first_name, Target target,
                       Edits& edits) {
  const Syntax& syntax = unit.syntax;
  for (size_t at = statement.begin; at < statement.end; at = syntax.after(at)) {
    if (syntax[at].is_any({"alignas", "__attribute__"}))
      edits.replace({at, syntax.after(at + 1)}, "");
    if (syntax[at] == "static") edits.replace(at, "");
  }
  for (const Range declarator : syntax.split_at_commas({first_name, statement.end})) {
    const Token& name = syntax[declarator.begin];
    if (!name.is_name())
      fail_at(name.location, "declare threadgroup variables apart from pointers and references");
    edits.replace(declarator.begin, "msl_type_" + name.text);
    edits.insert_after(statement.end, bind_variable(name.text, target));
    clear_variable(unit, statement, declarator, edits);
  }
}

void rewrite_threadgroup(const Unit& unit, size_t index, Target target, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  const size_t start = start_of_type(syntax, index);
  const size_t end = end_of_type(syntax, index);
  if (syntax[end].is_any({"*", "&", "&&"})) return;
  const bool is_alias = syntax.has({start, end}, {"typedef"}) ||
                        (syntax[start - 1] == "=" && syntax[start - 3] == "using");
  if (is_alias) {
    fail_at(syntax[index].location,
            "an alias of a threadgroup type is not supported; write threadgroup on the variable");
  }
  if (syntax[start - 1].is_any({"(", ",", "<"})) return;
  size_t name = end - 1;
  if (syntax[name] == ")") name = syntax.partner(name) - 2;
  edits.replace(index, "typedef");
  const size_t last = syntax.find({end, syntax.size()}, {";", "}"});
  rewrite_variables(unit, {start, last}, name, target, edits);
}

// Spellings for the address spaces in a declaration's head that the usual rule would get wrong.
using Exceptions = std::map<size_t, const char*>;

// In MSL one constant may be made of others of any type, which C++ allows only with constexpr.
void add_variable(const Syntax& syntax, const Declaration& variable, Exceptions& exceptions) {
  const Range type = {variable.template_header.end, variable.name_token};
  const size_t space = syntax.find(type, {"constant"});
  const bool is_one_object = !variable.owner || syntax.has(type, {"static"});
  if (space < type.end && is_one_object && syntax.has(variable.head(), {"=", "{"}) &&
      !syntax.has(type, {"constexpr", "using"}) &&
      !syntax[end_of_type(syntax, space)].is_any({"*", "&"}))
    exceptions[space] = "constexpr";
}

// After a member function's parameters, an address space is that of `this`.
void add_function(const Unit& unit, const Declaration& function, size_t after_parameters,
                  Exceptions& exceptions) {
  const Syntax& syntax = unit.syntax;
  const size_t end = syntax.find({after_parameters, function.head().end}, {":", "->", "="});
  const bool needs_const =
      !unit.is_constructor(function) && !syntax.has({after_parameters, end}, {"const"});
  for (size_t index = after_parameters; index < end; ++index) {
    if (is_address_space(syntax[index]))
      exceptions[index] = needs_const && syntax[index] == "constant" ? "const" : "";
  }
}

}  // namespace

void rewrite_address_spaces(const Unit& unit, Target target, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  Exceptions exceptions;
  for (const Declaration& declaration : unit.declarations) {
    if (declaration.parameters) {
      add_function(unit, declaration, declaration.parameters->end + 1, exceptions);
    } else {
      add_variable(syntax, declaration, exceptions);
    }
  }
  for (const auto& [index, spelling] : exceptions) edits.replace(index, spelling);
  for (size_t index = 0; index < syntax.size(); ++index) {
    const Token& token = syntax[index];
    if (syntax.opens_attributes(index)) index = syntax.partner(index);
    if (!is_address_space(token) || exceptions.contains(index) || edits.is_erased(index)) continue;
    edits.replace(index, token == "constant" && !is_const_already(syntax, index) ? "const" : "");
    if (token == "threadgroup") rewrite_threadgroup(unit, index, target, edits);
  }
}

}  // namespace tinsmith::msl
