#include "msl/edits.h"

namespace tinsmith::msl {
namespace {

// A longer gap gets a #line.
constexpr int max_blank_lines = 8;

void add(std::string& text, const std::string& piece, bool is_spaced) {
  if (piece.empty()) return;
  const bool follows_text = !text.empty() && text.back() != '\n';
  if (follows_text && (is_spaced || would_merge(text, piece))) text += ' ';
  text += piece;
}

void move_to(std::string& text, Location& current, const Location& wanted) {
  const int gap = wanted.line - current.line;
  if (wanted.file == current.file && gap >= 0 && gap <= max_blank_lines) {
    text.append(static_cast<size_t>(gap), '\n');
  } else {
    text += line_directive(wanted);
  }
  current = wanted;
}

}  // namespace

std::string line_directive(const Location& location) {
  return text("\n#line ", location.line, " ", quote(*location.file), "\n");
}

void Edits::erase(Range range) {
  for (size_t index = range.begin; index < range.end; ++index) is_erased_[index] = true;
}

void Edits::erase(const std::vector<const Declaration*>& declarations) {
  for (const Declaration* declaration : declarations) erase(declaration->whole);
}

void Edits::replace(Range range, std::string spelling) {
  replace(range.begin, std::move(spelling));
  for (size_t index = range.begin + 1; index < range.end; ++index) replace(index, "");
}

void Edits::wrap(Range range, std::string_view before, std::string_view after) {
  edits_[range.begin].before.insert(0, before);
  insert_after(range.end - 1, after);
}

std::string Edits::edited(size_t index) const {
  if (is_erased_[index]) return {};
  const Token& token = syntax_[index];
  const auto found = edits_.find(index);
  if (found == edits_.end() && token.kind != TokenKind::directive) return token.text;
  const Edit& edit = found != edits_.end() ? found->second : Edit{};
  std::string spelling = edit.spelling.value_or(token.text);
  if (token.kind == TokenKind::directive && !spelling.empty())
    spelling = text("\n", spelling, line_directive(token.location));
  return edit.before + spelling + edit.after;
}

std::string Edits::spell(Range range) const {
  std::string spelling;
  for (size_t index = range.begin; index < range.end; ++index)
    add(spelling, edited(index), syntax_[index].is_spaced);
  return spelling;
}

std::string Edits::spell_bare(Range range) const {
  if (range.empty()) return {};
  const auto edit_of = [&](size_t index) {
    return edits_.contains(index) && !is_erased_[index] ? edits_.at(index) : Edit{};
  };
  const std::string whole = spell(range);
  const size_t lead = edit_of(range.begin).before.size();
  return whole.substr(lead, whole.size() - lead - edit_of(range.end - 1).after.size());
}

std::string Edits::render(Range range) const {
  std::string rendered;
  Location current;
  bool is_spaced = true;
  for (size_t index = range.begin; index < range.end; ++index) {
    const Token& token = syntax_[index];
    const std::string piece = edited(index);
    is_spaced = is_spaced || token.is_spaced || token.kind == TokenKind::directive;
    if (piece.empty()) continue;
    // Spacing tells `A::b` from `A ::b`, so no line break is put where there was no space.
    if (is_spaced) move_to(rendered, current, token.location);
    add(rendered, piece, is_spaced);
    is_spaced = token.kind == TokenKind::directive;
  }
  return rendered + "\n";
}

}  // namespace tinsmith::msl
