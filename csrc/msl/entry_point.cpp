#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

constexpr int default_max_threads = 1024;

std::string helper_of(const Parameter& parameter) {
  const char* helper = !parameter.position.empty()                ? "Position"
                       : parameter.slot.kind == SlotKind::sampler ? "BoundSampler"
                       : parameter.slot.is_tensor                 ? "BoundTensor"
                                                                  : "Bound";
  return text("msl_detail::", helper, "<msl_detail::Parameter<msl_Kernel, ", parameter.order, ">>");
}

// Declares msl_Kernel, the type of a pointer to it, and returns what to call.
std::string name_kernel(const Syntax& syntax, const Entry& entry, Edits& edits, std::string& code) {
  const Declaration& declaration = *entry.declaration;
  std::string callee = text("::", unit_namespace, "::", entry.definition->qualified_name(),
                            spell(entry.template_arguments));
  if (!entry.is_instantiation()) {
    code += text("using msl_Kernel = decltype(&", callee, "); ");
    return callee;
  }
  // Its type may be what chooses among templates, or what the arguments are deduced from.
  size_t name = declaration.name_token;
  while (syntax[name - 1] == "::") name -= syntax[name - 1].is_spaced ? 1 : 2;
  const Range list = declaration.parameters
                         ? Range{declaration.parameters->begin - 1, declaration.parameters->end + 1}
                         : Range{};
  code += text("using msl_Function = ", edits.spell({declaration.whole.begin + 1, name}),
               edits.spell(list), "; using msl_Kernel = msl_Function*; ");
  edits.erase(declaration.whole);
  return text("static_cast<msl_Kernel>(&", callee, ")");
}

// An attribute may use the kernel's template parameters, so it becomes a template like it.
std::string attribute_value(const Syntax& syntax, const Entry& entry, std::string_view name,
                            const std::string& usual, const Edits& unwrapped, Edits& edits) {
  const Declaration& kernel = *entry.definition;
  if (entry.is_instantiation()) {
    if (const auto own = syntax.attribute(entry.declaration->head(), name))
      return spell(syntax[own->arguments]);
  }
  const std::optional<Attribute> attribute = syntax.attribute(kernel.head(), name);
  if (!attribute) return usual;
  const bool is_template = kernel.is_template();
  edits.wrap(
      {kernel.whole.begin, kernel.whole.begin + 1},
      text(is_template ? unwrapped.spell(kernel.template_header) : "", " constexpr uint msl_", name,
           "() { return ", spell(syntax[attribute->arguments]), "; } "),
      "");
  return text("::", unit_namespace, "::", kernel.scope(), "msl_", name,
              is_template ? spell(entry.template_arguments) : "", "()");
}

// What CUDA passes for a slot, and the address that `Bound::from` takes.
std::pair<std::string, std::string> cuda_slot(const Parameter& parameter, size_t position,
                                              const ShaderSource& shader) {
  const Slot& slot = parameter.slot;
  const std::string name = text("msl_slot", position);
  if (slot.kind == SlotKind::threadgroup)
    return {"uint " + name, text("msl_detail::bound_memory<alignof(", helper_of(parameter),
                                 "::Referent)>(", name, ")")};
  if (slot.has_layout()) return {"const msl_abi::Texture " + name, "&" + name};
  if (slot.kind == SlotKind::sampler) return {"const msl_abi::Sampler " + name, "&" + name};
  if (!slot.is_constant || !slot.is_reference || (shader.references_to_memory >> position & 1) != 0)
    return {"void* " + name, name};
  return {text("const __grid_constant__ msl_detail::Passed<", helper_of(parameter), "::Referent, ",
               max_inline_bytes, "> ", name),
          "msl_detail::address_of(" + name + ")"};
}

}  // namespace

bool may_log(const Syntax& syntax) {
  for (size_t index = 0; index < syntax.size(); ++index) {
    if (syntax[index - 1].is_any({".", "->"}) && syntax[index + 1] == "(" &&
        syntax[index].is_any({"log", "log_debug", "log_info", "log_error", "log_fault"}))
      return true;
  }
  return false;
}

bool waits_itself(const Syntax& syntax, const Entry& entry, const ShaderSource& shader) {
  return shader.is_built_in && syntax.attribute(entry.definition->head(), "tinsmith_waits_itself");
}

std::string entry_point(const Syntax& syntax, const Entry& entry,
                        const std::vector<Parameter>& parameters, const ShaderSource& shader,
                        Target target, Edits& edits) {
  std::vector<std::string> arguments(parameters.size());
  std::vector<std::string> passed;
  std::vector<std::string> types;
  for (const Parameter& parameter : parameters) {
    std::string value = text("msl_place.", parameter.position, "()");
    if (parameter.position.empty()) {
      auto [declaration, address] = cuda_slot(parameter, types.size(), shader);
      value = target == Target::cuda ? address : text("msl_slots[", types.size(), "]");
      passed.push_back(std::move(declaration));
      types.push_back(helper_of(parameter) + "::type");
    }
    arguments[parameter.order] = text(helper_of(parameter), "::from(", value, ")");
  }

  // On the kernel's own line, so that an error in its signature points there.
  std::string code = line_directive(syntax[entry.declaration->name_token].location);
  for (const std::string& name : entry.declaration->namespaces)
    code += text("namespace ", name, " { ");
  const Edits unwrapped = edits;
  const std::string max_threads =
      attribute_value(syntax, entry, "max_total_threads_per_threadgroup", text(default_max_threads),
                      unwrapped, edits);
  const std::string groups_per_core =
      attribute_value(syntax, entry, "tinsmith_groups_per_core",
                      text("msl_detail::groups_per_core(", max_threads, ")"), unwrapped, edits);
  const std::string call =
      text(name_kernel(syntax, entry, edits, code), "(", joined(arguments), ");");
  if (target == Target::sim) {
    types.emplace_back("{}");
    // GCC reports no access to a struct that a call takes or returns, so no call may be left.
    code += text(
        "__attribute__((flatten)) ",
        "static void msl_run(const void* const* msl_slots, const sim_abi::Thread* msl_thread) {",
        " const msl_detail::Place msl_place = msl_detail::place_of(msl_thread); ", call,
        " } static constexpr msl_abi::SlotType msl_types[] = {", joined(types), "}; ",
        R"(extern "C" __attribute__((visibility("default"))) const sim_abi::Module )", entry_symbol,
        " = {msl_run, ", max_threads, ", &msl_detail::runtime, msl_types};");
  } else {
    if (!shader.is_built_in) {
      passed.emplace_back("const msl_abi::Grid msl_grid");
      code += text("extern \"C\" __device__ const msl_detail::MarkedTypes<", types.size() + 1,
                   "> tinsmith_types = {", quote(slot_types_mark), ", {", joined(types), "}}; ");
    }
    code +=
        text("extern \"C\" __global__ void __launch_bounds__(", max_threads, ", ", groups_per_core,
             ") ", entry_symbol, "(", joined(passed), ") { ",
             waits_itself(syntax, entry, shader) ? "" : "msl_detail::wait_for_earlier_launches(); ",
             "msl_detail::let_next_launch_start(); ",
             may_log(syntax) ? "msl_detail::logged_grid() = msl_grid; " : "",
             shader.is_built_in
                 ? "const msl_detail::Place msl_place = msl_detail::place_in_whole_grid(); "
                 : "msl_detail::Place msl_place; if (msl_detail::find_place(msl_grid, msl_place)) ",
             call, " }");
  }
  return code + std::string(entry.declaration->namespaces.size(), '}') + "\n";
}

}  // namespace tinsmith::msl
