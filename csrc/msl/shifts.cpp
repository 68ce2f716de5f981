// Sends shifts through prelude/scalars.h, which defines them for every operand.
#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

bool is_small_literal_count(const Syntax& syntax, size_t index) {
  const std::string& digits = syntax[index].text;
  return syntax[index].kind == TokenKind::number && digits.size() <= 2 &&
         digits.find_first_not_of("0123456789") == std::string::npos && std::stoi(digits) < 32 &&
         !syntax[index + 1].is_any({"+", "-", "*", "/", "%"});
}

void mask_shift(const Syntax& syntax, size_t index, const Edits& earlier, Edits& edits) {
  if (syntax[index - 1].is_any({"operator", "..."}) || syntax[index + 1] == "..." ||
      is_small_literal_count(syntax, index + 1))
    return;
  const std::string& shift = syntax[index].text;
  if (shift.ends_with('=')) {
    const std::string target = earlier.spell_bare(target_of_assignment(syntax, index));
    pass_through({index + 1, end_of_value(syntax, index + 1)},
                 text("ShiftOf<decltype(", target, ")>"), edits);
  } else {
    edits.replace(index, text(shift, " msl_detail::Shift() ", shift));
  }
}

// A ">>" that may close two lists of template arguments is left as it is.
void mask_shifts_in(const Syntax& syntax, Range range, const Edits& earlier, Edits& edits) {
  int open_angles = 0;
  for (size_t index = range.begin; index < range.end; index = syntax.after(index)) {
    const Token& token = syntax[index];
    if (syntax.partner(index) > index) {
      mask_shifts_in(syntax, syntax.inside(index), earlier, edits);
    } else if (token == ";") {
      open_angles = 0;
    } else if (token.is_any({"<", ">"})) {
      open_angles = std::max(open_angles + (token == "<" ? 1 : -1), 0);
    } else if (token.is_any({">>", ">>="}) && open_angles >= 2) {
      open_angles -= 2;
    } else if (token.is_any({"<<", ">>", "<<=", ">>="})) {
      mask_shift(syntax, index, earlier, edits);
    }
  }
}

}  // namespace

void mask_shifts(const Syntax& syntax, const Edits& earlier, Edits& edits) {
  mask_shifts_in(syntax, {0, syntax.size()}, earlier, edits);
}

}  // namespace tinsmith::msl
