#include <map>

#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

using Features = std::map<std::string_view, std::string_view>;

const Features& refused_words() {
  static const Features words = {
      {"double", "MSL has no double"},
      {"asm", "MSL has no inline assembly"},
      {"__asm", "MSL has no inline assembly"},
      {"__asm__", "MSL has no inline assembly"},
      {"new", "MSL has no new"},
      {"virtual", "MSL has no virtual functions"},
      {"throw", "MSL has no exceptions"},
      {"try", "MSL has no exceptions"},
      {"thread_local", "MSL has no thread_local"},
      {"ext_vector_type", "the attribute ext_vector_type is not supported; use vec<T, N>"},
      {"vector_size", "the attribute vector_size is not supported; use vec<T, N>"},
      {"memory_order_acquire", "memory_order_acquire is of MSL 4.1; use atomic_thread_fence"},
      {"memory_order_release", "memory_order_release is of MSL 4.1; use atomic_thread_fence"},
      {"memory_order_acq_rel", "memory_order_acq_rel is of MSL 4.1; use atomic_thread_fence"},
      {"threadgroup_imageblock", "imageblocks are not supported"},
      {"ray_data", "ray tracing is not supported"},
      {"object_data", "mesh shaders are not supported"}};
  return words;
}

// A source may have types of its own by these names.
const Features& refused_types() {
  static const Features types = {{"texture1d", "1-D textures"},
                                 {"texture1d_array", "1-D textures"},
                                 {"texture3d", "3-D textures"},
                                 {"texturecube", "cube textures"},
                                 {"texturecube_array", "cube textures"},
                                 {"texture2d_ms", "multisampled textures"},
                                 {"texture2d_ms_array", "multisampled textures"},
                                 {"texture_buffer", "texture buffers"},
                                 {"depth2d", "depth textures"},
                                 {"depth2d_array", "depth textures"},
                                 {"depth2d_ms", "depth textures"},
                                 {"depthcube", "depth textures"},
                                 {"imageblock", "imageblocks"},
                                 {"raytracing", "ray tracing functions"},
                                 {"acceleration_structure", "ray tracing functions"},
                                 {"visible_function_table", "function tables"},
                                 {"command_buffer", "indirect command buffers"},
                                 {"compute_command", "indirect command buffers"}};
  return types;
}

std::string refusal_of_name(const Syntax& syntax, size_t index, const Names& declared) {
  const Token& token = syntax[index];
  const Token& next = syntax[index + 1];
  if (token == "long" && next == "long") return "MSL has no long long; long has 64 bits";
  if (syntax[index - 2] == "gnu" && token.is_any({"aligned", "packed"}))
    return text("[[gnu::", token.text, "]] is not supported; use __attribute__");
  if (token.text.starts_with("atomic_") && token.text.ends_with("_explicit") && next == "(" &&
      syntax.has(syntax.inside(index + 1), {"memory_order_seq_cst"}))
    return "before MSL 4.1, only atomic_thread_fence takes memory_order_seq_cst";
  const auto word = refused_words().find(token.text);
  if (word != refused_words().end() && (token != "vector_size" || syntax[index - 2] == "("))
    return std::string(word->second);
  const auto type = refused_types().find(token.text);
  const bool is_used_as_type = next.is_name() || next.is_any({"<", "::", "("});
  if (type == refused_types().end() || !is_used_as_type || declared.contains(token.text)) return {};
  return text(type->second, " (", token.text, ") are not supported");
}

}  // namespace

std::vector<Obstacle> find_unsupported(const Unit& unit) {
  const Syntax& syntax = unit.syntax;
  std::vector<Obstacle> obstacles;
  Names declared;
  for (const Declaration& declaration : unit.declarations) {
    if (!declaration.body.empty()) declared.insert(declaration.name);
    if (declaration.parameters) continue;
    for (const Attribute& attribute : syntax.attributes(declaration.head())) {
      const Token& name = syntax[attribute.name];
      const bool is_resource =
          name == "id" && syntax.has(declaration.head(), {"texture2d", "texture2d_array"});
      if (is_resource || name.is_any({"buffer", "texture", "sampler"})) {
        obstacles.push_back(
            {attribute.name,
             "a struct of resources is supported only as an argument buffer without textures"});
      } else if (is_position_attribute(name)) {
        obstacles.push_back({attribute.name, text("[[", name.text,
                                                  "]] is supported only on a kernel's parameter")});
      }
    }
  }
  for (size_t index = 0; index < syntax.size(); ++index) {
    if (!syntax[index].is_name()) continue;
    std::string message = refusal_of_name(syntax, index, declared);
    if (!message.empty()) obstacles.push_back({index, std::move(message)});
  }
  return obstacles;
}

}  // namespace tinsmith::msl
