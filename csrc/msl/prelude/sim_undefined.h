// Gives a variable that starts with no value the bytes that the simulator chooses for this run.
#pragma once

#include "sim_threads.h"

namespace msl_detail {

// The translator gives the source's own classes an `msl_undefine`. What a constructor does can't be
// told, so a class that has one is left alone.
template <typename T, typename = void>
constexpr bool has_undefined_members = false;
template <typename T>
constexpr bool has_undefined_members<T, decltype(metal::declval<T&>().msl_undefine(0))> =
    __is_aggregate(T) || __is_trivially_constructible(T);

// The library's own classes tell their one member.
template <typename T, typename = void>
constexpr bool has_contents = false;
template <typename T>
constexpr bool has_contents<T, decltype(void(metal::declval<T&>().msl_contents()))> = true;

template <typename T>
struct Undefined {
  static constexpr bool is_plain = is_number<T> || metal::is_pointer_v<T> || Shape<T>::is_vector;
  static constexpr bool is_possible = metal::is_same_v<T, metal::remove_const_t<T>> &&
                                      (is_plain || has_undefined_members<T> || has_contents<T>);

  static void fill(T& value, uchar byte) {
    if constexpr (is_possible && is_plain) {
      fill_bytes(&value, byte, Shape<T>::width * sizeof(Component<T>));
    } else if constexpr (is_possible && has_contents<T>) {
      auto& contents = value.msl_contents();
      Undefined<metal::remove_reference_t<decltype(contents)>>::fill(contents, byte);
    } else if constexpr (is_possible) {
      value.msl_undefine(byte);
    }
  }
};

template <typename T, size_t N>
struct Undefined<T[N]> {
  static constexpr bool is_possible = Undefined<T>::is_possible;

  static void fill(T (&array)[N], uchar byte) {
    for (T& element : array) Undefined<T>::fill(element, byte);
  }
};

template <typename T>
inline void undefine(T* value, uchar byte) {
  Undefined<T>::fill(*value, byte);
}

template <typename T>
inline decltype(nullptr) declare_unwritten(T* variable, const char* name, Site site) {
  if constexpr (Undefined<T>::is_possible) undefine(variable, undefined_byte(site, name, 0));
  return nullptr;
}

}  // namespace msl_detail
