#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/errors.h"

namespace tinsmith::msl {

enum class TokenKind : unsigned char {
  name,
  number,
  literal,
  symbol,
  directive,  // a whole #pragma or #include line, which the preprocessor leaves for the compiler
  stray       // an error, unless it is skipped
};

struct Location {
  const std::string* file = nullptr;
  int line = 0;
};

// A name that lasts as long as the process, so that tokens need not own it.
const std::string* intern_file_name(std::string_view name);

struct Token {
  TokenKind kind = TokenKind::symbol;
  bool is_spaced = false;  // from the one before
  bool starts_line = false;
  bool is_final = false;  // it named a macro inside that macro, and is never expanded
  Location location;
  std::string text;

  [[nodiscard]] bool is_name() const { return kind == TokenKind::name; }
  // The first letters seldom agree, which spares a call of memcmp.
  bool operator==(std::string_view spelling) const {
    return text.size() == spelling.size() &&
           (text.empty() || (text[0] == spelling[0] && text == spelling));
  }
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> spellings) const;
};

using Tokens = std::vector<Token>;
using TokenSpan = std::span<const Token>;

void append(std::string& message, const Location& location);

template <typename... Parts>
[[noreturn]] void fail_at(const Location& location, const Parts&... parts) {
  fail(ErrorKind::compile, location, ": ", parts...);
}

// Counts one level of a recursion, and refuses too many.
class Nesting {
 public:
  Nesting(int& depth, const Location& location, std::string_view what);
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& depth_;
};

void check_nesting(size_t depth, const Location& location, std::string_view what);

// On one line.
std::string spell(TokenSpan tokens);
// As a string literal, and back.
std::string quote(std::string_view contents);
std::string unquote(std::string_view literal);

// Takes any line endings, and a byte order mark. Comments are dropped.
Tokens tokenize(std::string_view source, Location start);

// Whether the two would be read as other tokens with no space between them.
bool would_merge(std::string_view left, std::string_view right);

}  // namespace tinsmith::msl
