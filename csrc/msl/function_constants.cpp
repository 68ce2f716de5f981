#include "msl/function_constants.h"

#include <cmath>

#include "msl/known_values.h"

namespace tinsmith::msl {
namespace {

constexpr int64_t constant_indices = 65536;

struct ConstantType {
  std::optional<DType> element;  // unknown behind a typedef
  size_t width = 1;
};

ConstantType parse_type(std::string_view type) {
  static const std::map<std::string_view, DType> elements = {
      {"bool", DType::boolean},    {"char", DType::int8},           {"uchar", DType::uint8},
      {"short", DType::int16},     {"ushort", DType::uint16},       {"int", DType::int32},
      {"uint", DType::uint32},     {"long", DType::int64},          {"ulong", DType::uint64},
      {"half", DType::float16},    {"float", DType::float32},       {"bfloat", DType::bfloat16},
      {"unsigned", DType::uint32}, {"unsigned int", DType::uint32}, {"size_t", DType::uint64}};
  for (size_t dtype = 0; dtype < dtype_table.size(); ++dtype) {
    if (type == dtype_table[dtype].shader_type) return {static_cast<DType>(dtype)};
  }
  const bool is_vector = !type.empty() && type.back() >= '2' && type.back() <= '4';
  const auto found = elements.find(type.substr(0, type.size() - (is_vector ? 1 : 0)));
  if (found == elements.end()) return {};
  return {found->second, is_vector ? static_cast<size_t>(type.back() - '0') : 1};
}

// In hexadecimal, which is exact and knows no locale.
std::string real_literal(double value) {
  const auto narrowed = static_cast<float>(value);
  if (std::isnan(narrowed)) return "NAN";
  const char* sign = std::signbit(narrowed) ? "-" : "";
  if (std::isinf(narrowed)) return text(sign, "INFINITY");
  constexpr int digits = 24;
  int exponent = 0;
  auto mantissa =
      static_cast<uint32_t>(std::ldexp(std::frexp(std::abs(narrowed), &exponent), digits));
  std::string hexadecimal;
  for (int bit = 0; bit < digits; bit += 4, mantissa >>= 4)
    hexadecimal.insert(hexadecimal.begin(), "0123456789abcdef"[mantissa & 15]);
  return text(sign, "0x", hexadecimal, "p", exponent - digits, "f");
}

std::string literal(const FunctionConstant& constant, std::optional<DType> dtype,
                    const Scalar& value) {
  const auto refuse = [&](ErrorKind kind) {
    fail(kind, "the function constant '", constant.name, "' is of type ", constant.type,
         ", which can't hold ", value);
  };
  if (value.kind == Kind::floating && dtype && !is_float(*dtype)) refuse(ErrorKind::type);
  if (dtype ? is_float(*dtype) : value.kind == Kind::floating) return real_literal(value.real);
  const bool fits = dtype == DType::boolean ? value.integer == 0 || value.integer == 1
                                            : value.fits(dtype.value_or(value.own_dtype()));
  if (!fits) refuse(ErrorKind::overflow);
  if (value.integer < 0) return text("-1 - ", static_cast<int64_t>(-1 - value.integer));
  return text(static_cast<uint64_t>(value.integer), value.integer > INT64_MAX ? "ul" : "");
}

std::string initializer(const FunctionConstant& constant, const std::vector<Scalar>& values) {
  const ConstantType type = parse_type(constant.type);
  if (values.empty() || (values.size() != 1 && type.element && values.size() != type.width)) {
    fail(ErrorKind::value, "the function constant '", constant.name, "' is of type ", constant.type,
         ", but got ", values.size(), " values");
  }
  const std::string list =
      joined(values, [&](const Scalar& value) { return literal(constant, type.element, value); });
  return values.size() == 1 ? text(" = static_cast<", constant.type, ">(", list, ")")
                            : text(" = ", constant.type, "(", list, ")");
}

std::map<std::string, std::vector<Scalar>> by_name(const std::vector<FunctionConstant>& constants,
                                                   const ConstantValues& values) {
  std::map<std::string, std::vector<Scalar>> named;
  for (const auto& [key, value] : values) {
    const auto* name = std::get_if<std::string>(&key);
    const auto found =
        name != nullptr
            ? std::ranges::find(constants, *name, &FunctionConstant::name)
            : std::ranges::find(constants, std::get<int64_t>(key), &FunctionConstant::index);
    if (found == constants.end()) {
      fail(ErrorKind::value, "the source has no function constant ",
           name != nullptr ? text("'", *name, "'") : text("of index ", std::get<int64_t>(key)));
    }
    if (!named.emplace(found->name, value).second)
      fail(ErrorKind::value, "the function constant '", found->name, "' is given twice");
  }
  return named;
}

}  // namespace

std::vector<FunctionConstant> find_function_constants(const Unit& unit) {
  const Syntax& syntax = unit.syntax;
  KnownValues known(unit);
  std::vector<FunctionConstant> constants;
  for (const Declaration& declaration : unit.declarations) {
    if (declaration.owner || declaration.parameters || declaration.name.empty()) continue;
    const std::optional<Attribute> attribute =
        syntax.attribute(declaration.head(), "function_constant");
    if (!attribute) continue;
    Tokens type;
    for (const Token& token : syntax[{declaration.whole.begin, declaration.name_token}]) {
      if (!token.is_any({"constant", "const", "constexpr", "static"})) type.push_back(token);
    }
    constants.push_back({declaration.name, known.index_in(*attribute, constant_indices),
                         spell(type), attribute->list});
  }
  return constants;
}

std::vector<FunctionConstant> set_function_constants(const Unit& unit, const ConstantValues& values,
                                                     Edits& edits) {
  const Syntax& syntax = unit.syntax;
  std::vector<FunctionConstant> constants = find_function_constants(unit);
  const auto given = by_name(constants, values);
  for (const FunctionConstant& constant : constants) {
    const auto found = given.find(constant.name);
    edits.replace(
        constant.attribute,
        initializer(constant, found != given.end() ? found->second : std::vector<Scalar>(1)));
  }
  Names optional;
  for (size_t index = 0; index < syntax.size(); ++index) {
    if (syntax[index] != "is_function_constant_defined" || syntax[index + 1] != "(") continue;
    const std::string& name = syntax[syntax.partner(index + 1) - 1].text;
    optional.insert(name);
    edits.replace({index, syntax.after(index + 1)}, given.contains(name) ? "true" : "false");
  }
  std::erase_if(constants, [&](const FunctionConstant& constant) {
    return given.contains(constant.name) || optional.contains(constant.name);
  });
  return constants;
}

}  // namespace tinsmith::msl
