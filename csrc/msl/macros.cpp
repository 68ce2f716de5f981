#include "msl/macros.h"

#include <optional>
#include <utility>

#include "msl/limits.h"

namespace tinsmith::msl {
namespace {

// Stands for an empty argument beside "##".
bool is_placeholder(const Token& token) { return token.text.empty(); }

void paste(Token& left, const Token& right) {
  if (is_placeholder(right)) return;
  const Tokens pasted = tokenize(left.text + right.text, left.location);
  if (pasted.size() != 1)
    fail_at(left.location, "pasting '", left.text, "' and '", right.text, "' gives no token");
  left.kind = pasted[0].kind;
  left.text = pasted[0].text;
  left.is_final = false;
}

}  // namespace

// The tokens still to be read. A macro is open until all that it brought has been read.
class Macros::Pending {
 public:
  explicit Pending(Tokens tokens) : reversed_(std::move(tokens)) {
    std::ranges::reverse(reversed_);
  }

  void push(Macro& macro, Tokens tokens) {
    macro.is_expanding = true;
    open_.emplace_back(&macro, reversed_.size());
    std::move(tokens.rbegin(), tokens.rend(), std::back_inserter(reversed_));
  }

  std::optional<Token> take() {
    for (; !open_.empty() && open_.back().second >= reversed_.size(); open_.pop_back())
      open_.back().first->is_expanding = false;
    if (reversed_.empty()) return std::nullopt;
    Token token = std::move(reversed_.back());
    reversed_.pop_back();
    return token;
  }

  [[nodiscard]] bool starts_arguments() const {
    return !reversed_.empty() && reversed_.back() == "(";
  }

 private:
  Tokens reversed_;
  std::vector<std::pair<Macro*, size_t>> open_;
};

// Puts the arguments of one use into a macro's body.
class Macros::Substitution {
 public:
  Substitution(Macros& macros, const Macro& macro, const Token& use, std::vector<Tokens> arguments)
      : macros_(macros),
        macro_(macro),
        use_(use),
        lacks_rest_(arguments.size() < macro.parameters.size() || macro.parameters.size() == 1),
        arguments_(std::move(arguments)),
        expanded_(macro.parameters.size()) {
    arguments_.resize(macro.parameters.size());
  }

