// Tensors whose elements are spread over the threads of an execution scope.
#pragma once

#include "tensor.h"

namespace metal {

template <size_t COUNT>
struct execution_simdgroups {
  static constexpr int msl_threads = 32 * COUNT;
};
using execution_simdgroup = execution_simdgroups<1>;
struct execution_thread {
  static constexpr int msl_threads = 1;
};

}  // namespace metal

namespace msl_detail {

struct Cell {
  int row;
  int column;
};

struct Holder {
  int thread;
  int index;
};

// Who holds what. A matrix lies as MLX finds it on an M5: in blocks of 16 by 16, of which a lane
// has four neighbours in each of two rows. The other layout shares nothing with that one.
template <int ROWS, int COLUMNS, int THREADS, bool IS_VECTOR = false>
struct Spread {
  static_assert(ROWS > 0 && COLUMNS > 0, "a cooperative tensor has no dynamic extent");
  static constexpr int rows = ROWS, columns = COLUMNS, threads = THREADS;
  static constexpr bool has_blocks = THREADS > 1 && !IS_VECTOR;
  static constexpr int across = (COLUMNS + 15) / 16;
  static constexpr int simds = (THREADS + 31) / 32;
  static constexpr int capacity = has_blocks ? ((ROWS + 15) / 16 * across + simds - 1) / simds * 8
                                             : (ROWS * COLUMNS + THREADS - 1) / THREADS;

  bool is_in_blocks = has_blocks && !has_other_layout();
  int own = int(thread_index() % THREADS);

  Cell cell(int index) const {
    if (!is_in_blocks) {
      const int flat = index * THREADS + (THREADS - 1 - own);
      return {flat % ROWS, flat / ROWS};
    }
    const int block = index / 8 * simds + own / 32;
    return {block / across * 16 + index / 4 % 2 * 8 + int(matrix_row(own % 32)),
            block % across * 16 + int(matrix_column(own % 32)) * 2 + index % 4};
  }

  // Within one SIMD-group.
  Holder holder(int row, int column) const {
    const int flat = column * ROWS + row;
    if (!is_in_blocks) return {THREADS - 1 - flat % THREADS, flat / THREADS};
    return {int(matrix_lane(row % 8, column % 16 / 2)),
            (row / 16 * across + column / 16) * 8 + row / 8 % 2 * 4 + column % 4};
  }
};

}  // namespace msl_detail

namespace metal {

template <typename T, typename Extents, typename Layout>
struct cooperative_tensor {
  using element_type = T;
  using value_type = T;
  using extents_type = Extents;
  using msl_Index = array<typename Extents::index_type, Extents::rank()>;

  struct iterator {
    cooperative_tensor* msl_owner;
    int msl_index;

    T& operator*() const { return (*msl_owner)[msl_index]; }
    iterator& operator++() { return ++msl_index, *this; }
    iterator operator++(int) { return {msl_owner, msl_index++}; }
    bool operator==(iterator other) const { return msl_index == other.msl_index; }
    bool operator!=(iterator other) const { return msl_index != other.msl_index; }
    bool is_valid_element() const { return msl_owner->is_valid_element(msl_index); }
    msl_Index get_multidimensional_index() const {
      return msl_owner->get_multidimensional_index(msl_index);
    }
  };

  T msl_held[Layout::capacity] = {};
  Layout msl_layout;

  static constexpr size_t get_rank() { return Extents::rank(); }
  static constexpr ushort get_capacity() { return Layout::capacity; }
  bool is_valid_element(int index) const {
    const msl_detail::Cell cell = msl_layout.cell(index);
    return cell.row < Layout::rows && cell.column < Layout::columns;
  }
  bool get_mask(int index) const { return is_valid_element(index); }
  msl_Index get_multidimensional_index(int index) const {
    const msl_detail::Cell cell = msl_layout.cell(index);
    msl_Index place = {};
    place.back() = cell.row;
    place.front() = cell.column;
    return place;
  }

  T& operator[](int index) {
    return msl_held[msl_detail::within(index, Layout::capacity, "a cooperative tensor")];
  }
  T operator[](int index) const { return const_cast<cooperative_tensor&>(*this)[index]; }
  T get(int index) const { return (*this)[index]; }
  void set(int index, T value) { (*this)[index] = value; }
  iterator begin() { return {this, 0}; }
  iterator end() { return {this, Layout::capacity}; }
  template <typename Other>
  iterator map_iterator(Other other) {
    return {this, other.msl_index};
  }

  template <typename Memory>
  void load(const Memory& source) {
    msl_inside(source, [&](int index, auto& element) { msl_held[index] = T(element); });
  }
  template <typename Memory>
  void store(const Memory& target) const {
    using Stored = typename Memory::value_type;
    msl_inside(target, [&](int index, auto& element) { element = Stored(msl_held[index]); });
  }

  template <typename Memory, typename Visit>
  void msl_inside(const Memory& memory, Visit visit) const {
    for (int index = 0; index < Layout::capacity; ++index) {
      const auto [row, column] = msl_layout.cell(index);
      if (is_valid_element(index) && row < memory.msl_rows() && column < memory.msl_columns())
        visit(index, memory.msl_at(row, column));
    }
  }
};

}  // namespace metal

namespace msl_detail {

template <typename T, typename Index, int ROWS, int COLUMNS, typename Scope>
using CooperativeMatrix =
    metal::cooperative_tensor<T, metal::extents<Index, size_t(COLUMNS), size_t(ROWS)>,
                              Spread<ROWS, COLUMNS, Scope::msl_threads>>;
template <typename T, typename Index, int LENGTH, typename Scope>
using CooperativeVector = metal::cooperative_tensor<T, metal::extents<Index, LENGTH>,
                                                    Spread<1, LENGTH, Scope::msl_threads, true>>;

template <typename T>
constexpr bool is_cooperative = false;
template <typename T, typename Extents, typename Layout>
constexpr bool is_cooperative<metal::cooperative_tensor<T, Extents, Layout>> = true;

// A cooperative tensor that each lane can read whole, until the lanes next meet.
template <typename T, typename Layout>
struct WholeMatrix {
  static_assert(Layout::threads == 32,
                "a cooperative tensor is an input only at the scope of one SIMD-group");
  Layout layout;
  LaneArrays<T, Layout::capacity> lanes;

  long msl_rows() const { return Layout::rows; }
  long msl_columns() const { return Layout::columns; }
  T msl_at(long row, long column) const {
    const Holder holder = layout.holder(int(row), int(column));
    return lanes.of_lane[holder.thread][holder.index];
  }
};

template <typename T, typename Extents, typename Layout>
inline WholeMatrix<T, Layout> whole(const metal::cooperative_tensor<T, Extents, Layout>& spread,
                                    Site site) {
  return {spread.msl_layout, {spread.msl_held, site}};
}
template <typename... Parameters>
inline metal::tensor<Parameters...> whole(const metal::tensor<Parameters...>& memory, Site) {
  return memory;
}

}  // namespace msl_detail
