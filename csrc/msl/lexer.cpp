#include "msl/lexer.h"

#include <algorithm>
#include <charconv>

#include "core/errors.h"

namespace tinsmith::msl {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool is_name_part(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

int count_lines(std::string_view text) { return static_cast<int>(std::ranges::count(text, '\n')); }

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() {
    std::vector<Token> tokens;
    while (true) {
      const std::string_view space = take(end_of_space());
      if (at_ == source_.size()) return tokens;
      Token token{TokenKind::symbol, space, {}, file_, line_};
      const std::string_view spelling = take(end_of_token(token));
      token.text = spelling;
      if (token.kind == TokenKind::directive) follow_line_directive(spelling);
      tokens.push_back(std::move(token));
    }
  }

 private:
  [[nodiscard]] char peek(size_t index) const {
    return index < source_.size() ? source_[index] : '\0';
  }

  std::string_view take(size_t end) {
    const std::string_view taken = source_.substr(at_, end - at_);
    line_ += count_lines(taken);
    at_ += taken.size();
    return taken;
  }

  [[nodiscard]] size_t end_of_line(size_t index) const {
    while (index < source_.size() && source_[index] != '\n') index += peek(index) == '\\' ? 2 : 1;
    return index;
  }

  [[nodiscard]] size_t end_of_space() const {
    size_t index = at_;
    while (true) {
      if (is_space(peek(index))) {
        ++index;
      } else if (peek(index) == '/' && peek(index + 1) == '/') {
        index = end_of_line(index);
      } else if (peek(index) == '/' && peek(index + 1) == '*') {
        const size_t close = source_.find("*/", index + 2);
        if (close == std::string_view::npos) fail_at_index(index, "a comment is never closed");
        index = close + 2;
      } else {
        return index;
      }
    }
  }

  [[nodiscard]] size_t end_of_number() const {
    size_t index = at_ + 1;
    while (true) {
      const char c = peek(index);
      const bool after_exponent =
          std::string_view("eEpP").find(peek(index - 1)) != std::string_view::npos;
      const bool signs_exponent = after_exponent && (c == '+' || c == '-');
      if (!is_name_part(c) && c != '.' && c != '\'' && !signs_exponent) return index;
      ++index;
    }
  }

  [[nodiscard]] size_t end_of_literal() const {
    size_t index = at_ + 1;
    while (peek(index) != peek(at_)) {
      if (index >= source_.size() || peek(index) == '\n')
        fail_at_index(at_, "a quote is never closed");
      index += peek(index) == '\\' ? 2 : 1;
    }
    return index + 1;
  }

  size_t end_of_token(Token& token) const {
    const char first = peek(at_);
    if (first == '#') {
      token.kind = TokenKind::directive;
      return end_of_line(at_);
    }
    if (first == '"' || first == '\'') {
      token.kind = TokenKind::literal;
      return end_of_literal();
    }
    if (is_digit(first) || (first == '.' && is_digit(peek(at_ + 1)))) {
      token.kind = TokenKind::number;
      return end_of_number();
    }
    if (!is_name_part(first)) return at_ + 1;
    token.kind = TokenKind::name;
    size_t index = at_;
    while (is_name_part(peek(index))) ++index;
    return index;
  }

  void follow_line_directive(std::string_view directive) {
    constexpr std::string_view prefix = "#line ";
    if (!directive.starts_with(prefix)) return;
    std::from_chars(directive.data() + prefix.size(), directive.data() + directive.size(), line_);
    --line_;  // the directive's own line break is still to come
    const size_t open = directive.find('"');
    const size_t close = directive.rfind('"');
    if (open != close) file_ = directive.substr(open + 1, close - open - 1);
  }

  [[noreturn]] void fail_at_index(size_t index, std::string_view message) const {
    const int line = line_ + count_lines(source_.substr(at_, index - at_));
    fail_at({TokenKind::symbol, {}, {}, file_, line}, message);
  }

  std::string_view source_;
  size_t at_ = 0;
  std::string_view file_ = "<source>";
  int line_ = 1;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) { return Lexer(source).run(); }

void fail_at(const Token& token, std::string_view message) {
  fail(ErrorKind::compile, token.file, ":", token.line, ": ", message);
}

}  // namespace tinsmith::msl
