#include "core/tensor/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>

#include "core/errors.h"

namespace tinsmith {
namespace {

using Integer = Scalar::Integer;

Integer highest(DType dtype) {
  return (Integer{1} << (8 * size_of(dtype) - (traits(dtype).is_signed ? 1 : 0))) - 1;
}

Integer lowest(DType dtype) { return traits(dtype).is_signed ? -highest(dtype) - 1 : 0; }

struct SmallFloat {
  int fraction_bits;
  int bias;

  [[nodiscard]] uint64_t infinity() const { return (2 * uint64_t(bias) + 1) << fraction_bits; }
};

SmallFloat format_of(DType dtype) {
  return dtype == DType::float16 ? SmallFloat{10, 15} : SmallFloat{7, 127};
}

uint64_t round_to(SmallFloat format, double value) {
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return format.infinity() | uint64_t{1} << (format.fraction_bits - 1);
  if (std::isinf(value)) return sign | format.infinity();
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const double steps = std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  // The leading bit of `steps` carries into the exponent field.
  const uint64_t magnitude =
      (static_cast<uint64_t>(exponent + format.bias - 1) << format.fraction_bits) +
      static_cast<uint64_t>(steps);
  return sign | std::min(magnitude, format.infinity());
}

double value_of(SmallFloat format, uint64_t bits) {
  const uint64_t magnitude = bits & 0x7fff;
  const int biased = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const uint64_t steps = magnitude - (static_cast<uint64_t>(biased - 1) << format.fraction_bits);
  double value =
      std::ldexp(static_cast<double>(steps), biased - format.bias - format.fraction_bits);
  if (magnitude >= format.infinity()) value = magnitude == format.infinity() ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -value : value;
}

// Rounding to odd first lets a second rounding give the nearest value.
double odd_real(const Scalar& scalar) {
  const bool stays = scalar.excess == 0 || std::bit_cast<uint64_t>(scalar.real) % 2 == 1;
  return stays ? scalar.real : std::nextafter(scalar.real, scalar.excess * HUGE_VAL);
}

}  // namespace

Scalar Scalar::of_integer(Integer value) {
  if (value == static_cast<int32_t>(value))
    return {Kind::integer, value, static_cast<double>(static_cast<int32_t>(value))};
  const auto nearest = static_cast<double>(value);
  const Integer rest = value - static_cast<Integer>(nearest);
  return {Kind::integer, value, nearest, static_cast<int>(std::clamp<Integer>(rest, -1, 1))};
}

Scalar Scalar::from_bits(DType dtype, uint64_t bits) {
  if (dtype == DType::boolean) return of_bool(bits != 0);
  if (dtype == DType::float64) return of_real(std::bit_cast<double>(bits));
  if (dtype == DType::float32) return of_real(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  if (is_float(dtype)) return of_real(value_of(format_of(dtype), bits));
  return of_integer(bits > highest(dtype) ? bits + 2 * lowest(dtype) : bits);
}

bool Scalar::fits(DType dtype) const {
  if (kind != Kind::integer || kind_of(dtype) != Kind::integer) return true;
  return integer >= lowest(dtype) && integer <= highest(dtype);
}

uint64_t Scalar::bits(DType dtype) const {
  if (dtype == DType::boolean) return real != 0 ? 1 : 0;
  if (dtype == DType::float64) return std::bit_cast<uint64_t>(real);
  if (dtype == DType::float32) return std::bit_cast<uint32_t>(static_cast<float>(odd_real(*this)));
  if (is_float(dtype)) return round_to(format_of(dtype), odd_real(*this));
  Integer value = integer;
  if (kind == Kind::floating) {
    value = std::isnan(real) ? 0 : static_cast<Integer>(std::clamp(real, -0x1p65, 0x1p65));
    value = std::clamp(value, lowest(dtype), highest(dtype));
  }
  return static_cast<uint64_t>(value) & ~uint64_t{0} >> (64 - 8 * size_of(dtype));
}

void append(std::string& message, const Scalar& scalar) {
  if (scalar.kind != Kind::floating && scalar.fits(DType::int64)) {
    append(message, static_cast<int64_t>(scalar.integer));
  } else if (scalar.kind != Kind::floating && scalar.fits(DType::uint64)) {
    append(message, static_cast<uint64_t>(scalar.integer));
  } else {
    std::array<char, 32> digits{};
    static_cast<void>(std::snprintf(digits.data(), digits.size(), "%g", scalar.real));
    message += digits.data();
  }
}

}  // namespace tinsmith
