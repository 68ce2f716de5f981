#pragma once

#include <concepts>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tinsmith {

enum class ErrorKind : unsigned char {
  type,
  value,
  axis,
  index,
  overflow,
  memory,
  buffer,
  device,
  compile,
  kernel_fault,
  runtime
};

// The one exception that the library throws. Each front maps its kind to an error of its own.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

inline void append(std::string& message, std::string_view part) { message += part; }

template <std::integral Integer>
void append(std::string& message, Integer part) {
  message += std::to_string(part);
}

// Joins anything that has an `append`.
template <typename... Parts>
std::string text(const Parts&... parts) {
  std::string message;
  (append(message, parts), ...);
  return message;
}

// With commas between them.
template <typename Items, typename Spell = std::identity>
std::string joined(const Items& items, Spell spell = {}) {
  std::string list;
  for (const auto& item : items) list += text(list.empty() ? "" : ", ", std::invoke(spell, item));
  return list;
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, text(parts...));
}

}  // namespace tinsmith
