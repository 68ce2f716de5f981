#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace tinsmith {

enum class DType : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64
};

// In the order in which kinds adapt: a boolean to an integer, and either to a float.
enum class Kind : uint8_t { boolean, integer, floating };

struct DTypeTraits {
  const char* name;
  const char* shader_type;
  int64_t size;
  Kind kind;
  bool is_signed;
};

inline constexpr std::array<DTypeTraits, 13> dtype_table = {{
    {"bool", "Flag", 1, Kind::boolean, false},
    {"int8", "int8_t", 1, Kind::integer, true},
    {"int16", "int16_t", 2, Kind::integer, true},
    {"int32", "int32_t", 4, Kind::integer, true},
    {"int64", "int64_t", 8, Kind::integer, true},
    {"uint8", "uint8_t", 1, Kind::integer, false},
    {"uint16", "uint16_t", 2, Kind::integer, false},
    {"uint32", "uint32_t", 4, Kind::integer, false},
    {"uint64", "uint64_t", 8, Kind::integer, false},
    {"float16", "half", 2, Kind::floating, true},
    {"bfloat16", "bfloat", 2, Kind::floating, true},
    {"float32", "float", 4, Kind::floating, true},
    {"float64", "Float64", 8, Kind::floating, true},
}};

constexpr const DTypeTraits& traits(DType dtype) { return dtype_table[static_cast<size_t>(dtype)]; }
constexpr int64_t size_of(DType dtype) { return traits(dtype).size; }
constexpr Kind kind_of(DType dtype) { return traits(dtype).kind; }
constexpr bool is_float(DType dtype) { return kind_of(dtype) == Kind::floating; }
constexpr bool is_16_bit_float(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }

// The dtype in which arithmetic on a dtype is done.
constexpr DType compute_dtype(DType dtype) {
  return is_16_bit_float(dtype) ? DType::float32 : dtype;
}

// The unsigned integer of the same width, under which data is only moved.
constexpr DType bits_dtype(DType dtype) {
  const int64_t size = size_of(dtype);
  if (size <= 2) return size == 1 ? DType::uint8 : DType::uint16;
  return size == 4 ? DType::uint32 : DType::uint64;
}

// What a Python value of this kind becomes when nothing else decides.
constexpr DType default_dtype(Kind kind) {
  if (kind == Kind::boolean) return DType::boolean;
  return kind == Kind::integer ? DType::int64 : DType::float32;
}

inline void append(std::string& message, DType dtype) { message += traits(dtype).name; }

}  // namespace tinsmith
