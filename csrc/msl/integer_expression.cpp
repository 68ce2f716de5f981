#include "msl/integer_expression.h"

#include <charconv>

namespace tinsmith::msl {
namespace {

struct Integer {
  uint64_t bits = 0;
  bool is_unsigned = false;

  [[nodiscard]] int64_t as_signed() const { return static_cast<int64_t>(bits); }
};

Integer truth(bool value) { return {value ? 1U : 0U}; }

// Zero for what is no binary operator.
int precedence(const Token& token) {
  static constexpr std::string_view loosest_first[][4] = {
      {"||"},       {"&&"},     {"|"},          {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="},
      {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};
  if (token.text.empty()) return 0;
  for (size_t level = 0; level < std::size(loosest_first); ++level) {
    if (std::ranges::count(loosest_first[level], token.text) > 0)
      return static_cast<int>(level) + 1;
  }
  return 0;
}

bool is_less(Integer a, Integer b) {
  return a.is_unsigned || b.is_unsigned ? a.bits < b.bits : a.as_signed() < b.as_signed();
}

uint64_t quotient(Integer a, Integer b) {
  if (a.is_unsigned || b.is_unsigned) return a.bits / b.bits;
  return b.as_signed() == -1 ? 0 - a.bits : static_cast<uint64_t>(a.as_signed() / b.as_signed());
}

std::optional<Integer> compare(const Token& op, Integer a, Integer b) {
  if (op == "||") return truth(a.bits != 0 || b.bits != 0);
  if (op == "&&") return truth(a.bits != 0 && b.bits != 0);
  if (op.is_any({"==", "!="})) return truth((a.bits == b.bits) == (op == "=="));
  if (op.is_any({"<", ">="})) return truth(is_less(a, b) == (op == "<"));
  if (op.is_any({">", "<="})) return truth(is_less(b, a) == (op == ">"));
  return std::nullopt;
}

// Nothing for a division by zero.
std::optional<Integer> apply(const Token& op, Integer a, Integer b) {
  if (const auto result = compare(op, a, b)) return result;
  const uint64_t shift = b.bits & 63;
  if (op == "<<") return Integer{a.bits << shift, a.is_unsigned};
  if (op == ">>") {
    return Integer{a.is_unsigned ? a.bits >> shift : static_cast<uint64_t>(a.as_signed() >> shift),
                   a.is_unsigned};
  }
  const bool is_unsigned = a.is_unsigned || b.is_unsigned;
  if (op == "|") return Integer{a.bits | b.bits, is_unsigned};
  if (op == "^") return Integer{a.bits ^ b.bits, is_unsigned};
  if (op == "&") return Integer{a.bits & b.bits, is_unsigned};
  if (op == "+") return Integer{a.bits + b.bits, is_unsigned};
  if (op == "-") return Integer{a.bits - b.bits, is_unsigned};
  if (op == "*") return Integer{a.bits * b.bits, is_unsigned};
  if (b.bits == 0) return std::nullopt;
  return Integer{op == "/" ? quotient(a, b) : a.bits - quotient(a, b) * b.bits, is_unsigned};
}

std::optional<Integer> parse_integer(std::string digits) {
  std::erase(digits, '\'');
  const size_t suffix = digits.find_last_not_of("uUlL") + 1;
  const char mark =
      digits.size() > 2 && digits[0] == '0' ? static_cast<char>(digits[1] | 32) : '\0';
  const bool is_marked = mark == 'x' || mark == 'b';
  int base = digits[0] == '0' ? 8 : 10;
  if (is_marked) base = mark == 'x' ? 16 : 2;
  Integer value;
  const char* end = digits.data() + suffix;
  const auto parsed = std::from_chars(digits.data() + (is_marked ? 2 : 0), end, value.bits, base);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  value.is_unsigned =
      digits.find_first_of("uU", suffix) != std::string::npos || value.as_signed() < 0;
  return value;
}

class Evaluator {
 public:
  Evaluator(TokenSpan tokens, const NameValues& value_of) : rest_(tokens), value_of_(value_of) {}

  std::optional<int64_t> run() {
    const Integer value = conditional(true);
    return is_valid_ && rest_.empty() ? std::optional(value.as_signed()) : std::nullopt;
  }

 private:
  const Token& take() {
    const Token& token = rest_.front();
    rest_ = rest_.subspan(1);
    return token;
  }

  bool accept(std::string_view spelling) {
    if (rest_.empty() || rest_.front() != spelling) return false;
    take();
    return true;
  }

  Integer or_give_up(std::optional<Integer> value) {
    if (value) return *value;
    is_valid_ = false;
    rest_ = {};
    return {};
  }

  void expect(std::string_view spelling) {
    if (!accept(spelling)) or_give_up(std::nullopt);
  }

  // What is not `is_live` is only read past, and so may divide by zero.
  Integer conditional(bool is_live) {
    const Integer condition = binary(1, is_live);
    if (rest_.empty() || rest_.front() != "?") return condition;
    const Nesting nesting(depth_, take().location, "operators");
    const Integer first = conditional(is_live && condition.bits != 0);
    expect(":");
    const Integer second = conditional(is_live && condition.bits == 0);
    return {condition.bits != 0 ? first.bits : second.bits,
            first.is_unsigned || second.is_unsigned};
  }

  Integer binary(int lowest, bool is_live) {
    Integer left = unary(is_live);
    while (!rest_.empty() && precedence(rest_.front()) >= lowest) {
      const Token& op = take();
      const bool is_decided = op == (left.bits == 0 ? "&&" : "||");
      const auto result = apply(op, left, binary(precedence(op) + 1, is_live && !is_decided));
      left = is_live ? or_give_up(result) : result.value_or(Integer{});
    }
    return left;
  }

  Integer unary(bool is_live) {
    if (rest_.empty()) return or_give_up(std::nullopt);
    const Token& token = take();
    const Nesting nesting(depth_, token.location, "operators");
    if (token.kind == TokenKind::number) return or_give_up(parse_integer(token.text));
    if (token.is_name()) return named(token, is_live);
    if (token.kind == TokenKind::literal && token.text.size() == 3 && token.text[0] == '\'')
      return {static_cast<uint64_t>(token.text[1])};
    if (token == "(") {
      const Integer value = conditional(is_live);
      expect(")");
      return value;
    }
    if (!token.is_any({"!", "~", "-", "+"})) return or_give_up(std::nullopt);
    const Integer value = unary(is_live);
    if (token == "!") return truth(value.bits == 0);
    if (token == "+") return value;
    return {~value.bits + (token == "-" ? 1 : 0), value.is_unsigned};
  }

  Integer named(const Token& first, bool is_live) {
    if (first.is_any({"true", "false"})) return truth(first == "true");
    if (first == "static_cast" && accept("<")) {
      while (!rest_.empty() && take() != ">") {
      }
      return unary(is_live);
    }
    if (first.is_any({"int", "uint"}) && !rest_.empty() && rest_.front() == "(")
      return unary(is_live);
    const Token* last = &first;
    while (rest_.size() > 1 && accept("::")) last = &take();
    const std::optional<int64_t> value = value_of_(last->text);
    return or_give_up(value ? std::optional(Integer{static_cast<uint64_t>(*value)}) : std::nullopt);
  }

  TokenSpan rest_;
  const NameValues& value_of_;
  int depth_ = 0;
  bool is_valid_ = true;
};

}  // namespace

std::optional<int64_t> evaluate(TokenSpan tokens, const NameValues& value_of) {
  return Evaluator(tokens, value_of).run();
}

}  // namespace tinsmith::msl
