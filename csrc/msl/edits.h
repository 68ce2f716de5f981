// Changes to a source that leave its tokens, and so every index and line, where they were.
#pragma once

#include <map>

#include "msl/declarations.h"

namespace tinsmith::msl {

class Edits {
 public:
  explicit Edits(const Syntax& syntax) : syntax_(syntax), is_erased_(syntax.size()) {}

  // What is erased takes its other edits with it.
  void erase(Range range);
  void erase(const std::vector<const Declaration*>& declarations);
  void replace(Range range, std::string spelling);
  void replace(size_t index, std::string spelling) { edits_[index].spelling = std::move(spelling); }
  // A later wrap goes outside an earlier one.
  void wrap(Range range, std::string_view before, std::string_view after);
  // Nearer to the token than any wrap so far.
  void open_inside(size_t index, std::string_view more) { edits_[index].before += more; }
  void insert_after(size_t index, std::string_view more) { edits_[index].after += more; }
  [[nodiscard]] bool is_erased(size_t index) const { return is_erased_[index]; }

  // On one line.
  [[nodiscard]] std::string spell(Range range) const;
  // The same, without what is wrapped round its ends.
  [[nodiscard]] std::string spell_bare(Range range) const;
  // With #line directives that keep each token at its own file and line.
  [[nodiscard]] std::string render(Range range) const;
  [[nodiscard]] std::string render() const { return render({0, syntax_.size()}); }

 private:
  struct Edit {
    std::string before;
    std::optional<std::string> spelling;
    std::string after;
  };

  [[nodiscard]] std::string edited(size_t index) const;

  const Syntax& syntax_;
  std::vector<bool> is_erased_;
  std::map<size_t, Edit> edits_;
};

std::string line_directive(const Location& location);

}  // namespace tinsmith::msl
