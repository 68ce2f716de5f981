// vec and packed_vec.
#pragma once

#include "scalars.h"

namespace msl_detail {

// The translator turns `v.zyx` into `v.msl_read(Swizzle<'z', 'y', 'x'>())`, or into msl_write.
template <char... LETTERS>
struct Swizzle {};

constexpr int index_of_letter(char letter) {
  return letter == 'x' || letter == 'r'   ? 0
         : letter == 'y' || letter == 'g' ? 1
         : letter == 'z' || letter == 'b' ? 2
                                          : 3;
}

template <typename T>
constexpr auto component(const T& value, int index) {
  if constexpr (Shape<T>::is_vector) {
    return value.msl_at(index);
  } else {
    return value;
  }
}

// A component of the parts laid end to end, or zero past them.
template <typename T, int INDEX>
constexpr T joined_component() {
  return T(0);
}
template <typename T, int INDEX, typename First, typename... Rest>
constexpr T joined_component(First first, Rest... rest) {
  if constexpr (INDEX < Shape<First>::width) {
    return msl_detail::converted<T>(msl_detail::component(first, INDEX));
  } else {
    return msl_detail::joined_component<T, INDEX - Shape<First>::width>(rest...);
  }
}

// The translator puts this first in a vector's braces.
struct Listed {};
// It never counts as a component.
template <>
struct Shape<Listed> {
  static constexpr int width = 1 << 16;
};

// And it turns any other `{x}` into `{(Alone(), x)}`.
struct Alone {
  template <typename T, If<is_number<T>> = 0>
  friend constexpr Lone<T> operator,(Alone, T value) {
    return {value};
  }
};

template <typename T>
constexpr T complement(T value) {
  return T(metal::is_same_v<T, bool> ? !value : ~value);
}

constexpr int power_of_two_from(int least) {
  return least <= 1 ? 1 : 2 * power_of_two_from((least + 1) / 2);
}

}  // namespace msl_detail

namespace msl_builtin {

template <typename T, int N>
struct Components {
  T msl_components[N];
  constexpr T& msl_at(int i) { return msl_components[i]; }
  constexpr const T& msl_at(int i) const { return msl_components[i]; }
};

// clang-format off
#define MSL_NAMED_COMPONENTS(N, members, choice)                  \
  template <typename T>                                           \
  struct Components<T, N> {                                       \
    members                                                       \
    constexpr T& msl_at(int i) { return choice; }                 \
    constexpr const T& msl_at(int i) const { return choice; }     \
  };
#define MSL_NAMES(position, colour) union { T position, colour; };
MSL_NAMED_COMPONENTS(2, MSL_NAMES(x, r) MSL_NAMES(y, g), i == 0 ? x : y)
MSL_NAMED_COMPONENTS(3, MSL_NAMES(x, r) MSL_NAMES(y, g) MSL_NAMES(z, b),
                     i == 0 ? x : i == 1 ? y : z)
MSL_NAMED_COMPONENTS(4, MSL_NAMES(x, r) MSL_NAMES(y, g) MSL_NAMES(z, b) MSL_NAMES(w, a),
                     i == 0 ? x : i == 1 ? y : i == 2 ? z : w)

#define MSL_EACH_ARITHMETIC(apply)                                                  \
  apply(+, +=) apply(-, -=) apply(*, *=) apply(/, /=) apply(%, %=) apply(&, &=)     \
  apply(|, |=) apply(^, ^=)
#define MSL_EACH_SHIFT(apply) apply(<<, <<=) apply(>>, >>=)
#define MSL_EACH_COMPARISON(apply) \
  apply(==) apply(!=) apply(<) apply(>) apply(<=) apply(>=) apply(&&) apply(||)
// clang-format on

// Scalars and packed vectors reach these by conversion.
template <typename T, int N, int... I>
struct VectorOperators {
#define MSL_VECTOR_ARITHMETIC(op, assign)                            \
  friend constexpr vec<T, N> operator op(vec<T, N> a, vec<T, N> b) { \
    return vec<T, N>(T(a.msl_at(I) op b.msl_at(I))...);              \
  }
#define MSL_VECTOR_SHIFT(op, assign)                                                        \
  template <typename Count,                                                                 \
            msl_detail::If<msl_detail::is_number<msl_detail::Component<Count>>> = 0>        \
  friend constexpr vec<T, N> operator op(vec<T, N> a, Count b) {                            \
    return vec<T, N>(T(a.msl_at(I) op msl_detail::shift_count(vec<T, N>(b).msl_at(I)))...); \
  }
#define MSL_VECTOR_COMPARISON(op)                                       \
  friend constexpr vec<bool, N> operator op(vec<T, N> a, vec<T, N> b) { \
    return vec<bool, N>((a.msl_at(I) op b.msl_at(I))...);               \
  }
  MSL_EACH_ARITHMETIC(MSL_VECTOR_ARITHMETIC)
  MSL_EACH_SHIFT(MSL_VECTOR_SHIFT)
  MSL_EACH_COMPARISON(MSL_VECTOR_COMPARISON)

