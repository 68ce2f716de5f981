// The calls that -fsanitize makes in a checked shader. This is compiled by itself and linked into
// each, in place of the sanitizers' runtime. They stay private to it, as the host may have its own.
#pragma once

#include "sim_abi.h"

using sim_abi::Access;
using Size = unsigned long;

// Null while the shader's own constants are being made.
extern "C" {
__attribute__((visibility("default"))) const sim_abi::Sanitizer* tinsmith_sanitizer;
}

static inline void check(const void* address, Size bytes, Access kind) {
  const sim_abi::Sanitizer* host = tinsmith_sanitizer;
  if (host != nullptr && Size(address) - Size(host->stacks) >= host->stack_bytes)
    host->access(address, bytes, kind);
}

// What the compilers say of the place and the types.
struct Location {
  const char* file;
  unsigned line;
  unsigned column;
};

struct Type {
  unsigned short kind;
  unsigned short width;  // an integer has 2^(width / 2) bits, and is signed if this is odd
  char name[1];          // in quotes
};

struct PointerCheck {
  Location location;
  const Type* type;
  unsigned char log_alignment;
};

struct IndexCheck {
  Location location;
  const Type* array;
  const Type* index;
};

static void report(sim_abi::Site site, const char* what) {
  if (tinsmith_sanitizer != nullptr) tinsmith_sanitizer->fault(site, what);
}

// Generated shaders end a struct with an array of one element, to stand for any length.
static bool has_one_element(const char* array_type) {
  while (*array_type != '[' && *array_type != '\0') ++array_type;
  return array_type[0] == '[' && array_type[1] == '1' && array_type[2] == ']';
}

// Volatile, or the compiler would make a call to memcpy of it.
static void* copy(void* target, const void* source, Size bytes) {
  check(source, bytes, Access::read);
  check(target, bytes, Access::write);
  auto* to = static_cast<volatile char*>(target);
  const auto* from = static_cast<const volatile char*>(source);
  if (Size(target) - Size(source) < bytes) {
    while (bytes-- > 0) to[bytes] = from[bytes];
    return target;
  }
  typedef Size __attribute__((aligned(1), may_alias)) Word;
  Size at = 0;
  for (; at + sizeof(Word) <= bytes; at += sizeof(Word))
    *reinterpret_cast<volatile Word*>(to + at) = *reinterpret_cast<const volatile Word*>(from + at);
  for (; at < bytes; ++at) to[at] = from[at];
  return target;
}

static void* fill(void* target, int value, Size bytes) {
  check(target, bytes, Access::write);
  for (Size at = 0; at < bytes; ++at) static_cast<volatile char*>(target)[at] = char(value);
  return target;
}

#define SIZED_HOOKS(prefix, bytes)                                                 \
  void prefix##read##bytes(void* address) { check(address, bytes, Access::read); } \
  void prefix##write##bytes(void* address) { check(address, bytes, Access::write); }

#define HOOKS_OF_EACH_SIZE(prefix) \
  SIZED_HOOKS(prefix, 1)           \
  SIZED_HOOKS(prefix, 2)           \
  SIZED_HOOKS(prefix, 4)           \
  SIZED_HOOKS(prefix, 8)           \
  SIZED_HOOKS(prefix, 16)

extern "C" {

HOOKS_OF_EACH_SIZE(__tsan_)
HOOKS_OF_EACH_SIZE(__tsan_unaligned_)

void __tsan_init() {}
void __tsan_read_range(void* address, Size bytes) { check(address, bytes, Access::read); }
void __tsan_write_range(void* address, Size bytes) { check(address, bytes, Access::write); }

void* __tsan_memcpy(void* to, const void* from, Size bytes) { return copy(to, from, bytes); }
void* __tsan_memmove(void* to, const void* from, Size bytes) { return copy(to, from, bytes); }
void* __tsan_memset(void* to, int value, Size bytes) { return fill(to, value, bytes); }

// GCC, and Clang before 16, count on the runtime to replace these.
void* memcpy(void* to, const void* from, Size bytes) { return copy(to, from, bytes); }
void* memmove(void* to, const void* from, Size bytes) { return copy(to, from, bytes); }
void* memset(void* to, int value, Size bytes) { return fill(to, value, bytes); }

void tinsmith_misaligned(const void* address, Size alignment) {
  if (tinsmith_sanitizer != nullptr) tinsmith_sanitizer->misaligned(address, alignment);
  __builtin_trap();
}

void __ubsan_handle_type_mismatch_v1_abort(const PointerCheck* pointer, const void* address) {
  const Size alignment = Size(1) << pointer->log_alignment;
  if (Size(address) % alignment != 0) tinsmith_misaligned(address, alignment);
  report({}, "an access past a thread's own variable or a constant table");
  __builtin_trap();
}

void __ubsan_handle_out_of_bounds(const IndexCheck* bounds, Size index) {
  if (tinsmith_sanitizer == nullptr || has_one_element(bounds->array->name)) return;
  const bool is_signed = bounds->index->width % 2 != 0;
  const unsigned unused_bits = 64 - (1 << bounds->index->width / 2);
  tinsmith_sanitizer->bad_index(is_signed ? long(index << unused_bits) >> unused_bits : long(index),
                                bounds->array->name);
}

void __ubsan_handle_divrem_overflow_abort(void*, Size, Size) {
  report({}, "an integer division by zero");
  __builtin_trap();
}

void __ubsan_handle_float_cast_overflow_abort(void*, Size) {
  report({}, "a real number out of an integer's range, where only an explicit cast would saturate");
  __builtin_trap();
}

void __ubsan_handle_missing_return(const Location* function) {
  report({function->file, int(function->line)}, "a function that ends without returning a value");
  __builtin_trap();
}
}
