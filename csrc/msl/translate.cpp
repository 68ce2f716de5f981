#include "msl/translate.h"

#include "msl/apples_rules.h"
#include "msl/preprocessor.h"
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

// A source may hold what can't be translated, as long as this kernel does not reach it. Otherwise
// a user's keeps all that it has, and so all of its errors.
void drop_unreached(std::vector<Obstacle> obstacles, const Unit& unit, const Entry& entry,
                    bool is_built_in, Edits& edits) {
  if (obstacles.empty() && !is_built_in) return;
  Names names = entry.names();
  edits.erase(unreached(unit, names, [](const Declaration& each) { return !each.name.empty(); }));
  std::ranges::sort(obstacles, {}, &Obstacle::token);
  for (const Obstacle& obstacle : obstacles) {
    if (!edits.is_erased(obstacle.token))
      fail_at(unit.syntax[obstacle.token].location, obstacle.message);
  }
}

Translation make_translation(const Unit& unit, const ShaderSource& shader, const Options& options,
                             bool casts_conditionals) {
  const Syntax& syntax = unit.syntax;
  const Entry entry = select_entry(unit, shader.entry);
  const std::vector<Parameter> parameters = parameters_of(unit, *entry.definition);
  if (options.checked && !shader.is_built_in) check_apples_rules(unit, entry);
  Edits edits(syntax);
  std::vector<Obstacle> obstacles = merge_overloads(unit, edits);
  std::ranges::move(find_unsupported(unit), std::back_inserter(obstacles));
  drop_unreached(std::move(obstacles), unit, entry, shader.is_built_in, edits);

  // The built-in shaders need only some steps, and the rest would slow their compiles.
  const bool is_users = !shader.is_built_in;
  if (is_users) {
    rewrite_initializers(unit, edits);
    gather_subscripts(syntax, edits);
    qualify_specializations(unit, edits);
    pack_structs(unit, options.target, edits);
    if (options.target == Target::sim) relax_constexpr(unit, edits);
  }
  respell(syntax, options.target, edits);
  demote_member_specializations(unit, edits);
  rewrite_address_spaces(unit, options.target, edits);
  rewrite_swizzles(syntax, edits);
  if (options.target == Target::sim) defer_anonymous_structs(unit, edits);
  if (casts_conditionals) cast_conditionals(syntax, edits);
  if (is_users) {
    const Variables variables = find_variables(unit);
    const Edits earlier = edits;
    mask_shifts(syntax, earlier, edits);
    saturate_conversions(unit, variables, earlier, edits);
    if (options.target == Target::sim) order_effects(unit, variables, edits);
    if (options.checked) {
      fix_array_sizes(unit, variables, edits);
      mark_unwritten(unit, variables, edits);
    }
  }
  if (options.target == Target::sim) mark_progress(unit, options.traced, edits);
  prefer_widening(unit, edits);
  const std::string ending = entry_point(syntax, entry, parameters, shader, options.target, edits);
  const std::string code = edits.render() + ending;
  // NVRTC has it built in.
  const bool needs_lists = is_users && options.target == Target::sim;
  return {text(needs_lists ? "#include <initializer_list>\n" : "", "namespace ", unit_namespace,
               " {", prelude_for(code, shader, options), code, "}\n"),
          slots_of(syntax, parameters), is_users && may_resist_inlining(unit),
          waits_itself(syntax, entry, shader), may_log(syntax)};
}

// In the words of GCC, clang and NVRTC.
bool blames_conditional(std::string_view log) {
  return std::ranges::any_of(
      std::array{"operands to ", "conditional expression", "\"?\" operation"},
      [&](const char* words) { return log.find(words) != std::string::npos; });
}

std::string without(std::string_view log, std::string_view word) {
  std::string rest;
  for (size_t at = log.find(word); at != std::string::npos; at = log.find(word)) {
    rest += log.substr(0, at);
    log.remove_prefix(at + word.size());
  }
  return rest.append(log);
}

}  // namespace

void translate(const ShaderSource& shader, const Options& options,
               const std::function<void(const Translation&)>& compile) {
  const Unit unit(preprocess(shader.text, {}));
  for (const bool casts_conditionals : {false, true}) {
    try {
      return compile(make_translation(unit, shader, options, casts_conditionals));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::compile) throw;
      if (casts_conditionals || !blames_conditional(error.what()))
        fail(ErrorKind::compile,
             without(without(error.what(), text(unit_namespace, "::")), "msl_builtin::"));
    }
  }
}

void describe(Slot& slot, const msl_abi::SlotType& type) {
  if (type.element != msl_abi::unknown) slot.element = static_cast<DType>(type.element);
  slot.size = type.size;
  slot.alignment = type.alignment;
  slot.is_writable = type.is_writable != 0;
  slot.is_padded_triple = !slot.is_tensor && type.components == 3 && type.size % 3 != 0;
  slot.rank = slot.is_tensor ? type.components : 0;
}

}  // namespace tinsmith::msl
