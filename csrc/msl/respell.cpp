#include <locale>
#include <sstream>

#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

// NVRTC refuses a literal that rounds to zero or to infinity.
std::string float_literal(const std::string& digits) {
  std::istringstream stream(digits);
  stream.imbue(std::locale::classic());
  double value = 0;
  const bool is_read = stream >> value && stream.eof();
  if (is_read && value >= 0x1.ffffffp127) return "msl_detail::float_infinity()";
  return is_read && value <= 0x1p-150 ? "0.0f" : digits + 'f';
}

// MSL has no double, so a real number with no suffix is a float, and its long has 64 bits.
std::string respell_number(std::string number) {
  const bool is_hexadecimal = number.starts_with("0x") || number.starts_with("0X");
  const bool is_real = number.find_first_of(is_hexadecimal ? "pP" : ".eE") != std::string::npos;
  if (!is_real) {
    const size_t twice = std::min(number.find("ll"), number.find("LL"));
    return twice != std::string::npos ? number.erase(twice, 1) : number;
  }
  const size_t end = number.find_last_of("0123456789.") + 1;
  const std::string suffix = number.substr(end);
  const std::string as_float = float_literal(number.substr(0, end));
  if (suffix == "h" || suffix == "H") return text("half(", as_float, ")");
  if (suffix == "bf" || suffix == "BF") return text("bfloat(", as_float, ")");
  return suffix.empty() || suffix == "f" ? as_float : number;
}

// The names that <simd/simd.h> shares between a shader and its host.
std::string shared_type_names() {
  std::string names = "namespace simd { using namespace metal; }";
  const auto add = [&](const char* prefix, const std::string& type) {
    names += text(" typedef metal::", type, " ", prefix, type, ", simd_", type, ";");
  };
  for (const std::string_view scalar : scalar_names) {
    for (int width = 2; width <= 4; ++width) {
      add("vector_", text(scalar, width));
      if (scalar != "float" && scalar != "half") continue;
      for (int rows = 2; rows <= 4; ++rows) add("matrix_", text(scalar, width, "x", rows));
    }
  }
  return names;
}

// Of the pragmas, packing carries over, and unrolling to CUDA.
std::string respell_directive(const std::string& line, Target target) {
  if (line.starts_with("#include <simd/")) return shared_type_names();
  if (line.starts_with("#pragma pack")) return line;
  if (target != Target::cuda || line.find("unroll") == std::string::npos) return {};
  if (line.starts_with("#pragma unroll")) return line;
  if (line.find("nounroll") != std::string::npos ||
      line.find("unroll(disable") != std::string::npos)
    return "#pragma unroll 1";
  constexpr std::string_view count = "unroll_count";
  const size_t found = line.find(count);
  return "#pragma unroll " + (found != std::string::npos ? line.substr(found + count.size()) : "");
}

bool starts_at_global_namespace(const Syntax& syntax, size_t index) {
  const Token& before = syntax[index - 1];
  if (!before.is_name() && !before.is_any({">", ">>", ")"})) return true;
  return syntax[index].is_spaced && !syntax[index + 1].is_spaced;
}

}  // namespace

void relax_constexpr(const Unit& unit, Edits& edits) {
  for (const Declaration& each : unit.declarations) {
    if (!each.defines_function() ||
        !unit.syntax.has({each.whole.begin, each.name_token}, {"constexpr"}))
      continue;
    edits.replace(each.body.begin, "{ switch (0) default: {");
    edits.replace(each.body.end - 1, "} }");
  }
}

void gather_subscripts(const Syntax& syntax, Edits& edits) {
  const TokenSpan all = syntax[{0, syntax.size()}];
  if (std::ranges::none_of(all,
                           [](const Token& each) { return each.is_any({"tensor", "dextents"}); }))
    return;
  for (size_t index = 0; index < syntax.size(); ++index) {
    if (syntax.opens_attributes(index)) index = syntax.partner(index);
    const bool follows_value = syntax[index - 1] == ")" ||
                               (is_identifier(syntax[index - 1]) && syntax[index - 1] != "auto");
    if (syntax[index] != "[" || !follows_value ||
        syntax.split_at_commas(syntax.inside(index)).size() < 2)
      continue;
    edits.replace(index, "[msl_detail::coordinates(");
    edits.replace(syntax.partner(index), ")]");
  }
}

void fix_array_sizes(const Unit& unit, const Variables& variables, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  for (const Variable& variable : variables) {
    for (size_t at = variable.name + 1; syntax[at] == "[" && !syntax.opens_attributes(at);
         at = syntax.after(at)) {
      if (variable.home == Variable::Home::record ||
          std::ranges::none_of(syntax[syntax.inside(at)], &Token::is_name))
        continue;
      edits.replace(at, "[msl_detail::an_array_has_a_constant_size<long(");
      edits.replace(syntax.partner(at), ")>]");
    }
  }
}

void respell(const Syntax& syntax, Target target, Edits& edits) {
  for (size_t index = 0; index < syntax.size(); ++index) {
    const Token& token = syntax[index];
    if (token.kind == TokenKind::number) {
      std::string number = respell_number(token.text);
      if (number != token.text) edits.replace(index, std::move(number));
    } else if (token.kind == TokenKind::directive) {
      edits.replace(index, respell_directive(token.text, target));
    } else if (syntax.opens_attributes(index)) {
      edits.replace({index, syntax.after(index)}, "");
      index = syntax.partner(index);
    } else if (token.is_any({"kernel", "__extension__"})) {
      edits.replace(index, "");
    } else if (token == "::" && starts_at_global_namespace(syntax, index)) {
      edits.replace(index, text("::", unit_namespace, "::"));
    }
  }
}

}  // namespace tinsmith::msl
