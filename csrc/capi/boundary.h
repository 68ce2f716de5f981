// What every C function does at the boundary: it turns exceptions into statuses, and checks what
// only C can get wrong, such as a null pointer. All other checks are those of ops/.
#pragma once

#include <span>
#include <vector>

#include "core/errors.h"
#include "core/tensor/dims.h"
#include "core/tensor/dtype.h"
#include "tinsmith.h"

namespace tinsmith::capi {

// Keeps the message of the exception in flight for this thread.
ts_status report_exception() noexcept;
// The opposite, for a status that a callback returned.
[[noreturn]] void fail_with(ts_status status, const std::string& message);

template <typename Body>
ts_status guarded(const Body& body) noexcept {
  try {
    body();
    return TS_OK;
  } catch (...) {
    return report_exception();
  }
}

[[noreturn]] void fail_null(const char* argument);

template <typename T>
T& required(T* pointer, const char* argument) {
  if (pointer == nullptr) fail_null(argument);
  return *pointer;
}

// Sets an output, which is checked before any work is done.
template <typename T, typename Maker>
ts_status produce(T* output, const Maker& make) noexcept {
  return guarded([&] {
    T& target = required(output, "the pointer for the result");
    target = make();
  });
}

template <typename T>
std::span<T> span_of(T* first, size_t count, const char* argument) {
  return count == 0 ? std::span<T>() : std::span(&required(first, argument), count);
}

Dims dims_of(const int64_t* values, size_t rank, const char* argument);
DType dtype_of(ts_dtype dtype);
int64_t length_of(size_t bytes);

// Takes the size that we know, or a later version's. No struct has grown since ABI version 1; one
// that does must be taken at its older sizes too.
void check_struct(const void* given, size_t known, bool is_input, const char* argument);

template <typename Struct>
Struct read_struct(const Struct* given, const char* argument) {
  check_struct(given, sizeof(Struct), true, argument);
  return *given;
}

// Each item's own size leads to the next, since the caller's may differ from ours.
template <typename Struct>
std::vector<Struct> read_structs(const Struct* given, size_t count, const char* argument) {
  std::vector<Struct> known;
  while (known.size() < count) {
    known.push_back(read_struct(given, argument));
    if (known.back().struct_size != known.front().struct_size ||
        known.back().struct_size % alignof(Struct) != 0)
      fail(ErrorKind::value, "each struct_size in ", argument, " must be the struct's sizeof");
    given =
        reinterpret_cast<const Struct*>(reinterpret_cast<const char*>(given) + given->struct_size);
  }
  return known;
}

template <typename Struct>
Struct read_options(const Struct* given) {
  return given != nullptr ? read_struct(given, "options") : Struct{};
}

template <typename Struct>
void write_struct(Struct* given, Struct known, const char* argument) {
  check_struct(given, sizeof(Struct), false, argument);
  known.struct_size = given->struct_size;
  *given = known;
}

}  // namespace tinsmith::capi
