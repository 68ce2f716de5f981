#include "core/pipelines/embedded.h"

#include <algorithm>
#include <set>
#include <vector>

#include "core/errors.h"

namespace tinsmith {
namespace {

void flatten_into(std::string& result, EmbeddedFiles files, std::string_view path,
                  std::set<std::string_view>& seen) {
  constexpr std::string_view include = "#include \"";
  if (!seen.insert(path).second) return;
  const auto file = std::ranges::find(files, path, &EmbeddedFile::path);
  if (file == files.end()) fail(ErrorKind::compile, "there is no built-in file '", path, "'");

  result += text("#line 1 \"", path, "\"\n");
  std::string_view rest = file->text;
  for (int next_line = 2; !rest.empty(); ++next_line) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.starts_with(include)) {
      const std::string_view quoted = line.substr(include.size());
      flatten_into(result, files, quoted.substr(0, quoted.find('"')), seen);
      result += text("#line ", next_line, " \"", path, "\"");
    } else if (!line.starts_with("#pragma once")) {
      result += line;
    }
    result += '\n';
  }
}

}  // namespace

std::string flatten(EmbeddedFiles files, std::string_view path) {
  std::string result;
  std::set<std::string_view> seen;
  flatten_into(result, files, path, seen);
  return result;
}

std::string flatten_generated(EmbeddedFiles files, std::string_view source) {
  std::vector<EmbeddedFile> all(files.begin(), files.end());
  all.push_back({"<generated>", source});
  return flatten(all, all.back().path);
}

}  // namespace tinsmith
