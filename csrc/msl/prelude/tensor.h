// extents, and tensors in memory. The first axis is the innermost.
#pragma once

#include "abi.h"
#include "array.h"
#include "lanes.h"

namespace metal {

constexpr size_t dynamic_extent = ~size_t(0);

template <typename Index, size_t... EXTENTS>
struct extents {
  using index_type = Index;
  Index msl_sizes[sizeof...(EXTENTS) + 1] = {Index(EXTENTS == dynamic_extent ? 0 : EXTENTS)...};

  static constexpr size_t rank() { return sizeof...(EXTENTS); }
  static constexpr size_t rank_dynamic() { return (0 + ... + (EXTENTS == dynamic_extent)); }
  static constexpr size_t static_extent(size_t axis) {
    const size_t known[] = {EXTENTS..., 0};
    return known[axis];
  }
  constexpr Index extent(size_t axis) const { return msl_sizes[axis]; }

  constexpr extents() = default;
  // All of the sizes, or only those that are dynamic.
  template <typename... Sizes, msl_detail::If<(msl_detail::is_number<Sizes> && ...)> = 0>
  constexpr extents(Sizes... sizes) {
    static_assert(sizeof...(Sizes) == rank() || sizeof...(Sizes) == rank_dynamic(),
                  "extents take a size for each axis, or for each dynamic one");
    const Index given[] = {Index(sizes)..., 0};
    for (size_t axis = 0, next = 0; axis < rank(); ++axis) {
      if (static_extent(axis) == dynamic_extent)
        msl_sizes[axis] = given[sizeof...(Sizes) == rank() ? axis : next++];
    }
  }
  template <typename Other, size_t... OTHERS>
  constexpr extents(const extents<Other, OTHERS...>& other) {
    static_assert(sizeof...(OTHERS) == rank(), "these extents have another rank");
    for (size_t axis = 0; axis < rank(); ++axis) msl_sizes[axis] = Index(other.extent(axis));
  }
};

}  // namespace metal

namespace msl_detail {

template <typename Index, int... AXES>
metal::extents<Index, (void(AXES), metal::dynamic_extent)...> dynamic_extents(Indices<AXES...>);

// The translator turns `t[x, y]` into `t[coordinates(x, y)]`.
template <typename... Each>
constexpr metal::array<long, sizeof...(Each)> coordinates(Each... each) {
  return {{long(each)...}};
}

}  // namespace msl_detail

namespace metal {

template <typename Index, size_t RANK>
using dextents = decltype(msl_detail::dynamic_extents<Index>(msl_detail::IndicesBelow<RANK>()));

struct tensor_handle {};
struct tensor_inline {};
struct tensor_offset {};

template <typename T, typename Extents, typename Descriptor = tensor_handle, typename... Tags>
class tensor {
  using Index = typename Extents::index_type;
  static constexpr size_t axes = Extents::rank();
  using Strides = array<Index, axes>;
  template <typename Sizes>
  using Part =
      tensor<T, Sizes,
             conditional_t<is_same_v<Descriptor, tensor_handle>, tensor_offset, Descriptor>>;

  T* data_ = nullptr;
  Extents extents_;
  Strides strides_ = {};

  template <typename Sizes, typename... Offsets>
  Part<Sizes> part(Offsets... offsets) const {
    static_assert(sizeof...(Offsets) == axes && Sizes::rank() == axes,
                  "a slice takes an offset for each axis");
    const Index first[] = {Index(offsets)...};
    Sizes sizes;
    T* corner = data_;
    for (size_t axis = 0; axis < axes; ++axis) {
      if (Sizes::static_extent(axis) == dynamic_extent)
        sizes.msl_sizes[axis] = get_extent(axis) - first[axis];
      corner += long(first[axis]) * get_stride(axis);
    }
    return {corner, sizes, strides_};
  }

 public:
  using msl_element = T;
  using element_type = T;
  using value_type = remove_cv_t<T>;
  using extents_type = Extents;
  using index_type = Index;

  tensor() = default;
  template <typename Sizes>
  tensor(T* data, Sizes sizes) : data_(data), extents_(sizes) {
    for (size_t axis = 0; axis < axes; ++axis)
      strides_[axis] = axis == 0 ? Index(1) : Index(strides_[axis - 1] * get_extent(axis - 1));
  }
  template <typename Sizes, typename Step = Index>
  tensor(T* data, Sizes sizes, const array<Step, axes>& strides) : data_(data), extents_(sizes) {
    for (size_t axis = 0; axis < axes; ++axis) strides_[axis] = Index(strides[axis]);
  }

  static constexpr size_t get_rank() { return axes; }
  static constexpr size_t get_static_extent(size_t axis) { return Extents::static_extent(axis); }
  Extents extents() const { return extents_; }
  Index get_extent(size_t axis) const { return extents_.extent(axis); }
  Index get_stride(size_t axis) const { return strides_[axis]; }

  template <typename Coordinate>
  T& operator[](const array<Coordinate, axes>& place) const {
    T* element = data_;
    for (size_t axis = 0; axis < axes; ++axis) {
      element += get_stride(axis) *
                 msl_detail::within(long(place[axis]), get_extent(axis), "an axis of a tensor");
    }
    return *element;
  }
  T& operator[](long place) const { return (*this)[msl_detail::coordinates(place)]; }
  template <typename... Place>
  value_type get(Place... place) const {
    return (*this)[msl_detail::coordinates(place...)];
  }
  template <typename... Place>
  void set(value_type value, Place... place) const {
    (*this)[msl_detail::coordinates(place...)] = value;
  }

  template <size_t... EXTENTS, typename... Offsets>
  auto slice(Offsets... offsets) const {
    using Given = metal::extents<Index, EXTENTS...>;
    return part<conditional_t<Given::rank() == 0, dextents<Index, axes>, Given>>(offsets...);
  }
  template <size_t... EXTENTS, typename... Offsets>
  auto static_slice(Offsets... offsets) const {
    return slice<EXTENTS...>(offsets...);
  }

  // As a matrix, of which a tensor with one axis is a row. An operation checks its own edges.
  long msl_rows() const { return axes > 1 ? get_extent(axes - 1) : 1; }
  long msl_columns() const { return get_extent(0); }
  T& msl_at(long row, long column) const {
    static_assert(axes <= 2, "a tensor operation takes tensors of at most two axes");
    return data_[row * strides_.back() + column * strides_.front()];
  }
};

template <typename T, typename Extents>
tensor(T*, Extents) -> tensor<T, Extents, tensor_inline>;
template <typename T, typename Extents, typename Strides>
tensor(T*, Extents, Strides) -> tensor<T, Extents, tensor_inline>;

}  // namespace metal
