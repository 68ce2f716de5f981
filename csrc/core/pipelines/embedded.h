// Source files that the build puts inside the library.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tinsmith {

struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

EmbeddedFiles shader_files();
EmbeddedFiles prelude_files();

// The file with each quoted include put in its place, once, and #line directives that keep errors
// pointing at the right file. Metal's run-time compiler has no include path.
std::string flatten(EmbeddedFiles files, std::string_view path);
// The same for text that is no file's.
std::string flatten_generated(EmbeddedFiles files, std::string_view source);

}  // namespace tinsmith
