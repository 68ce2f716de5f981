// Metal 4's tensors, as declarations, from the specification's sections on tensor types.
#pragma once

#define __HAVE_TENSOR__ 1

namespace metal {

// clang-format off
constexpr size_t dynamic_extent = ~size_t(0);
template <typename Index, size_t... EXTENTS>
struct extents {
  using index_type = Index;
  template <typename... Sizes> constexpr extents(Sizes...) {}
  static constexpr size_t rank() { return sizeof...(EXTENTS); }
  static constexpr size_t rank_dynamic() { return (0 + ... + (EXTENTS == dynamic_extent)); }
  static constexpr size_t static_extent(size_t axis) { const size_t all[] = {EXTENTS..., 0}; return all[axis]; }
  Index extent(size_t) const;
};
template <typename Index, size_t RANK, size_t... DONE>
struct __dynamic { using type = typename __dynamic<Index, RANK - 1, dynamic_extent, DONE...>::type; };
template <typename Index, size_t... DONE>
struct __dynamic<Index, 0, DONE...> { using type = extents<Index, DONE...>; };
template <typename Index, size_t RANK> using dextents = typename __dynamic<Index, RANK>::type;

struct tensor_handle {};
struct tensor_inline {};
struct tensor_offset {};

template <typename T, typename Extents, typename Descriptor = tensor_handle, typename... Tags>
struct tensor {
  using element_type = T;
  using value_type = remove_cv_t<T>;
  using extents_type = Extents;
  using index_type = typename Extents::index_type;
  tensor();
  tensor(T*, Extents);
  tensor(T*, Extents, array<index_type, Extents::rank()>);
  static constexpr size_t get_rank() { return Extents::rank(); }
  static constexpr size_t get_static_extent(size_t axis) { return Extents::static_extent(axis); }
  Extents extents() const;
  index_type get_extent(size_t) const;
  index_type get_stride(size_t) const;
  template <typename Place> T& operator[](Place) const;
  template <typename... Place> value_type get(Place...) const;
  template <typename... Place> void set(Place...) const;
  template <size_t... EXTENTS, typename... Offsets> tensor slice(Offsets...) const;
  template <size_t... EXTENTS, typename... Offsets> tensor static_slice(Offsets...) const;
};
template <typename T, typename Extents, typename... Strides>
tensor(T*, Extents, Strides...) -> tensor<T, Extents, tensor_inline>;

template <size_t COUNT> struct execution_simdgroups {};
using execution_simdgroup = execution_simdgroups<1>;
struct execution_thread {};

template <typename T, typename Extents, typename Layout>
struct cooperative_tensor {
  using element_type = T;
  using value_type = T;
  using extents_type = Extents;
  struct iterator {
    T& operator*() const;
    iterator& operator++();
    iterator operator++(int);
    bool operator==(iterator) const;
    bool operator!=(iterator) const;
    bool is_valid_element() const;
    array<int, Extents::rank()> get_multidimensional_index() const;
  };
  static constexpr size_t get_rank() { return Extents::rank(); }
  ushort get_capacity() const;
  bool is_valid_element(ushort) const;
  bool get_mask(ushort) const;
  array<int, Extents::rank()> get_multidimensional_index(ushort) const;
  T& operator[](ushort);
  T operator[](ushort) const;
  T get(ushort) const;
  void set(ushort, T);
  iterator begin();
  iterator end();
  template <typename Other> iterator map_iterator(Other);
  template <typename... Parameters> void load(tensor<Parameters...>);
  template <typename... Parameters> void store(tensor<Parameters...>) const;
};
// clang-format on

}  // namespace metal
