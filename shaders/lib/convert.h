// convert<To>(value): from any compute type to any storage type.
#pragma once

#include "lib/odd_integers.h"
#include "lib/types.h"

enum class Rounding { nearest_even, to_odd };

// Rounding to odd first lets a second rounding, to 16 bits, give the nearest value.
inline float narrow_float64(Float64 value, Rounding rounding) {
  const uint sign = uint(value.bits >> 63) << 31;
  const int biased = int(value.bits >> 52) & 0x7ff;
  const uint64_t fraction = value.bits & ((uint64_t(1) << 52) - 1);
  const int exponent = biased - 1023 + 127;
  if (biased == 0x7ff && fraction != 0) return as_type<float>(sign | 0x7fc00000u);
  if (exponent >= 255) return as_type<float>(sign | 0x7f800000u);

  const uint64_t significand = fraction | (uint64_t(biased != 0) << 52);
  const int shift = min(29 + max(1 - exponent, 0), 63);
  const uint64_t rest = significand & ((uint64_t(1) << shift) - 1);
  const uint64_t midpoint = uint64_t(1) << (shift - 1);
  // The significand's leading bit carries into the exponent field.
  uint bits = (uint(max(exponent, 1) - 1) << 23) + uint(significand >> shift);
  if (rounding == Rounding::to_odd) {
    bits |= uint(rest != 0);
  } else {
    bits += uint(rest > midpoint || (rest == midpoint && (bits & 1) != 0));
  }
  return as_type<float>(sign | bits);
}

// The float64 nearest to magnitude * 2^exponent, with the given sign.
inline Float64 make_float64(bool negative, uint64_t magnitude, int exponent) {
  const uint64_t sign = uint64_t(negative) << 63;
  if (magnitude == 0) return {sign};
  const uint high = uint(magnitude >> 32);
  const int zeros = int(high != 0 ? clz(high) : 32 + clz(uint(magnitude)));
  const uint64_t aligned = magnitude << zeros;
  const uint64_t bits = (uint64_t(exponent + 63 - zeros + 1022) << 52) + (aligned >> 11);
  const uint rest = uint(aligned) & 0x7ff;
  return {sign | (bits + uint64_t(rest > 0x400 || (rest == 0x400 && (bits & 1) != 0)))};
}

template <typename To, typename Family = Compute<To>>
struct Convert {
  template <typename From>
  static To from(From value) {
    return To(value);
  }

  static To from(float value) {
    const float past_max = 2.0f * float(numeric_limits<To>::max() / 2 + 1);
    if (isnan(value)) return To(0);
    if (value >= past_max) return numeric_limits<To>::max();
    if (value <= float(numeric_limits<To>::min())) return numeric_limits<To>::min();
    return To(value);
  }

  static To from(Float64 value) {
    const int exponent = (int(value.bits >> 52) & 0x7ff) - 1023;
    const uint64_t fraction = value.bits & ((uint64_t(1) << 52) - 1);
    if (exponent < 0 || (exponent == 1024 && fraction != 0)) return To(0);
    const uint64_t aligned = (fraction << 11) | (uint64_t(1) << 63);
    const uint64_t magnitude = exponent > 63 ? ~uint64_t(0) : aligned >> (63 - exponent);
    if ((value.bits >> 63) == 0) return To(lesser(magnitude, uint64_t(numeric_limits<To>::max())));
    return To(uint64_t(0) - lesser(magnitude, uint64_t(0) - uint64_t(numeric_limits<To>::min())));
  }
};

template <typename To>
struct Convert<To, float> {
  template <typename From>
  static To from(From value) {
    return To(sizeof(To) == 2 && sizeof(From) >= 4 ? rounded_to_odd(value) : float(value));
  }

  static To from(bool value) { return To(float(value)); }
  static To from(float value) { return To(value); }

  static To from(Float64 value) {
    return To(narrow_float64(value, sizeof(To) == 4 ? Rounding::nearest_even : Rounding::to_odd));
  }
};

template <typename To>
struct Convert<To, bool> {
  template <typename From>
  static Flag from(From value) {
    return {uint8_t(value != From(0))};
  }

  // By its bits, since a comparison may take a denormal for zero.
  static Flag from(float value) { return {uint8_t((as_type<uint>(value) << 1) != 0)}; }
  static Flag from(Float64 value) { return {uint8_t((value.bits << 1) != 0)}; }
};

template <typename To>
struct Convert<To, Float64> {
  template <typename From>
  static Float64 from(From value) {
    const bool negative = is_signed<From>::value && int64_t(value) < 0;
    return make_float64(negative, negative ? uint64_t(0) - uint64_t(value) : uint64_t(value), 0);
  }

  static Float64 from(float value) {
    const uint bits = as_type<uint>(value);
    const int biased = int(bits >> 23) & 0xff;
    const uint64_t fraction = bits & 0x7fffff;
    if (biased == 0xff) {
      return {(uint64_t(bits >> 31) << 63) | (uint64_t(0x7ff) << 52) | (fraction << 29)};
    }
    return make_float64((bits >> 31) != 0, fraction | (uint64_t(biased != 0) << 23),
                        max(biased, 1) - 150);
  }
};

template <typename To, typename From>
inline To convert(From value) {
  return Convert<To>::from(value);
}
