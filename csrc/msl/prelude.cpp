#include <map>
#include <mutex>

#include "core/fork.h"
#include "core/pipelines/embedded.h"
#include "msl/preprocessor.h"
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

using Defines = decltype(SourceOptions::defines);

Defines defines_for(const ShaderSource& shader, const Options& options) {
  Defines defines;
  if (options.checked) defines.emplace_back("MSL_CHECKED", "1");
  if (shader.is_built_in) defines.emplace_back("MSL_WHOLE_SIMDGROUPS", "1");
  if (options.target == Target::cuda)
    defines.emplace_back("__CUDA_ARCH__", text(10 * options.architecture));
  return defines;
}

const Unit& whole_prelude(const Defines& defines, Target target) {
  static auto* const mutex = new ForkSafeMutex;
  static auto* const units = new std::map<Defines, Unit>;
  std::unique_lock lock(*mutex);
  if (const auto found = units->find(defines); found != units->end()) return found->second;
  lock.unlock();
  const std::string source = flatten(prelude_files(), target == Target::cuda ? "cuda.h" : "sim.h");
  const Tokens tokens = preprocess(source, {.defines = defines});
  lock.lock();
  return units->try_emplace(defines, tokens).first->second;
}

}  // namespace

std::string prelude_for(std::string_view code, const ShaderSource& shader, const Options& options) {
  const auto defines = defines_for(shader, options);
  const Unit& unit = whole_prelude(defines, options.target);
  // These are left for the compiler to expand, so that a user's source may define them too.
  const std::string macros =
      text(options.checked ? "#define MSL_CHECKED\n" : "", flatten(prelude_files(), "macros.h"));
  const Tokens tokens = tokenize(text(macros, code), unit.syntax[0].location);
  Names names;
  add_names(names, tokens);
  Edits edits(unit.syntax);
  edits.erase(unreached(unit, names, [](const Declaration& each) { return !each.name.empty(); }));
  return edits.render() + macros;
}

bool is_in_library(std::string_view name) {
  static const auto* const names = [] {
    auto* found = new Names;
    for (const Declaration& each : whole_prelude({}, Target::sim).declarations) {
      if (!each.owner && (each.namespaces.empty() || each.namespaces[0] == "metal"))
        found->insert(each.name);
    }
    return found;
  }();
  return names->contains(name);
}

}  // namespace tinsmith::msl
