#include "msl/specialize.h"

#include "msl/entries.h"
#include "msl/preprocessor.h"

namespace tinsmith::msl {
namespace {

// One with no host_name has no name that Metal could be asked for, so it is made anew later.
void erase_other_instantiations(const Unit& unit, const Entry& chosen, Edits& edits) {
  const bool is_kept = unit.syntax.attribute(chosen.declaration->head(), "host_name").has_value();
  for (const Entry& entry : find_entries(unit)) {
    if (entry.is_instantiation() && (!is_kept || entry.declaration != chosen.declaration))
      edits.erase(entry.declaration->whole);
  }
}

// A type that is named after a kernel would keep that kernel.
bool belongs_to_kernel(const Syntax& syntax, const Declaration& declaration) {
  return is_stage_function(syntax, declaration) ||
         (syntax[declaration.whole.begin].is_any({"typedef", "using"}) &&
          syntax.has(declaration.whole, {"decltype"}));
}

void check_constants(const Unit& unit, const Entry& entry, Names reached,
                     const std::vector<FunctionConstant>& unset) {
  if (unset.empty()) return;
  unreached(unit, reached, [](const Declaration& each) { return !each.name.empty(); });
  for (const FunctionConstant& constant : unset) {
    if (!reached.contains(constant.name)) continue;
    fail_at(unit.syntax[entry.definition->name_token].location, "the kernel '", entry.name,
            "' needs a value for the function constant '", constant.name, "' (", constant.type,
            ", index ", constant.index, ")");
  }
}

void write_attributes(const Syntax& syntax, const Parameter& parameter, Edits& edits) {
  const Slot& slot = parameter.slot;
  if (parameter.is_undecided) {
    fail_at(
        syntax[parameter.tokens.begin].location, "can't tell whether the parameter '", slot.name,
        "' is there: its [[function_constant]] must follow from the others by integer operators");
  }
  for (const Attribute& each : syntax.attributes(parameter.tokens)) edits.replace(each.list, "");
  const std::string attribute =
      parameter.position.empty()
          ? text(slot_attributes[static_cast<size_t>(slot.kind)], "(", slot.index, ")")
          : parameter.position;
  edits.insert_after(parameter.tokens.end - 1, text(" [[", attribute, "]]"));
}

}  // namespace

Specialization specialize(const Unit& whole, const std::string& name,
                          const ConstantValues& values) {
  Edits constants(whole.syntax);
  const Entry chosen = select_entry(whole, name);
  erase_other_instantiations(whole, chosen, constants);
  const std::vector<FunctionConstant> unset = set_function_constants(whole, values, constants);

  // Read again, since the constants' values decide which parameters are there.
  const Unit unit(preprocess(constants.render(), {}));
  const Entry entry = select_entry(unit, chosen.name);
  Names names = entry.names();
  check_constants(unit, entry, names, unset);

  Edits edits(unit.syntax);
  edits.erase(unreached(
      unit, names, [&](const Declaration& each) { return belongs_to_kernel(unit.syntax, each); }));
  const std::vector<Parameter> parameters = parameters_of(unit, *entry.definition);
  Specialization result = {.slots = slots_of(unit.syntax, parameters)};
  for (const Parameter& parameter : parameters) {
    write_attributes(unit.syntax, parameter, edits);
    if (parameter.position.empty()) result.is_switched_off.push_back(parameter.is_switched_off);
  }
  // An instantiation may repeat the attributes, which must not differ.
  if (entry.is_instantiation()) {
    for (const Attribute& each :
         unit.syntax.attributes(entry.declaration->parameters.value_or(Range{})))
      edits.replace(each.list, "");
  }
  result.shader = {edits.render(), entry.name};
  return result;
}

}  // namespace tinsmith::msl
