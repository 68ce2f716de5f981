// simdgroup_matrix on CUDA. 16-bit operands use the tensor cores; float ones use plain
// multiply-adds, since the tensor cores would narrow them.
#pragma once

namespace msl_detail {

// Lane 4 * row + pair holds columns 2 * pair and 2 * pair + 1 of its row, as `mma` has it.
inline uint lane_row() { return current_place().thread_index_in_simdgroup().x / 4; }
inline uint lane_pair() { return current_place().thread_index_in_simdgroup().x % 4; }

template <typename T>
struct MatrixElements {
  T held[2];
  // A product needs other elements than the held ones. A load reads all that any use could need,
  // and the compiler drops the reads that go unused.
  bool loaded;
  T own_row[8];
  T own_columns[8][2];
  T column_piece[2];  // rows 2 * pair and 2 * pair + 1 of column `row`
};

template <typename T>
inline float element(const MatrixElements<T>& matrix, uint row, uint column) {
  const uint owner = 4 * row + column / 2;
  const float even = __shfl_sync(all_lanes, float(matrix.held[0]), owner);
  const float odd = __shfl_sync(all_lanes, float(matrix.held[1]), owner);
  return column % 2 == 0 ? even : odd;
}

template <typename A, typename B>
inline void accumulate(float (&sums)[2], const MatrixElements<A>& a, const MatrixElements<B>& b) {
#pragma unroll
  for (int k = 0; k < 8; ++k) {
    const float left = a.loaded ? float(a.own_row[k]) : element(a, lane_row(), k);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      sums[i] +=
          left * (b.loaded ? float(b.own_columns[k][i]) : element(b, k, 2 * lane_pair() + i));
    }
  }
}

template <typename T>
inline uint join(T low, T high) {
  return uint(as_type<ushort>(low)) | uint(as_type<ushort>(high)) << 16;
}

template <typename T>
inline uint right_operand(const MatrixElements<T>& b) {
  if (b.loaded) return join(b.column_piece[0], b.column_piece[1]);
  return join(T(element(b, 2 * lane_pair(), lane_row())),
              T(element(b, 2 * lane_pair() + 1, lane_row())));
}

// The smallest tensor-core shape has 16 rows; the lower eight are left zero.
#define MSL_TENSOR_CORE_PRODUCT(T, name)                                                        \
  inline void accumulate(float (&sums)[2], const MatrixElements<T>& a,                          \
                         const MatrixElements<T>& b) {                                          \
    float unused[2];                                                                            \
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." name "." name                          \
                 ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %7, %7};"                     \
                 : "+f"(sums[0]), "+f"(sums[1]), "=f"(unused[0]), "=f"(unused[1])               \
                 : "r"(join(a.held[0], a.held[1])), "r"(0u), "r"(right_operand(b)), "f"(0.0f)); \
  }
#if __CUDA_ARCH__ >= 750
MSL_TENSOR_CORE_PRODUCT(half, "f16")
#endif
#if __CUDA_ARCH__ >= 800
MSL_TENSOR_CORE_PRODUCT(bfloat, "bf16")
#endif
#undef MSL_TENSOR_CORE_PRODUCT

}  // namespace msl_detail

namespace metal {

template <typename T, int COLUMNS, int ROWS = COLUMNS>
struct simdgroup_matrix {
  static_assert(COLUMNS == 8 && ROWS == 8, "a simdgroup_matrix is 8 by 8");
  msl_detail::MatrixElements<T> elements = {};

  T (&thread_elements())[2] {
    elements.loaded = false;
    return elements.held;
  }
};

template <typename T, int COLUMNS, int ROWS>
inline simdgroup_matrix<T, COLUMNS, ROWS> make_filled_simdgroup_matrix(T value) {
  simdgroup_matrix<T, COLUMNS, ROWS> matrix;
  matrix.elements.held[0] = matrix.elements.held[1] = value;
  return matrix;
}

template <typename T>
inline void simdgroup_load(simdgroup_matrix<T, 8, 8>& matrix, const T* source, ulong pitch = 8,
                           ulong2 origin = 0, bool transpose = false) {
  source += origin.y * pitch + origin.x;
  const auto at = [=](uint row, uint column) {
    return transpose ? source[column * pitch + row] : source[row * pitch + column];
  };
  const uint row = msl_detail::lane_row();
  const uint column = 2 * msl_detail::lane_pair();
  msl_detail::MatrixElements<T>& elements = matrix.elements;
  elements.loaded = true;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    elements.held[i] = at(row, column + i);
    elements.column_piece[i] = at(column + i, row);
  }
#pragma unroll
  for (int k = 0; k < 8; ++k) {
    elements.own_row[k] = at(row, k);
    elements.own_columns[k][0] = at(k, column);
    elements.own_columns[k][1] = at(k, column + 1);
  }
}

template <typename T>
inline void simdgroup_store(const simdgroup_matrix<T, 8, 8>& matrix, T* target, ulong pitch = 8,
                            ulong2 origin = 0, bool transpose = false) {
  target += origin.y * pitch + origin.x;
  const uint row = msl_detail::lane_row();
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const uint column = 2 * msl_detail::lane_pair() + i;
    target[transpose ? column * pitch + row : row * pitch + column] = matrix.elements.held[i];
  }
}

template <typename T, typename Operand>
inline void simdgroup_multiply_accumulate(simdgroup_matrix<T, 8, 8>& result,
                                          const simdgroup_matrix<Operand, 8, 8>& a,
                                          const simdgroup_matrix<Operand, 8, 8>& b,
                                          const simdgroup_matrix<T, 8, 8>& c) {
  float sums[2] = {float(c.elements.held[0]), float(c.elements.held[1])};
  msl_detail::accumulate(sums, a.elements, b.elements);
  result.thread_elements()[0] = T(sums[0]);
  result.thread_elements()[1] = T(sums[1]);
}

}  // namespace metal
