#include "msl/preprocessor.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>
#include <set>
#include <utility>

#include "core/pipelines/embedded.h"
#include "msl/integer_expression.h"
#include "msl/limits.h"
#include "msl/macros.h"

namespace tinsmith::msl {
namespace {

namespace fs = std::filesystem;

// What opening a file counts for, so that the limit on bytes bounds the number of includes too.
constexpr size_t min_file_bytes = 512;

struct Header {
  std::string name;
  bool is_quoted;

  [[nodiscard]] bool is_metals() const {
    return name.starts_with("metal_") || name.starts_with("simd/") ||
           name.starts_with("MetalPerformancePrimitives/");
  }
  [[nodiscard]] bool is_ours() const { return name == "tinsmith/tiles.h"; }
};

Header header_named(TokenSpan tokens, const Location& location) {
  if (tokens.size() == 1 && tokens[0].kind == TokenKind::literal)
    return {tokens[0].text.substr(1, tokens[0].text.size() - 2), true};
  if (tokens.size() < 3 || tokens.front() != "<" || tokens.back() != ">")
    fail_at(location, "expected \"a file\" or <a file>");
  return {spell(tokens.subspan(1, tokens.size() - 2)), false};
}

bool is_query(const Token& token) {
  return token.is_any({"__has_include", "__has_attribute", "__has_builtin", "__has_cpp_attribute",
                       "__has_extension", "__has_feature"});
}

bool is_reserved(const Token& token) { return token.is_name() && token.text.starts_with('_'); }

// One file being read.
struct File {
  struct Conditional {
    Location location;
    bool is_active;
    bool is_settled;  // no later branch can be taken
  };

  fs::path path;
  fs::path folder;
  std::vector<Conditional> conditionals;
  // What #line has made of its locations.
  const std::string* name;
  int line_shift = 0;
  int copied_lines = 0;

  [[nodiscard]] bool is_active() const {
    return conditionals.empty() || conditionals.back().is_active;
  }
};

class Preprocessor {
 public:
  Preprocessor(const SourceOptions& options, IncludePaths& paths, const Judge& judge)
      : options_(options), paths_(paths), judge_(judge) {
    if (!judge_) {
      define("__METAL__", "1");
      define("__METAL_MACOS__", "1");
      define("__METAL_VERSION__", "400");
      define("__cplusplus", "201703L");
      define("__LITTLE_ENDIAN__", "1");
      define("__ORDER_LITTLE_ENDIAN__", "1234");
      define("__ORDER_BIG_ENDIAN__", "4321");
      define("__BYTE_ORDER__", "__ORDER_LITTLE_ENDIAN__");
      define("__HAVE_BFLOAT__", "1");
      const auto is_version = [](const auto& macro) { return macro.first == "__METAL_VERSION__"; };
      if (std::ranges::none_of(options.defines, is_version)) define("__HAVE_TENSOR__", "1");
      define("TINSMITH_TRANSLATED", "1");
    }
    for (const auto& [name, value] : options.defines) define(name, value);
  }

  Preprocessed run(std::string_view source) {
    read(source, {.folder = options_.folder, .name = intern_file_name(options_.name)});
    flush();
    return {std::move(output_), std::move(as_written_)};
  }

 private:
  void define(const std::string& name, const std::string& value) {
    const Location location = {intern_file_name("<defines>"), 1};
    const Tokens definition = tokenize(text(name, " ", value), location);
    macros_.define(definition, location);
    write("#define " + spell(definition));
  }

  void write(std::string_view line) {
    if (!judge_) return;
    last_written_ = as_written_.size();
    as_written_ += text(line, "\n");
  }

  void rewrite_last(std::string_view line) {
    as_written_.resize(last_written_);
    write(line);
  }

  // Blank lines keep it in its place, since a #line would be skipped with an inactive branch.
  void copy(TokenSpan line, File& file) {
    if (!judge_) return;
    for (; ++file.copied_lines < line.front().location.line;) as_written_ += '\n';
    write(spell(line));
  }

