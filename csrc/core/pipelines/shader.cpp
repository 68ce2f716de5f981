#include "core/pipelines/shader.h"

#include <span>

#include "core/errors.h"

namespace tinsmith {

size_t ShaderKey::hash() const {
  auto mixed = reinterpret_cast<uintptr_t>(kernel);
  for (size_t index = 0; index < count; ++index) {
    const TemplateArgument& argument = arguments[index];
    mixed = mixed * 1000003 + reinterpret_cast<uintptr_t>(argument.name) +
            static_cast<uintptr_t>(argument.value);
  }
  return mixed;
}

std::string with_needed_macros(std::string source, const std::string& entry) {
  if (entry.find(cooperative_unit_name) == std::string::npos) return source;
  return text("#define ", matmul2d_macro, " 1\n", source);
}

std::string ShaderKey::entry() const {
  const auto spell = [](const TemplateArgument& argument) {
    return argument.name != nullptr ? argument.name : text(argument.value);
  };
  return text(kernel, "<", joined(std::span(arguments).first(count), spell), ">");
}

}  // namespace tinsmith
