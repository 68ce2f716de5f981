#pragma once

#include <memory>
#include <string>

#include "msl/prelude/sim_abi.h"

namespace tinsmith::sim {

enum class Checks : unsigned char { off, on };

struct LoadedModule {
  std::shared_ptr<void> library;  // unloads it
  const sim_abi::Module* module;
  const sim_abi::Sanitizer** sanitizer;  // null where the checks are off
};

// The machine's C++ compiler, which must be GCC or Clang.
class Compiler {
 public:
  // TINSMITH_CXX, else the first of c++, g++ and clang++ on the PATH. Null if there is none.
  static const Compiler* find();
  static std::string why_missing();

  [[nodiscard]] const std::string& path() const { return path_; }
  // Compiles translated source, or finds it in the disk cache, and loads it.
  [[nodiscard]] LoadedModule load(const std::string& source, const std::string& name,
                                  Checks checks) const;

 private:
  explicit Compiler(std::string path);

  std::string path_;
  std::string identity_;
};

// Clang's -fsanitize=alignment passes over the copy of a whole struct, and so of a vector. This
// adds those checks to LLVM assembly that is not yet optimized.
std::string with_copies_checked(const std::string& assembly);

}  // namespace tinsmith::sim