  void read(std::string_view source, File file) {
    bytes_ += std::max(source.size(), min_file_bytes);
    if (bytes_ > max_source_bytes) {
      fail_at({file.name, 1}, "the source and its includes are larger than the limit of ",
              max_source_bytes >> 20, " MiB");
    }
    Tokens tokens = tokenize(source, {file.name, 1});
    write("#line 1 " + quote(*file.name));
    for (auto begin = tokens.begin(); begin != tokens.end();) {
      const auto end = std::ranges::find_if(begin + 1, tokens.end(), &Token::starts_line);
      const std::span line(begin, end);
      copy(line, file);
      for (Token& token : line) token.location = {file.name, token.location.line + file.line_shift};
      if (line.front() == "#") {
        if (line.size() > 1) obey(line[1], line.subspan(2), file);
      } else if (file.is_active()) {
        line.front().is_spaced = true;
        std::ranges::move(line, std::back_inserter(unexpanded_));
      }
      begin = end;
    }
    if (!file.conditionals.empty())
      fail_at(file.conditionals.back().location, "this #if has no #endif");
  }

  void obey(const Token& directive, TokenSpan rest, File& file) {
    if (obey_conditional(directive, rest, file) || !file.is_active()) return;
    flush();
    if (directive == "define") {
      macros_.define(rest, directive.location);
    } else if (directive == "undef") {
      macros_.undefine(only_name(directive, rest));
      if (is_reserved(rest[0])) for_judge_ += text("#undef ", rest[0].text, "\n");
    } else if (directive.is_any({"include", "import"})) {
      include(directive, rest, file);
    } else if (directive == "pragma" && rest.size() == 1 && rest[0] == "once") {
      read_once_.insert(file.path);
      rewrite_last("");
    } else if (directive == "pragma") {
      add_pragma(rest, directive.location);
    } else if (directive == "line") {
      renumber(expand(rest), directive.location, file);
    } else if (directive == "error") {
      fail_at(directive.location, "#error ", spell(rest));
    } else if (directive != "warning") {
      fail_at(directive.location, "#", directive.text, " is no directive");
    }
  }

  bool obey_conditional(const Token& directive, TokenSpan rest, File& file) {
    if (directive.is_any({"if", "ifdef", "ifndef"})) {
      file.conditionals.push_back({directive.location, false, !file.is_active()});
      check_nesting(file.conditionals.size(), directive.location, "conditional directives");
    } else if (!directive.is_any({"elif", "else", "endif"})) {
      return false;
    }
    if (file.conditionals.empty()) fail_at(directive.location, "#", directive.text, " has no #if");
    if (directive == "endif") {
      file.conditionals.pop_back();
      return true;
    }
    File::Conditional& conditional = file.conditionals.back();
    conditional.is_active = !conditional.is_settled && holds(directive, rest, file);
    conditional.is_settled = conditional.is_settled || conditional.is_active;
    return true;
  }

  static const std::string& only_name(const Token& directive, TokenSpan rest) {
    if (rest.empty() || !rest[0].is_name())
      fail_at(directive.location, "'", directive.text, "' needs a name");
    return rest[0].text;
  }

  bool holds(const Token& directive, TokenSpan rest, const File& file) {
    if (directive == "else") return true;
    if (directive.is_any({"ifdef", "ifndef"})) {
      const std::string& name = only_name(directive, rest);
      const bool is_defined =
          is_for_judge(rest[0]) ? ask(directive, "defined " + name) : macros_.has(name);
      return is_defined == (directive == "ifdef");
    }
    has_found_header_ = false;
    const Tokens expression = answer_queries(expand(answer_queries(rest, file)), file);
    const bool needs_judge =
        std::ranges::any_of(expression, [&](const Token& token) { return is_for_judge(token); });
    const std::optional<int64_t> value =
        needs_judge ? int64_t{ask(directive, spell(expression))}
                    : evaluate(expression, [](const std::string&) { return 0; });
    if (!value) fail_at(directive.location, "#", directive.text, " needs an integer expression");
    // The other compiler would not find it.
    if (has_found_header_) rewrite_last(text("#", directive.text, *value != 0 ? " 1" : " 0"));
    return *value != 0;
  }

  [[nodiscard]] bool is_for_judge(const Token& token) const {
    return judge_ && is_reserved(token) && !macros_.has(token.text);
  }

