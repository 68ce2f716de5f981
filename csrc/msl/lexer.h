#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tinsmith::msl {

enum class TokenKind : unsigned char { name, number, literal, symbol, directive };

// A directive is one token, the whole of its line. A symbol is one character.
struct Token {
  TokenKind kind;
  std::string_view space;  // the white space and comments before it, so that lines are kept
  std::string text;
  std::string_view file;
  int line;
};

// The tokens refer to `source`. Their places follow its #line directives.
std::vector<Token> tokenize(std::string_view source);

[[noreturn]] void fail_at(const Token& token, std::string_view message);

}  // namespace tinsmith::msl
