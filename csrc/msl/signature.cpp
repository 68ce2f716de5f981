#include "msl/signature.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/errors.h"

namespace tinsmith::msl {
namespace {

using Tokens = std::vector<Token>;

constexpr int buffer_slots = 31;

constexpr std::array<std::string_view, 11> position_attributes = {
    "thread_position_in_grid",      "thread_position_in_threadgroup",
    "threadgroup_position_in_grid", "threads_per_grid",
    "threads_per_threadgroup",      "threadgroups_per_grid",
    "thread_index_in_threadgroup",  "thread_index_in_simdgroup",
    "threads_per_simdgroup",        "simdgroup_index_in_threadgroup",
    "simdgroups_per_threadgroup"};

struct Range {
  size_t begin;
  size_t end;
};

std::string spell(const Tokens& tokens, Range range) {
  std::string spelling;
  for (size_t index = range.begin; index < range.end; ++index) {
    if (!tokens[index].space.empty()) spelling += ' ';
    spelling += tokens[index].text;
  }
  return spelling;
}

// The index after the bracket that closes the one at `open`.
size_t skip_brackets(const Tokens& tokens, size_t open, std::string_view closer) {
  int depth = 0;
  for (size_t index = open; index < tokens.size(); ++index) {
    if (tokens[index].text == tokens[open].text) ++depth;
    if (tokens[index].text == closer && --depth == 0) return index + 1;
  }
  fail_at(tokens[open], text("'", tokens[open].text, "' is never closed"));
}

// The index after the token at `index`, or after the brackets that it opens.
size_t skip(const Tokens& tokens, size_t index) {
  const std::string& first = tokens[index].text;
  if (first == "(") return skip_brackets(tokens, index, ")");
  if (first == "[") return skip_brackets(tokens, index, "]");
  if (first == "<") return skip_brackets(tokens, index, ">");
  return index + 1;
}

std::vector<Range> split_at_commas(const Tokens& tokens, Range range) {
  std::vector<Range> pieces;
  size_t begin = range.begin;
  for (size_t index = begin; index < range.end; index = skip(tokens, index)) {
    if (tokens[index].text != ",") continue;
    pieces.push_back({begin, index});
    begin = index + 1;
  }
  if (begin < range.end) pieces.push_back({begin, range.end});
  return pieces;
}

// Each attribute in the range, from its name to the end of its arguments.
std::vector<Range> attributes_in(const Tokens& tokens, Range range) {
  std::vector<Range> attributes;
  for (size_t index = range.begin; index < range.end; index = skip(tokens, index)) {
    const size_t end = skip_attributes(tokens, index);
    if (end == index) continue;
    for (const Range piece : split_at_commas(tokens, {index + 2, end - 2})) {
      attributes.push_back(piece);
    }
  }
  return attributes;
}

bool contains(const Tokens& tokens, Range range, std::string_view wanted) {
  for (size_t index = range.begin; index < range.end; ++index) {
    if (tokens[index].text == wanted) return true;
  }
  return false;
}

Parameter parse_parameter(const Tokens& tokens, Range range) {
  const std::vector<Range> attributes = attributes_in(tokens, range);
  if (attributes.size() != 1)
    fail_at(tokens[range.begin], "a kernel parameter needs one attribute");
  const Range attribute = attributes.front();
  const Token& name = tokens[attribute.begin];
  Parameter parameter;
  if (name.text == "buffer") {
    if (attribute.end - attribute.begin == 4) {
      const std::string& digits = tokens[attribute.begin + 2].text;
      std::from_chars(digits.data(), digits.data() + digits.size(), parameter.buffer_index);
    }
    if (parameter.buffer_index < 0 || parameter.buffer_index >= buffer_slots) {
      fail_at(name, text("a buffer index must be a number from 0 to ", buffer_slots - 1));
    }
    parameter.is_constant_reference =
        contains(tokens, range, "constant") && contains(tokens, range, "&");
  } else if (std::ranges::find(position_attributes, name.text) != position_attributes.end()) {
    parameter.position = name.text;
  } else {
    fail_at(name, text("the attribute [[", name.text, "]] is not supported"));
  }
  return parameter;
}

// `range` is all that stands before a function's body.
std::optional<KernelSignature> parse_kernel(const Tokens& tokens, Range range) {
  if (!contains(tokens, range, "kernel")) return std::nullopt;
  KernelSignature kernel;
  kernel.first_token = range.begin;
  kernel.body_token = range.end;
  size_t open = range.begin;
  if (tokens[open].text == "template") {
    open = skip(tokens, open + 1);
    kernel.template_header = spell(tokens, {range.begin, open});
  }
  while (open < range.end && tokens[open].text != "(") open = skip(tokens, open);
  if (open >= range.end || open == range.begin) {
    fail_at(tokens[range.begin], "'kernel' must mark a function");
  }
  kernel.name = tokens[open - 1].text;
  for (const Range attribute : attributes_in(tokens, {range.begin, open})) {
    if (tokens[attribute.begin].text == "max_total_threads_per_threadgroup") {
      kernel.max_threads = spell(tokens, {attribute.begin + 1, attribute.end});
    }
  }
  for (const Range piece : split_at_commas(tokens, {open + 1, skip(tokens, open) - 1})) {
    kernel.parameters.push_back(parse_parameter(tokens, piece));
  }
  return kernel;
}

}  // namespace

size_t skip_attributes(const Tokens& tokens, size_t index) {
  const bool opens =
      index + 1 < tokens.size() && tokens[index].text == "[" && tokens[index + 1].text == "[";
  return opens ? skip(tokens, index) : index;
}

std::vector<KernelSignature> find_kernels(const Tokens& tokens) {
  std::vector<KernelSignature> kernels;
  size_t start = 0;
  for (size_t index = 0; index < tokens.size(); ++index) {
    const Token& token = tokens[index];
    if (token.text == "{") {
      if (auto kernel = parse_kernel(tokens, {start, index})) kernels.push_back(std::move(*kernel));
    }
    if (token.kind == TokenKind::directive || token.text == "{" || token.text == "}" ||
        token.text == ";") {
      start = index + 1;
    }
  }
  return kernels;
}

}  // namespace tinsmith::msl