  [[nodiscard]] bool ask(const Token& directive, const std::string& condition) const {
    try {
      return judge_(for_judge_, condition);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::compile) throw;
      fail_at(directive.location, error.what());
    }
  }

  // Replaces each `defined` and `__has_...`, with its operand, by 0 or 1, unless it is the judge's.
  Tokens answer_queries(TokenSpan tokens, const File& file) {
    Tokens result;
    for (auto at = tokens.begin(); at != tokens.end();) {
      const Token& token = result.emplace_back(*at++);
      if (token != "defined" && (!is_query(token) || macros_.has(token.text))) continue;
      const bool is_enclosed = at != tokens.end() && *at == "(";
      const auto last = is_enclosed ? std::find(at, tokens.end(), ")") : at;
      if (last == tokens.end()) fail_at(token.location, "'", token.text, "' lacks its operand");
      const TokenSpan operand = is_enclosed ? TokenSpan(at + 1, last) : TokenSpan(at, 1);
      if (const std::optional<bool> answer = answer_query(token, operand, file)) {
        result.back() = {TokenKind::number,  true, false, false, token.location,
                         *answer ? "1" : "0"};
      } else {
        result.insert(result.end(), at, last + 1);
      }
      at = last + 1;
    }
    return result;
  }

  std::optional<bool> answer_query(const Token& query, TokenSpan operand, const File& file) {
    if (query == "defined") {
      const bool is_defined = macros_.has(only_name(query, operand));
      return is_for_judge(operand[0]) ? std::nullopt : std::optional(is_defined);
    }
    if (query != "__has_include") return judge_ ? std::nullopt : std::optional(false);
    const Header header = header_named(operand, query.location);
    if (header.is_ours() || find(header, file)) return has_found_header_ = true;
    return judge_ ? std::nullopt : std::optional(header.is_metals());
  }

  std::optional<fs::path> find(const Header& header, const File& from) {
    std::vector<fs::path> folders = options_.include_folders;
    if (header.is_quoted && !from.folder.empty()) folders.insert(folders.begin(), from.folder);
    if (header.name.starts_with('/')) folders = {"/"};
    for (const fs::path& folder : folders) {
      fs::path path = folder / header.name;
      const auto [known, is_new] = paths_.try_emplace(path);
      std::error_code ignored;
      if (is_new && fs::is_regular_file(path, ignored))
        known->second.identity = fs::canonical(path, ignored);
      if (known->second.identity) return path;
    }
    return std::nullopt;
  }

  void include(const Token& directive, TokenSpan rest, const File& from) {
    const Location& location = directive.location;
    const Header header = !rest.empty() && rest[0].is_name() ? header_named(expand(rest), location)
                                                             : header_named(rest, location);
    if (header.is_ours()) {
      rewrite_last("");
      if (read_once_.insert(header.name).second)
        read_within(flatten(shader_files(), "tiles/tiles.h"),
                    {.name = intern_file_name(header.name)}, from);
      return;
    }
    const std::optional<fs::path> path = find(header, from);
    if (!path && (header.is_metals() || (judge_ && !header.is_quoted))) {
      const std::string line = text("#include <", header.name, ">");
      if (for_judge_.find(line) == std::string::npos) for_judge_ += line + "\n";
      if (header.is_metals()) add_directive(line, location);
      return;
    }
    if (!path) {
      fail_at(location, "the include '", header.name,
              "' was not found; name its folder among the include directories");
    }
    rewrite_last("");
    IncludePath& found = paths_.at(*path);
    const fs::path identity = found.identity.value_or(*path);
    if (read_once_.contains(identity)) return;
    if (directive == "import") read_once_.insert(identity);
    const Nesting nesting(depth_, location, "includes");
    if (!found.text) found.text = read_source(*path);
    read_within(
        *found.text,
        {.path = identity, .folder = path->parent_path(), .name = intern_file_name(path->string())},
        from);
  }

  void read_within(std::string_view source, File file, const File& from) {
    read(source, std::move(file));
    write(text("#line ", from.copied_lines + from.line_shift + 1, " ", quote(*from.name)));
  }

