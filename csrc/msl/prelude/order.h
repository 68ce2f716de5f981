// `ordered(f).value(a).refer(b).last(c)` is `f(a, b, c)`, with its arguments taken from the left.
#pragma once

namespace msl_detail {

template <typename Function>
struct Ordered {
  Function function;

  template <typename T>
  constexpr auto value(T taken) {
    return then([*this, taken](auto&&... rest) mutable -> decltype(auto) {
      return function(static_cast<T&&>(taken), static_cast<decltype(rest)>(rest)...);
    });
  }
  // An array has no value to take, and its parameter may be a reference to it.
  template <typename T, decltype(sizeof(T)) N>
  constexpr auto value(T (&taken)[N]) {
    return refer(taken);
  }
  template <typename T>
  constexpr auto refer(T&& taken) {
    return then([*this, place = &taken](auto&&... rest) mutable -> decltype(auto) {
      return function(static_cast<T&&>(*place), static_cast<decltype(rest)>(rest)...);
    });
  }
  template <typename T>
  constexpr decltype(auto) last(T&& taken) {
    return function(static_cast<T&&>(taken));
  }

  template <typename Next>
  static constexpr Ordered<Next> then(Next next) {
    return {next};
  }
};

template <typename Function>
constexpr Ordered<Function> ordered(Function function) {
  return {function};
}

}  // namespace msl_detail
