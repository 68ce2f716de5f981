// os_log. A call only notes its format and values, which the host puts together.
#pragma once

#include "abi.h"
#include "lanes.h"

namespace msl_detail {

template <typename T>
inline void add_to_record(msl_abi::LogRecord& record, T value) {
  if constexpr (Shape<T>::is_vector) {
    for (int i = 0; i < Shape<T>::width; ++i) msl_detail::add_to_record(record, value.msl_at(i));
  } else if constexpr (is_real<T>) {
    record.reals |= 1u << record.count;
    record.values[record.count++] = as_type<uint>(float(value));
  } else {
    static_assert(is_number<T> || metal::is_pointer_v<T>, "os_log takes numbers and pointers");
    record.values[record.count++] = long(value);
  }
}

template <typename... Values>
inline void log_values(const char* format, Values... values) {
  using Record = msl_abi::LogRecord;
  static_assert((0 + ... + Shape<Values>::width) <= Record::max_values,
                "os_log takes at most 32 numbers");
  Record record = {};
  for (uint i = 0; i + 1 < Record::max_format && format[i] != 0; ++i) record.format[i] = format[i];
  (msl_detail::add_to_record(record, values), ...);
  write_log(record);
}

}  // namespace msl_detail

namespace metal {

struct os_log {
  constexpr os_log(const char*, const char*) {}

#define MSL_LOG_LEVEL(name)                               \
  template <typename... Values>                           \
  void name(const char* format, Values... values) const { \
    msl_detail::log_values(format, values...);            \
  }
  MSL_LOG_LEVEL(log)
  MSL_LOG_LEVEL(log_debug)
  MSL_LOG_LEVEL(log_info)
  MSL_LOG_LEVEL(log_error)
  MSL_LOG_LEVEL(log_fault)
};

constexpr os_log os_log_default = {"", ""};

}  // namespace metal