  friend constexpr vec<T, N> operator+(vec<T, N> a) { return a; }
  friend constexpr vec<T, N> operator-(vec<T, N> a) { return vec<T, N>(T(-a.msl_at(I))...); }
  friend constexpr vec<T, N> operator~(vec<T, N> a) {
    return vec<T, N>(msl_detail::complement(a.msl_at(I))...);
  }
  friend constexpr vec<bool, N> operator!(vec<T, N> a) { return vec<bool, N>(!a.msl_at(I)...); }
};

// Some components of a vector, as the target of an assignment. It touches no others.
template <typename T, int N, int... PLACES>
class SwizzleTarget {
  using Value = vec<T, sizeof...(PLACES)>;
  Components<T, N>& whole_;

  constexpr Value current() const { return Value(whole_.msl_at(PLACES)...); }

 public:
  constexpr explicit SwizzleTarget(Components<T, N>& whole) : whole_(whole) {}

  constexpr Value operator=(Value value) const {
    int next = 0;
    ((whole_.msl_at(PLACES) = value.msl_at(next++)), ...);
    return value;
  }

#define MSL_SWIZZLE_UPDATE(op, assign)                 \
  template <typename Other = Value>                    \
  constexpr Value operator assign(Other other) const { \
    return *this = current() op other;                 \
  }
  MSL_EACH_ARITHMETIC(MSL_SWIZZLE_UPDATE)
  MSL_EACH_SHIFT(MSL_SWIZZLE_UPDATE)

