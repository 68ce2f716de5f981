// What the translator's own code uses on both targets, above all to call a kernel.
#pragma once

#include "abi.h"

namespace msl_detail {

template <typename Function, int INDEX>
struct ParameterOf;
template <typename First, typename... Rest>
struct ParameterOf<void (*)(First, Rest...), 0> {
  using type = First;
};
template <typename First, typename... Rest, int INDEX>
struct ParameterOf<void (*)(First, Rest...), INDEX> : ParameterOf<void (*)(Rest...), INDEX - 1> {};
template <typename Function, int INDEX>
using Parameter = typename ParameterOf<Function, INDEX>::type;

template <typename T>
struct Position {
  static T from(uint3 position) { return T(position.x); }
};
template <typename T>
struct Position<metal::vec<T, 2>> {
  static metal::vec<T, 2> from(uint3 position) { return {T(position.x), T(position.y)}; }
};
template <typename T>
struct Position<metal::vec<T, 3>> {
  static metal::vec<T, 3> from(uint3 position) {
    return {T(position.x), T(position.y), T(position.z)};
  }
};

// Overloads on a pointer, which see through const and volatile.
constexpr msl_abi::Element element_of(const volatile void*) { return msl_abi::unknown; }
#define MSL_ELEMENT(T, name) \
  constexpr msl_abi::Element element_of(const volatile T*) { return msl_abi::name; }
MSL_ELEMENT(bool, boolean)
MSL_ELEMENT(char, int8)
MSL_ELEMENT(int8_t, int8)
MSL_ELEMENT(short, int16)
MSL_ELEMENT(int, int32)
MSL_ELEMENT(long, int64)
MSL_ELEMENT(uchar, uint8)
MSL_ELEMENT(ushort, uint16)
MSL_ELEMENT(uint, uint32)
MSL_ELEMENT(ulong, uint64)
MSL_ELEMENT(half, float16)
MSL_ELEMENT(bfloat, bfloat16)
MSL_ELEMENT(float, float32)

template <typename T, typename = void>
struct ElementOf {
  static constexpr msl_abi::Element value = msl_detail::element_of(static_cast<T*>(nullptr));
};
template <typename T>
struct ElementOf<T, decltype(void(sizeof(typename T::msl_element)))>
    : ElementOf<typename T::msl_element> {};
template <typename T, size_t N>
struct ElementOf<T[N]> : ElementOf<T> {};

// A texture, or else a pointer or reference.
template <typename T>
struct Bound {
  static constexpr msl_abi::SlotType type = {ElementOf<T>::value, 1, 1, T::msl_is_writable, 1};
  static T from(const void* texture) { return T(*static_cast<const msl_abi::Texture*>(texture)); }
};
template <typename T>
struct Bound<T*> {
  using Referent = metal::conditional_t<metal::is_same<const T, const void>::value, char, T>;
  static constexpr msl_abi::SlotType type = {ElementOf<T>::value, sizeof(Referent),
                                             alignof(Referent), !metal::is_same<T, const T>::value,
                                             Shape<metal::remove_cv_t<T>>::width};
  static T* from(const void* address) { return static_cast<T*>(const_cast<void*>(address)); }
};
template <typename T>
struct Bound<T&> : Bound<T*> {
  static T& from(const void* address) { return *Bound<T*>::from(address); }
};

// These two have their own names, so that a kernel without them does not pay for their types.
template <typename T>
struct BoundSampler {
  static constexpr msl_abi::SlotType type = {msl_abi::unknown, sizeof(T), 1, 0, 1};
  static T from(const void* state) { return T(*static_cast<const msl_abi::Sampler*>(state)); }
};

template <typename T>
struct BoundTensor {
  using Element = typename T::element_type;
  using Extents = typename T::extents_type;
  static_assert(Extents::rank() <= 4 && Extents::rank() == Extents::rank_dynamic(),
                "a tensor parameter has dextents, of at most four axes");
  static constexpr msl_abi::SlotType type = {ElementOf<Element>::value, sizeof(Element),
                                             alignof(Element), Bound<Element*>::type.is_writable,
                                             Extents::rank()};
  static T from(const void* address) {
    const auto [data, layout] = *static_cast<const msl_abi::Texture*>(address);
    const unsigned sizes[] = {layout.width, layout.height, layout.layers, layout.channels};
    Extents shape;
    for (size_t axis = 0; axis < shape.rank(); ++axis) shape.msl_sizes[axis] = sizes[axis];
    return {static_cast<Element*>(data), shape};
  }
};

// The translator puts the size of each local array here, where only a constant will do.
template <long SIZE>
constexpr long an_array_has_a_constant_size = SIZE;

// Where a thread is. Each function is named after the attribute that asks for it.
struct Place {
  uint3 member, members, full_members, group, groups, threads;

