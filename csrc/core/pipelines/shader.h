#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/tensor/scalar.h"

namespace tinsmith {

// A user's kernel for Apple's compiler, which expands macros and sets function constants itself.
struct AsWritten {
  std::shared_ptr<const std::string> text;  // the whole source, with the user's includes in place
  std::string function;  // the kernel's name there; empty if it has yet to be instantiated
  std::map<uint32_t, std::vector<Scalar>> constants;  // by index
  std::vector<bool> is_switched_off;                  // for each slot

  // The rest follows from the ShaderSource that holds this.
  std::strong_ordering operator<=>(const AsWritten& other) const {
    return text != other.text && text && other.text ? *text <=> *other.text : text <=> other.text;
  }
  bool operator==(const AsWritten& other) const { return std::is_eq(*this <=> other); }
};

// What a back end compiles: flattened MSL, and one kernel in it, such as "take<uint, int, 256>".
struct ShaderSource {
  std::string text;
  std::string entry;
  // A built-in kernel runs in whole threadgroups, and all the lanes of a SIMD-group stay together.
  bool is_built_in = false;
  // A bit for each slot whose `constant T&` is given memory and not a value. CUDA tells them apart.
  uint64_t references_to_memory = 0;
  AsWritten as_written;  // on `metal`

  auto operator<=>(const ShaderSource&) const = default;
};

// Only a source that defines this includes Metal 4's headers, which are slow to compile. A built-in
// kernel gets it by naming the unit among its arguments.
inline constexpr const char* matmul2d_macro = "TINSMITH_MATMUL2D";
inline constexpr const char* cooperative_unit_name = "tiles::cooperative";
std::string with_needed_macros(std::string source, const std::string& entry);

// A type's name, which must be a string literal, or an integer.
struct TemplateArgument {
  TemplateArgument() = default;
  TemplateArgument(const char* name) : name(name) {}
  TemplateArgument(int64_t value) : value(value) {}
  bool operator==(const TemplateArgument&) const = default;

  const char* name = nullptr;
  int64_t value = 0;
};

// Names one instance of a built-in kernel, cheaply enough to look up on every call.
struct ShaderKey {
  ShaderKey(const char* file, const char* kernel, std::initializer_list<TemplateArgument> list)
      : file(file), kernel(kernel) {
    for (const TemplateArgument& argument : list) arguments.at(count++) = argument;
  }
  bool operator==(const ShaderKey& other) const {
    return file == other.file && kernel == other.kernel && count == other.count &&
           std::equal(arguments.begin(), arguments.begin() + count, other.arguments.begin());
  }

  [[nodiscard]] size_t hash() const;
  [[nodiscard]] std::string entry() const;

  const char* file;
  const char* kernel;
  std::array<TemplateArgument, 13> arguments;
  size_t count = 0;
};

}  // namespace tinsmith
