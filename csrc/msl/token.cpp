#include "msl/token.h"

#include <mutex>
#include <set>

#include "core/fork.h"
#include "msl/limits.h"

namespace tinsmith::msl {

const std::string* intern_file_name(std::string_view name) {
  static auto* const mutex = new ForkSafeMutex;
  static auto* const names = new std::set<std::string>;
  const std::scoped_lock lock(*mutex);
  return &*names->emplace(name).first;
}

bool Token::is_any(std::initializer_list<std::string_view> spellings) const {
  for (const std::string_view spelling : spellings) {
    if (*this == spelling) return true;
  }
  return false;
}

void append(std::string& message, const Location& location) {
  message += text(*location.file, ":", location.line);
}

void check_nesting(size_t depth, const Location& location, std::string_view what) {
  if (depth > max_nesting)
    fail_at(location, what, " are nested past the limit of ", max_nesting, " levels");
}

Nesting::Nesting(int& depth, const Location& location, std::string_view what) : depth_(depth) {
  check_nesting(static_cast<size_t>(depth_) + 1, location, what);
  ++depth_;
}

std::string spell(TokenSpan tokens) {
  std::string spelling;
  for (const Token& token : tokens) {
    if (!spelling.empty() && (token.is_spaced || would_merge(spelling, token.text)))
      spelling += ' ';
    spelling += token.text;
  }
  return spelling;
}

std::string quote(std::string_view contents) {
  std::string literal = "\"";
  for (const char c : contents) {
    if (c == '"' || c == '\\') literal += '\\';
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x80) {
      literal += byte < ' ' ? '?' : c;
    } else {  // NVRTC refuses bytes that are not UTF-8.
      literal += text("\\", byte >> 6, byte >> 3 & 7, byte & 7);
    }
  }
  return literal + '"';
}

std::string unquote(std::string_view literal) {
  std::string contents;
  for (size_t index = 1; index + 1 < literal.size(); ++index) {
    const std::string_view escape = literal.substr(index + 1, 3);
    if (literal[index] != '\\') {
      contents += literal[index];
    } else if (escape.find_first_not_of("01234567") == std::string::npos) {
      contents += static_cast<char>(std::stoi(std::string(escape), nullptr, 8));
      index += escape.size();
    } else {
      contents += literal[escape[0] == '"' || escape[0] == '\\' ? ++index : index];
    }
  }
  return contents;
}

}  // namespace tinsmith::msl
