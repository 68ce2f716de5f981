// C's preprocessor. It is ours so that kernels which macros declare can be found, and because
// Metal's run-time compiler has no include path.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "msl/token.h"

namespace tinsmith::msl {

struct SourceOptions {
  std::string name = "<source>";
  // Where the source's quoted includes are looked for first, if it is a file.
  std::filesystem::path folder;
  std::vector<std::filesystem::path> include_folders;
  std::vector<std::pair<std::string, std::string>> defines;
};

// Of the directives, only #pragma and the includes of Metal's own headers are left.
Tokens preprocess(std::string_view source, const SourceOptions& options);

// The paths at which includes were looked for. Each is looked at, and read, only once.
struct IncludePath {
  std::optional<std::filesystem::path> identity;  // if a file is there
  std::optional<std::string> text;
};
using IncludePaths = std::map<std::filesystem::path, IncludePath>;

// What another compiler makes of an #if's condition, after these directives.
using Judge = std::function<bool(const std::string& directives, const std::string& condition)>;

struct Preprocessed {
  Tokens tokens;
  // With a judge: the source for that compiler, in which only the user's includes are resolved.
  std::string as_written;
};

// A judge decides each condition that has a name such as __METAL_VERSION__ or __has_builtin, which
// begins with an underscore and is no macro of the source's. <Headers> that are not found are its.
Preprocessed preprocess(std::string_view source, const SourceOptions& options, IncludePaths& paths,
                        const Judge& judge);

// No more of it than the limit on a source's size needs. A ValueError if it can't be read.
std::string read_source(const std::filesystem::path& path);

}  // namespace tinsmith::msl