  static void renumber(const Tokens& rest, const Location& location, File& file) {
    constexpr int64_t max_line = 1 << 30;
    const bool names_file = rest.size() == 2 && rest[1].kind == TokenKind::literal;
    const auto line = evaluate(TokenSpan(rest).first(rest.size() - (names_file ? 1 : 0)),
                               [](const std::string&) { return std::nullopt; });
    if (!line || *line < 0 || *line > max_line) fail_at(location, "#line needs a line number");
    file.line_shift += static_cast<int>(*line) - location.line - 1;
    if (names_file) file.name = intern_file_name(unquote(rest[1].text));
  }

  Tokens expand(TokenSpan tokens) { return macros_.expand({tokens.begin(), tokens.end()}); }

  void add_directive(std::string line, const Location& location) {
    output_.push_back({TokenKind::directive, true, true, false, location, std::move(line)});
  }

  void add_pragma(TokenSpan rest, const Location& location) {
    const std::string words = spell(rest);
    const bool takes_macros = words.find("unroll") != std::string::npos;
    add_directive("#pragma " + (takes_macros ? spell(expand(rest)) : words), location);
  }

  // Text waits until a directive could change a macro, so that a macro's arguments may hold an #if.
  void flush() {
    Tokens tokens = macros_.expand(std::exchange(unexpanded_, {}));
    for (size_t index = 0; index < tokens.size(); ++index) {
      Token& token = tokens[index];
      if (output_.size() >= max_tokens)
        fail_at(token.location, "the source expands past the limit of ", max_tokens, " tokens");
      if (token == "_Pragma" && index + 3 < tokens.size() && tokens[index + 3] == ")") {
        add_pragma(tokenize(unquote(tokens[index + 2].text), token.location), token.location);
        index += 3;
      } else if (const size_t length = coherence_length(TokenSpan(tokens).subspan(index))) {
        index += length - 1;
      } else {
        refuse_stray(token);
        output_.push_back(std::move(token));
      }
    }
  }

  // Only Apple's caches need `coherent`, and Apple's compiler gets the source as it was written.
  [[nodiscard]] size_t coherence_length(TokenSpan rest) const {
    if (rest.size() < 2 || rest[0] != "coherent") return 0;
    if (rest.size() > 3 && rest[1] == "(" && rest[2].is_any({"device", "threadgroup"}) &&
        rest[3] == ")")
      return 4;
    const bool follows_space = !output_.empty() && output_.back() == "device";
    return rest[1] == "device" || (follows_space && rest[1].is_name()) ? 1 : 0;
  }

  static void refuse_stray(const Token& token) {
    if (token.kind != TokenKind::stray && !token.is_any({"#", "##"})) return;
    if (token == "/*") fail_at(token.location, "a comment is never closed");
    if (token.text.find_first_of("\"'") == 0) fail_at(token.location, "a quote is never closed");
    fail_at(token.location, "a stray ", quote(token.text), " (byte ",
            static_cast<int>(token.text[0]), ")");
  }

  const SourceOptions& options_;
  IncludePaths& paths_;
  const Judge& judge_;
  std::string for_judge_;  // the directives so far that may change its macros
  std::string as_written_;
  size_t last_written_ = 0;
  bool has_found_header_ = false;  // in the condition at hand
  Macros macros_;
  std::set<fs::path> read_once_;
  Tokens unexpanded_;
  Tokens output_;
  size_t bytes_ = 0;
  int depth_ = 0;
};

}  // namespace

Tokens preprocess(std::string_view source, const SourceOptions& options) {
  IncludePaths paths;
  return preprocess(source, options, paths, nullptr).tokens;
}

Preprocessed preprocess(std::string_view source, const SourceOptions& options, IncludePaths& paths,
                        const Judge& judge) {
  return Preprocessor(options, paths, judge).run(source);
}

std::string read_source(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  std::ifstream file;
  if (!error) file.open(path, std::ios::binary);
  if (!file.is_open()) {
    fail(ErrorKind::value, "can't read ", path.string(), ": ",
         error ? error.message() : std::strerror(errno));
  }
  std::string bytes(std::min<uintmax_t>(size, max_source_bytes + 1), '\0');
  file.read(bytes.data(), std::ssize(bytes));
  bytes.resize(static_cast<size_t>(file.gcount()));
  return bytes;
}

}  // namespace tinsmith::msl