  constexpr Value operator++() const { return *this += 1; }
  constexpr Value operator--() const { return *this -= 1; }
  constexpr Value operator++(int) const {
    const Value before = current();
    return ++*this, before;
  }
  constexpr Value operator--(int) const {
    const Value before = current();
    return --*this, before;
  }
};

template <typename Self, typename T, int N, typename = msl_detail::IndicesBelow<N>>
struct Vector;

template <typename Self, typename T, int N, int... I>
struct Vector<Self, T, N, msl_detail::Indices<I...>> : Components<T, N>,
                                                       VectorOperators<T, N, I...> {
  static_assert(msl_detail::is_number<T>, "the components of a vector are scalars");
  using msl_element = T;

  Vector() = default;

  template <typename Scalar, msl_detail::If<msl_detail::is_number<Scalar>> = 0>
  constexpr Vector(Scalar all) : Components<T, N>{(void(I), msl_detail::converted<T>(all))...} {}

  template <typename... Parts, msl_detail::If<(sizeof...(Parts) > 1) &&
                                              (0 + ... + msl_detail::Shape<Parts>::width) == N> = 0>
  constexpr Vector(Parts... parts)
      : Components<T, N>{msl_detail::joined_component<T, I>(parts...)...} {}

  template <typename... Parts, msl_detail::If<(0 + ... + msl_detail::Shape<Parts>::width) <= N> = 0>
  constexpr Vector(msl_detail::Listed, Parts... parts)
      : Components<T, N>{msl_detail::joined_component<T, I>(parts...)...} {}

#ifndef MSL_WHOLE_SIMDGROUPS
  template <typename Scalar>
  constexpr Vector(msl_detail::Lone<Scalar> all) : Vector(Scalar(all)) {}
  template <typename Scalar>
  constexpr Vector(std::initializer_list<msl_detail::Lone<Scalar>> first)
      : Vector(msl_detail::Listed(), Scalar(*first.begin())) {}
#endif

  // Between packed and not.
  template <typename Other>
  constexpr Vector(const Vector<Other, T, N>& other) : Components<T, N>{other.msl_at(I)...} {}

  template <typename Other, typename U, msl_detail::If<!metal::is_same_v<T, U>> = 0>
  constexpr explicit Vector(const Vector<Other, U, N>& other)
      : Vector(Converted(), static_cast<const Other&>(other)) {}

  constexpr T& operator[](int i) {
    return __builtin_is_constant_evaluated()
               ? this->msl_at(i)
               : reinterpret_cast<T*>(this)[msl_detail::within(i, N, "a vector")];
  }
  constexpr const T& operator[](int i) const {
    return __builtin_is_constant_evaluated()
               ? this->msl_at(i)
               : reinterpret_cast<const T*>(this)[msl_detail::within(i, N, "a vector")];
  }

  // The result is const, so that nothing can be assigned to what is only a copy.
  template <char... LETTERS>
  constexpr const vec<T, sizeof...(LETTERS)> msl_read(msl_detail::Swizzle<LETTERS...>) const {
    static_assert(((msl_detail::index_of_letter(LETTERS) < N) && ...),
                  "the swizzle names a component that this vector lacks");
    return vec<T, sizeof...(LETTERS)>(this->msl_at(msl_detail::index_of_letter(LETTERS))...);
  }

  template <char... LETTERS>
  constexpr auto msl_write(msl_detail::Swizzle<LETTERS...>) {
    constexpr int named = ((1 << msl_detail::index_of_letter(LETTERS)) | ...);
    static_assert(named < 1 << N, "the swizzle names a component that this vector lacks");
    static_assert(named == ((1 << msl_detail::index_of_letter(LETTERS)) + ...),
                  "a swizzle that is assigned to names a component twice");
    return SwizzleTarget<T, N, msl_detail::index_of_letter(LETTERS)...>(*this);
  }

#define MSL_VECTOR_UPDATE(op, assign)                                             \
  template <typename Other = vec<T, N>>                                           \
  friend constexpr auto operator assign(Self& a, Other b)->decltype(a = a op b) { \
    return a = a op b;                                                            \
  }
  MSL_EACH_ARITHMETIC(MSL_VECTOR_UPDATE)
  MSL_EACH_SHIFT(MSL_VECTOR_UPDATE)

  friend constexpr Self& operator++(Self& a) { return a += 1; }
  friend constexpr Self& operator--(Self& a) { return a -= 1; }
  friend constexpr Self operator++(Self& a, int) {
    const Self before = a;
    return ++a, before;
  }
  friend constexpr Self operator--(Self& a, int) {
    const Self before = a;
    return --a, before;
  }

 private:
  // Takes a copy, so that a vector in memory is read whole and with its own alignment.
  struct Converted {};
  template <typename Other>
  constexpr Vector(Converted, Other other)
      : Components<T, N>{msl_detail::converted<T>(other.msl_at(I))...} {}
};

template <typename T, int N>
struct alignas(sizeof(T) * msl_detail::power_of_two_from(N)) vec : Vector<vec<T, N>, T, N> {
  using Vector<vec, T, N>::Vector;
  vec() = default;
};

template <typename T, int N>
struct packed_vec : Vector<packed_vec<T, N>, T, N> {
  using Vector<packed_vec, T, N>::Vector;
  packed_vec() = default;
};

}  // namespace msl_builtin

#define MSL_VECTORS_OF(T)                        \
  using T##2 = metal::vec<T, 2>;                 \
  using T##3 = metal::vec<T, 3>;                 \
  using T##4 = metal::vec<T, 4>;                 \
  using packed_##T##2 = metal::packed_vec<T, 2>; \
  using packed_##T##3 = metal::packed_vec<T, 3>; \
  using packed_##T##4 = metal::packed_vec<T, 4>;
// clang-format off
#define MSL_VECTOR_NAMES                                                                     \
  MSL_VECTORS_OF(bool) MSL_VECTORS_OF(char) MSL_VECTORS_OF(uchar) MSL_VECTORS_OF(short)      \
  MSL_VECTORS_OF(ushort) MSL_VECTORS_OF(int) MSL_VECTORS_OF(uint) MSL_VECTORS_OF(long)       \
  MSL_VECTORS_OF(ulong) MSL_VECTORS_OF(half) MSL_VECTORS_OF(bfloat) MSL_VECTORS_OF(float)
MSL_VECTOR_NAMES
namespace metal {
MSL_VECTOR_NAMES
}  // namespace metal
// clang-format on
