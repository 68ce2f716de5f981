#include "msl/signature.h"

#include <tuple>

#include "msl/known_values.h"

namespace tinsmith::msl {
namespace {

constexpr uint32_t unassigned = UINT32_MAX;

using Place = std::pair<SlotKind, uint32_t>;

Place place_of(const Parameter& parameter) { return {parameter.slot.kind, parameter.slot.index}; }

bool has_texture_type(TokenSpan tokens) {
  return std::ranges::adjacent_find(tokens, [](const Token& name, const Token& next) {
           return (name.text.starts_with("texture") || name.text.starts_with("depth")) &&
                  next == "<";
         }) != tokens.end();
}

bool has_tensor_type(const Syntax& syntax, Range parameter) {
  return syntax[syntax.find(parameter, {"<"}) - 1] == "tensor";
}

std::string spell_type(const Syntax& syntax, Range range, std::optional<size_t> name) {
  Tokens tokens;
  for (size_t index = range.begin; index < range.end; ++index) {
    if (syntax.opens_attributes(index)) {
      index = syntax.partner(index);
    } else if (index != name) {
      tokens.push_back(syntax[index]);
    }
  }
  return spell(tokens);
}

SlotKind implicit_kind(const Syntax& syntax, const Parameter& parameter) {
  const Range range = parameter.tokens;
  if (has_texture_type(syntax[range])) return SlotKind::texture;
  if (syntax.has(range, {"sampler"}) && !syntax.has(range, {"*", "&"})) return SlotKind::sampler;
  if (syntax.has(range, {"threadgroup"})) return SlotKind::threadgroup;
  if (syntax.has(range, {"device", "constant"})) return SlotKind::buffer;
  fail_at(syntax[range.begin].location, "the kernel parameter '", spell(syntax[range]),
          "' is not supported: it must be a device, constant or threadgroup pointer or reference, "
          "a texture or a sampler, or have an attribute such as [[thread_position_in_grid]]");
}

void check_slot(const Syntax& syntax, const Parameter& parameter) {
  const Range range = parameter.tokens;
  const Location& location = syntax[range.begin].location;
  if (parameter.slot.kind == SlotKind::texture) {
    if (syntax.has(range, {"array", "array_ref"}))
      fail_at(location, "arrays of textures are not supported");
    if (!syntax.has(range, {"texture2d", "texture2d_array"})) {
      fail_at(location, "'", parameter.slot.type,
              "' is not supported; a texture parameter must be spelled as texture2d or "
              "texture2d_array");
    }
    return;
  }
  if (parameter.slot.kind == SlotKind::sampler && syntax.has(range, {"array", "array_ref"}))
    fail_at(location, "arrays of samplers are not supported");
  if (parameter.slot.is_tensor) return;
  const bool is_indirect = parameter.slot.type.find_first_of("*&[") != std::string::npos;
  if (is_indirect != syntax.has(range, {"device", "constant", "threadgroup"})) {
    fail_at(location, "the kernel parameter '", parameter.slot.name,
            "' must be a pointer or reference with an address space");
  }
}

Parameter parse_parameter(const Syntax& syntax, Range range, size_t order, KnownValues& values) {
  const std::optional<size_t> name = syntax.declared_name(range);
  Parameter parameter{range, order};
  Slot& slot = parameter.slot;
  slot = {.index = unassigned,
          .name = name ? syntax[*name].text : text("#", order),
          .type = spell_type(syntax, range, name)};
  for (const Attribute& attribute : syntax.attributes(range)) {
    const Token& word = syntax[attribute.name];
    const auto kind = static_cast<size_t>(std::ranges::find(slot_attributes, word.text) -
                                          slot_attributes.begin());
    if (kind < slot_attributes.size()) {
      slot.kind = static_cast<SlotKind>(kind);
      slot.index = values.index_in(attribute, slot_counts[kind]);
    } else if (is_position_attribute(word)) {
      parameter.position = word.text;
    } else if (word == "function_constant") {
      const std::optional<int64_t> condition = values.find(attribute.arguments);
      parameter.is_switched_off = condition == 0;
      parameter.is_undecided = !condition;
    } else if (word != "maybe_unused") {
      fail_at(word.location, "the attribute [[", word.text, "]] is not supported");
    }
  }
  if (!parameter.position.empty()) return parameter;
  if (slot.index == unassigned) slot.kind = implicit_kind(syntax, parameter);
  slot.is_tensor = has_tensor_type(syntax, range);
  check_slot(syntax, parameter);
  slot.is_constant = syntax.has(range, {"constant"});
  slot.is_writable = slot.kind != SlotKind::texture && slot.kind != SlotKind::sampler &&
                     !syntax.has(range, {"constant", "const"});
  slot.is_raw = syntax.has(range, {"char"}) && !syntax.has(range, {"signed", "unsigned", "<", "&"});
  slot.is_layered = syntax.has(range, {"texture2d_array"});
  slot.is_reference = parameter.slot.type.find('&') != std::string::npos;
  return parameter;
}

// Each takes the first index that is free. One that is switched off gives way to all the others.
void assign_indices(const Syntax& syntax, std::vector<Parameter>& parameters) {
  std::set<Place> taken;
  for (Parameter& parameter : parameters) {
    if (parameter.is_switched_off) parameter.slot.index = unassigned;
    taken.insert(place_of(parameter));
  }
  for (const bool switched_off : {false, true}) {
    for (Parameter& parameter : parameters) {
      Slot& slot = parameter.slot;
      if (!parameter.position.empty() || slot.index != unassigned ||
          parameter.is_switched_off != switched_off)
        continue;
      for (slot.index = 0; !taken.insert(place_of(parameter)).second;) ++slot.index;
      const auto kind = static_cast<size_t>(slot.kind);
      if (slot.index >= slot_counts[kind]) {
        fail_at(syntax[parameter.tokens.begin].location, "a kernel has at most ", slot_counts[kind],
                " ", slot_attributes[kind], " slots");
      }
    }
  }
}

}  // namespace

bool is_position_attribute(const Token& token) {
  return token.is_any({"thread_position_in_grid",
                       "thread_position_in_threadgroup",
                       "threadgroup_position_in_grid",
                       "threads_per_grid",
                       "threads_per_threadgroup",
                       "threadgroups_per_grid",
                       "dispatch_threads_per_threadgroup",
                       "thread_index_in_threadgroup",
                       "thread_index_in_simdgroup",
                       "threads_per_simdgroup",
                       "thread_execution_width",
                       "simdgroup_index_in_threadgroup",
                       "simdgroups_per_threadgroup",
                       "dispatch_simdgroups_per_threadgroup",
                       "thread_index_in_quadgroup",
                       "quadgroup_index_in_threadgroup",
                       "quadgroups_per_threadgroup",
                       "dispatch_quadgroups_per_threadgroup",
                       "grid_origin",
                       "grid_size"});
}

std::vector<Parameter> parameters_of(const Unit& unit, const Declaration& kernel) {
  const Syntax& syntax = unit.syntax;
  const Range list = kernel.parameters.value_or(Range{});
  KnownValues values(unit);
  std::vector<Parameter> parameters;
  if (spell(syntax[list]) == "void") return parameters;
  for (const Range range : syntax.split_at_commas(list)) {
    if (parameters.size() == max_bindings) {
      fail_at(syntax[range.begin].location, "a kernel has at most ", max_bindings, " parameters");
    }
    parameters.push_back(parse_parameter(syntax, range, parameters.size(), values));
  }
  assign_indices(syntax, parameters);
  std::ranges::sort(parameters, {}, [](const Parameter& parameter) {
    return std::tuple(!parameter.position.empty(), place_of(parameter), parameter.order);
  });
  return parameters;
}

std::vector<Slot> slots_of(const Syntax& syntax, const std::vector<Parameter>& parameters) {
  std::vector<Slot> slots;
  for (const Parameter& parameter : parameters) {
    if (!parameter.position.empty()) break;
    const Slot& slot = parameter.slot;
    if (!slots.empty() && slots.back().kind == slot.kind && slots.back().index == slot.index) {
      fail_at(syntax[parameter.tokens.begin].location, "'", slots.back().name, "' and '", slot.name,
              "' are both in [[", slot_attributes[static_cast<size_t>(slot.kind)], "(", slot.index,
              ")]]");
    }
    slots.push_back(slot);
  }
  return slots;
}

}  // namespace tinsmith::msl