  Tokens run() {
    const Tokens& body = macro_.body;
    for (size_t index = 0; index < body.size(); ++index) {
      const Token& token = body[index];
      const bool is_last = index + 1 == body.size();
      const auto quoted = token == "#" && !is_last ? argument_named(body[index + 1]) : std::nullopt;
      if (token == "##" && !result_.empty() && !is_last) {
        is_pasting_ = true;
      } else if (quoted) {
        add_string(arguments_[*quoted], token);
        ++index;
      } else if (const auto argument = argument_named(token)) {
        add_argument(*argument, token, is_pasting_ || (!is_last && body[index + 1] == "##"));
      } else {
        Token copy = token;
        copy.location = use_.location;
        add(std::move(copy));
      }
    }
    std::erase_if(result_, is_placeholder);
    if (!result_.empty()) result_.front().is_spaced = use_.is_spaced;
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::optional<size_t> argument_named(const Token& token) const {
    const auto found = macro_.parameters.find(token.text);
    return found != macro_.parameters.end() ? std::optional(found->second) : std::nullopt;
  }

  void add(Token token) {
    macros_.spend(token);
    if (!is_pasting_) return result_.push_back(std::move(token));
    is_pasting_ = false;
    paste(result_.back(), token);
    macros_.spend(result_.back());
  }

  void add_string(const Tokens& argument, const Token& hash) {
    add({TokenKind::literal, hash.is_spaced, false, false, use_.location, quote(spell(argument))});
  }

  void add_argument(size_t index, const Token& parameter, bool is_pasted) {
    // ", ## __VA_ARGS__" pastes nothing, and drops the comma if nothing follows it.
    if (is_pasting_ && result_.back() == "," && macro_.is_variadic &&
        index + 1 == arguments_.size()) {
      is_pasting_ = false;
      if (lacks_rest_ && arguments_[index].empty()) result_.pop_back();
    }
    std::optional<Tokens>& expanded = expanded_[index];
    if (!is_pasted && !expanded) expanded = macros_.expand(arguments_[index]);
    const Tokens& tokens = is_pasted ? arguments_[index] : *expanded;
    if (tokens.empty()) add({.is_spaced = parameter.is_spaced, .location = use_.location});
    for (const Token& token : tokens) {
      Token copy = token;
      if (&token == tokens.data()) copy.is_spaced = parameter.is_spaced;
      add(std::move(copy));
    }
  }

  Macros& macros_;
  const Macro& macro_;
  const Token& use_;
  bool lacks_rest_;  // if the variadic arguments are empty, they had no comma before them
  std::vector<Tokens> arguments_;
  std::vector<std::optional<Tokens>> expanded_;
  Tokens result_;
  bool is_pasting_ = false;
};

TokenSpan Macros::read_parameters(Macro& macro, TokenSpan rest, const Location& location) {
  const auto accept = [&](std::string_view spelling) {
    const bool is_next = !rest.empty() && rest.front() == spelling;
    if (is_next) rest = rest.subspan(1);
    return is_next;
  };
  if (accept(")")) return rest;
  bool is_valid = true;
  do {
    const bool is_named = !rest.empty() && rest.front().is_name();
    const std::string name = is_named ? rest.front().text : "__VA_ARGS__";
    accept(name);
    macro.is_variadic = accept("...");
    is_valid = (is_named || macro.is_variadic) &&
               macro.parameters.emplace(name, macro.parameters.size()).second;
  } while (is_valid && !macro.is_variadic && accept(","));
  if (!is_valid || !accept(")")) fail_at(location, "the macro's parameters are malformed");
  return rest;
}

void Macros::define(TokenSpan definition, const Location& location) {
  if (definition.empty() || !definition.front().is_name())
    fail_at(location, "#define needs a name");
  Macro macro;
  TokenSpan body = definition.subspan(1);
  macro.takes_arguments = !body.empty() && body.front() == "(" && !body.front().is_spaced;
  if (macro.takes_arguments) body = read_parameters(macro, body.subspan(1), location);
  macro.body.assign(body.begin(), body.end());
  macros_[definition.front().text] = std::move(macro);
}

void Macros::spend(const Token& token) {
  constexpr size_t bytes_per_token = 16;
  spent_ += 1 + token.text.size() / bytes_per_token;
  if (spent_ > max_expansion_tokens)
    fail_at(token.location, "macros expand past the limit of ", max_expansion_tokens, " tokens");
}

Macros::Macro* Macros::expandable(Token& token) {
  if (!token.is_name() || token.is_final) return nullptr;
  const auto found = macros_.find(token.text);
  if (found == macros_.end()) return nullptr;
  token.is_final = found->second.is_expanding;
  return token.is_final ? nullptr : &found->second;
}

std::vector<Tokens> Macros::read_arguments(const Macro& macro, const Token& use, Pending& pending) {
  const size_t wanted = macro.parameters.size();
  std::vector<Tokens> arguments(1);
  pending.take();
  for (int depth = 0;;) {
    std::optional<Token> token = pending.take();
    if (!token) fail_at(use.location, "the arguments of the macro ", use.text, " are never closed");
    spend(*token);
    depth += static_cast<int>(*token == "(") - static_cast<int>(*token == ")");
    if (depth < 0) break;
    const bool takes_the_rest = macro.is_variadic && arguments.size() == wanted;
    if (depth == 0 && *token == "," && !takes_the_rest) {
      arguments.emplace_back();
    } else {
      expandable(*token);
      arguments.back().push_back(std::move(*token));
    }
  }
  if (wanted == 0 && arguments.size() == 1 && arguments[0].empty()) arguments.clear();
  const bool lacks_only_the_rest = macro.is_variadic && arguments.size() + 1 == wanted;
  if (arguments.size() != wanted && !lacks_only_the_rest) {
    fail_at(use.location, "the macro ", use.text, " takes ", wanted, " arguments, but got ",
            arguments.size());
  }
  return arguments;
}

void Macros::expand_built_in(Token& token) {
  if (token == "__FILE__") {
    token.kind = TokenKind::literal;
    token.text = quote(*token.location.file);
  } else if (token.is_any({"__LINE__", "__COUNTER__"})) {
    token.kind = TokenKind::number;
    token.text = text(token == "__LINE__" ? token.location.line : counter_++);
  }
}

Tokens Macros::expand(Tokens input) {
  if (input.empty()) return input;
  const Nesting nesting(depth_, input.front().location, "macro arguments");
  Pending pending(std::move(input));
  Tokens output;
  while (std::optional<Token> token = pending.take()) {
    spend(*token);
    Macro* macro = expandable(*token);
    if (macro == nullptr || (macro->takes_arguments && !pending.starts_arguments())) {
      expand_built_in(*token);
      output.push_back(std::move(*token));
      continue;
    }
    std::vector<Tokens> arguments;
    if (macro->takes_arguments) arguments = read_arguments(*macro, *token, pending);
    pending.push(*macro, Substitution(*this, *macro, *token, std::move(arguments)).run());
  }
  return output;
}

}  // namespace tinsmith::msl
