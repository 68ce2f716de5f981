#include <array>
#include <utility>

#include "msl/limits.h"
#include "msl/token.h"

namespace tinsmith::msl {
namespace {

// The longest come first.
constexpr std::array<std::string_view, 26> long_symbols = {
    "<<=", ">>=", "...", "->*", "::", "->", "++", "--", "<<", ">>", "<=", ">=", "==",
    "!=",  "&&",  "||",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", ".*"};
constexpr std::string_view short_symbols = "()[]{},;:?.+-*/%&|^~!=<>#";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool is_name_part(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         static_cast<unsigned char>(c) >= 0x80;
}

// Lines end in '\n'. Those that a backslash joins are followed by as many blank ones.
std::string join_lines(std::string_view source) {
  const auto after_break = [&](size_t index) {
    return index + (source.substr(index, 2) == "\r\n" ? 2 : 1);
  };
  const auto breaks_at = [&](size_t index) {
    return index < source.size() && (source[index] == '\n' || source[index] == '\r');
  };
  std::string joined;
  joined.reserve(source.size());
  size_t owed = 0;
  for (size_t index = 0; index < source.size();) {
    const size_t next = source[index] == '\\' ? source.find_first_not_of(" \t", index + 1) : index;
    if (!breaks_at(next)) {
      joined += source[index++];
      continue;
    }
    ++owed;
    if (next == index) joined.append(std::exchange(owed, 0), '\n');
    index = after_break(next);
  }
  return joined;
}

class Lexer {
 public:
  Lexer(std::string_view source, Location start) : source_(join_lines(source)), location_(start) {}

  Tokens run() {
    Tokens tokens;
    while (true) {
      Token token{.starts_line = tokens.empty()};
      skip_space(token);
      if (at_ == source_.size()) return tokens;
      token.location = location_;
      const size_t length = end_of_token(token.kind) - at_;
      if (length > max_token_bytes)
        fail_at(location_, "a token is longer than the limit of ", max_token_bytes, " bytes");
      if (tokens.size() == max_tokens)
        fail_at(location_, "the source is longer than the limit of ", max_tokens, " tokens");
      token.text = source_.substr(at_, length);
      at_ += length;
      tokens.push_back(std::move(token));
    }
  }

 private:
  [[nodiscard]] char peek(size_t index) const {
    return index < source_.size() ? source_[index] : '\0';
  }

  void skip_space(Token& next) {
    while (true) {
      size_t end = at_ + 1;
      if (peek(at_) == '/' && peek(at_ + 1) == '/') {
        end = std::min(source_.find('\n', at_), source_.size());
      } else if (peek(at_) == '/' && peek(at_ + 1) == '*') {
        end = source_.find("*/", at_ + 2);
        if (end == std::string::npos) return;
        end += 2;
      } else if (!is_space(peek(at_))) {
        return;
      }
      next.is_spaced = true;
      if (peek(at_) == '\n') next.starts_line = true;
      for (; at_ < end; ++at_) location_.line += source_[at_] == '\n' ? 1 : 0;
    }
  }

  [[nodiscard]] size_t end_of_number() const {
    for (size_t index = at_ + 1;; ++index) {
      const char c = peek(index);
      const bool signs_exponent =
          (c == '+' || c == '-') &&
          std::string_view("eEpP").find(peek(index - 1)) != std::string::npos;
      const bool groups_digits = c == '\'' && is_name_part(peek(index + 1));
      if (!is_name_part(c) && c != '.' && !signs_exponent && !groups_digits) return index;
    }
  }

  // One that is never closed takes the rest of its line.
  size_t end_of_literal(TokenKind& kind) const {
    size_t index = at_ + 1;
    for (; index < source_.size() && source_[index] != '\n'; ++index) {
      if (source_[index] == source_[at_]) {
        kind = TokenKind::literal;
        return index + 1;
      }
      if (source_[index] == '\\' && index + 1 < source_.size()) ++index;
    }
    kind = TokenKind::stray;
    return index;
  }

  size_t end_of_token(TokenKind& kind) {
    const char first = peek(at_);
    if (first == '"' || first == '\'') return end_of_literal(kind);
    // A comment that is never closed.
    if (first == '/' && peek(at_ + 1) == '*') {
      kind = TokenKind::stray;
      source_.resize(at_ + 2);
      return source_.size();
    }
    if (is_digit(first) || (first == '.' && is_digit(peek(at_ + 1)))) {
      kind = TokenKind::number;
      return end_of_number();
    }
    if (is_name_part(first)) {
      kind = TokenKind::name;
      size_t index = at_;
      while (is_name_part(peek(index))) ++index;
      return index;
    }
    kind = short_symbols.find(first) != std::string::npos ? TokenKind::symbol : TokenKind::stray;
    const std::string_view rest = std::string_view(source_).substr(at_);
    for (const std::string_view symbol : long_symbols) {
      if (symbol[0] == first && rest.starts_with(symbol)) return at_ + symbol.size();
    }
    return at_ + 1;
  }

  std::string source_;
  size_t at_ = 0;
  Location location_;
};

}  // namespace

Tokens tokenize(std::string_view source, Location start) {
  if (source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff"))
    fail_at(start, "the file is in UTF-16; save it as UTF-8");
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  return Lexer(source, start).run();
}

bool would_merge(std::string_view left, std::string_view right) {
  if (left.empty() || right.empty()) return false;
  if (is_name_part(left.back()) || is_name_part(right.front()))
    return is_name_part(left.back()) && is_name_part(right.front());
  const std::string seam = {left.back(), right.front()};
  return seam == "//" || seam == "/*" || seam == "<:" ||
         std::ranges::find(long_symbols, seam) != long_symbols.end();
}

}  // namespace tinsmith::msl