  uint3 thread_position_in_threadgroup() const { return member; }
  uint3 threads_per_threadgroup() const { return members; }
  uint3 dispatch_threads_per_threadgroup() const { return full_members; }
  uint3 threadgroup_position_in_grid() const { return group; }
  uint3 threadgroups_per_grid() const { return groups; }
  uint3 threads_per_grid() const { return threads; }
  uint3 grid_origin() const { return 0; }
  uint3 grid_size() const { return threads; }
  uint3 thread_position_in_grid() const {
    return {group.x * full_members.x + member.x, group.y * full_members.y + member.y,
            group.z * full_members.z + member.z};
  }
  uint3 thread_index_in_threadgroup() const { return index(); }
  uint3 thread_index_in_simdgroup() const { return index() % 32; }
  uint3 thread_index_in_quadgroup() const { return index() % 4; }
  uint3 simdgroup_index_in_threadgroup() const { return index() / 32; }
  uint3 quadgroup_index_in_threadgroup() const { return index() / 4; }
  uint3 threads_per_simdgroup() const { return 32; }
  uint3 thread_execution_width() const { return 32; }
  uint3 simdgroups_per_threadgroup() const { return count(members, 32); }
  uint3 quadgroups_per_threadgroup() const { return count(members, 4); }
  uint3 dispatch_simdgroups_per_threadgroup() const { return count(full_members, 32); }
  uint3 dispatch_quadgroups_per_threadgroup() const { return count(full_members, 4); }

  uint index() const { return (member.z * members.y + member.y) * members.x + member.x; }
  static uint count(uint3 size, uint each) { return (size.x * size.y * size.z + each - 1) / each; }
};

inline uint3 triple(const unsigned (&values)[3]) { return {values[0], values[1], values[2]}; }

// Atomically, since every thread of the threadgroup does it.
template <typename T>
inline void clear_together(T& variable, Site site = call_site()) {
  using Word = metal::conditional_t<sizeof(T) % 4 == 0, uint, bool>;
  for (size_t i = 0; i < sizeof(T) / sizeof(Word); ++i)
    msl_detail::store_atomically((Word*)&variable + i, Word());
  wait_for_threadgroup(uint(metal::mem_flags::mem_threadgroup), site);
}

template <typename T, size_t N>
constexpr void fill_range(T (&elements)[N], long first, long last, Given<T> value) {
  for (long i = first; i <= last; ++i) elements[i] = value;
}

// Becomes whichever struct is wanted, with the members that `assign` sets.
template <typename Assign>
struct Assigned {
  Assign assign;
  constexpr Assigned(Assign given) : assign(given) {}

  template <typename T>
  constexpr operator T() const {
    T record = {};
    assign(record);
    return record;
  }
};

template <typename T>
using Widened = metal::enable_if_t<is_one_of<T, half, bfloat>, float>;

// A conditional's operands are ranked as in MSL: integers, then 16-bit floats, then float.
template <typename T>
struct Ranked {
  using type = T;
  static constexpr msl_abi::Element element = element_of(static_cast<T*>(nullptr));
  static constexpr bool is_short = element == msl_abi::float16 || element == msl_abi::bfloat16;
  static constexpr int rank = element == msl_abi::float32 ? 2 : is_short;
};
template <typename T>
struct Ranked<T&> : Ranked<T> {};
template <typename T>
struct Ranked<T&&> : Ranked<T> {};

// What an operand of type `Own` is cast to. All but a mix with a 16-bit float stay as they are.
template <typename Own, typename Other>
using Branch = metal::conditional_t < (Ranked<Own>::is_short || Ranked<Other>::is_short) &&
               Ranked<Own>::rank<Ranked<Other>::rank && Ranked<Own>::element != msl_abi::unknown,
                                 typename Ranked<Other>::type, Own>;

}  // namespace msl_detail
