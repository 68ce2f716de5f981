#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Elements that pass through the stack between a strided line and a conversion.
constexpr int64_t staging_length = 256;
// Columns that are transposed at a time.
constexpr int64_t strip = 16;

template <typename T>
[[gnu::noinline]] void move_as(T* target, int64_t target_stride, const T* source,
                               int64_t source_stride, int64_t count) {
  // Constant strides let the compiler use vectors.
  const auto gather = [&](auto stride) {
    for (int64_t i = 0; i < count; ++i) target[i] = source[i * stride];
  };
  if (target_stride != 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) target[i * target_stride] = source[i * source_stride];
  } else if (source_stride == 1) {
    std::memcpy(target, source, static_cast<size_t>(count) * sizeof(T));
  } else if (source_stride == 0) {
    std::fill_n(target, count, T{*source});
  } else if (source_stride == 2) {
    gather(std::integral_constant<int64_t, 2>());
  } else if (source_stride == 3) {
    gather(std::integral_constant<int64_t, 3>());
  } else if (source_stride == 4) {
    gather(std::integral_constant<int64_t, 4>());
  } else if (source_stride == -1) {
    gather(std::integral_constant<int64_t, -1>());
  } else {
    gather(source_stride);
  }
}

void stream_bytes(std::byte* target, const std::byte* source, int64_t count) {
  const int64_t head = std::min(count, bytes_to_cache_line(target));
  const int64_t tail = (count - head) % cache_line;
  if (head > 0) std::memcpy(target, source, static_cast<size_t>(head));
  for (int64_t i = head; i < count - tail; i += sizeof(Floats))
    stream(target + i, load_bits<Floats>(source + i));
  if (tail > 0)
    std::memcpy(target + count - tail, source + count - tail, static_cast<size_t>(tail));
}

template <typename T>
struct Square {
  static constexpr size_t side = 16 / sizeof(T);
  typedef T Row __attribute__((vector_size(16)));  // NOLINT(modernize-use-using)

  template <size_t FIRST, size_t... LANE>
  static Row zip(Row a, Row b, std::index_sequence<LANE...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (FIRST + LANE / 2 + LANE % 2 * side)...);
#else
    return __builtin_shuffle(a, b, Row{(FIRST + LANE / 2 + LANE % 2 * side)...});
#endif
  }

  // Zipping the upper rows with the lower ones, log2(side) times, transposes.
  static void transpose(T* target, int64_t target_pitch, const T* source, int64_t source_pitch) {
    Row rows[side];
    for (Row& row : rows) row = load_bits<Row>(std::exchange(source, source + source_pitch));
#pragma GCC unroll 4
    for (size_t round = 1; round < side; round *= 2) {
      Row zipped[side];
      for (size_t i = 0; i < side / 2; ++i) {
        zipped[2 * i] = zip<0>(rows[i], rows[i + side / 2], std::make_index_sequence<side>());
        zipped[2 * i + 1] =
            zip<side / 2>(rows[i], rows[i + side / 2], std::make_index_sequence<side>());
      }
      for (size_t i = 0; i < side; ++i) rows[i] = zipped[i];
    }
    for (const Row& row : rows) store_bits(std::exchange(target, target + target_pitch), row);
  }
};

template <typename T>
[[gnu::noinline]] void transpose_as(T* target, int64_t target_pitch, const T* source,
                                    int64_t source_pitch, int64_t rows, int64_t columns) {
  constexpr auto side = static_cast<int64_t>(Square<T>::side);
  const int64_t whole_rows = rows / side * side;
  const int64_t whole_columns = columns / side * side;
  for (int64_t row = 0; row < whole_rows; row += side) {
    for (int64_t column = 0; column < whole_columns; column += side) {
      Square<T>::transpose(target + column * target_pitch + row, target_pitch,
                           source + row * source_pitch + column, source_pitch);
    }
  }
  for (int64_t row = whole_columns == columns ? whole_rows : 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      target[column * target_pitch + row] = source[row * source_pitch + column];
    }
  }
}

void normalize_flags(void* target, const void* source, int64_t count) {
  TINSMITH_INDEPENDENT
  for (int64_t i = 0; i < count; ++i)
    static_cast<uint8_t*>(target)[i] = static_cast<const uint8_t*>(source)[i] != 0;
}

constexpr auto unchanged = [](Floats x) { return x; };

void widen(void* values, const void* stored, DType dtype, int64_t count) {
  if (dtype == DType::boolean) return normalize_flags(values, stored, count);
  with_float_type(dtype, [&]<typename T>(Tag<T>) {
    transform(static_cast<float*>(values), count, unchanged, static_cast<const T*>(stored));
  });
}

void narrow(void* stored, const void* values, DType dtype, int64_t count) {
  if (dtype == DType::boolean) return normalize_flags(stored, values, count);
  with_float_type(dtype, [&]<typename T>(Tag<T>) {
    transform(static_cast<T*>(stored), count, unchanged, static_cast<const float*>(values));
  });
}

// Fills each row with pieces of BYTES, of which the last may overlap the one before.
template <int64_t BYTES = 32, typename Piece>
void fill_rows(std::byte* target, int64_t pitch, int64_t rows, int64_t bytes, const Piece& piece) {
  if constexpr (BYTES > 2) {
    if (bytes < BYTES) return fill_rows<BYTES / 2>(target, pitch, rows, bytes, piece);
  }
  const std::integral_constant<int64_t, BYTES> size;
  for (int64_t row = 0; row < rows; ++row, target += pitch) {
#pragma GCC unroll 1
    for (int64_t at = 0; at < bytes - BYTES; at += BYTES)
      store_bits(target + at, piece(row, at, size));
    store_bits(target + bytes - BYTES, piece(row, bytes - BYTES, size));
  }
}

template <typename T, size_t BYTES>
struct Bytes {
  typedef T Vector __attribute__((vector_size(std::max(BYTES, sizeof(T)))));  // NOLINT
};

// A constant length lets the compiler shuffle vectors.
template <int64_t LENGTH, typename T>
void interleave(T* target, const T* source, int64_t stride, int64_t rows) {
  TINSMITH_INDEPENDENT
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < LENGTH; ++i) target[row * LENGTH + i] = source[row + i * stride];
  }
}

template <typename T>
void move_rows_as(T* target, int64_t target_stride, int64_t target_pitch, const T* source,
                  int64_t stride, int64_t pitch, int64_t rows, int64_t length) {
  constexpr int64_t size = sizeof(T);
  auto* bytes = reinterpret_cast<std::byte*>(target);
  if (target_stride == 1 && stride == 0) {
    return fill_rows(bytes, target_pitch * size, rows, length * size,
                     [=](int64_t row, int64_t, auto piece) {
                       return typename Bytes<T, piece>::Vector{} + source[row * pitch];
                     });
  }
  if (target_stride == 1 && pitch == 1 && stride != 1) {
    if (target_pitch == length && length == 2) return interleave<2>(target, source, stride, rows);
    if (target_pitch == length && length == 3) return interleave<3>(target, source, stride, rows);
    if (target_pitch == length && length == 4) return interleave<4>(target, source, stride, rows);
    if (target_pitch == length && length == 8) return interleave<8>(target, source, stride, rows);
    if (length * size >= 16)
      return transpose_as(target, target_pitch, source, stride, length, rows);
  }
  if (rows < length) {
    for (int64_t row = 0; row < rows; ++row)
      move_as(target + row * target_pitch, target_stride, source + row * pitch, stride, length);
    return;
  }
  for (int64_t i = 0; i < length; ++i)
    move_as(target + i * target_stride, target_pitch, source + i * stride, pitch, rows);
}

void stream_elements(const Line& target, const Line& source, int64_t count) {
  const int64_t size = size_of(target.dtype);
  if (source.stride == 1) return stream_bytes(target.data, source.data, count * size);
  std::array<uint64_t, staging_length> staging;
  const Line staged = contiguous_line(staging.data(), target.dtype);
  for (int64_t done = 0; done < count;) {
    const int64_t length = length_to_cache_line(target.from(done), staging_length, count - done);
    move_elements(staged, source.from(done), length);
    stream_bytes(target.from(done).data, staged.data, length * size);
    done += length;
  }
}

}  // namespace

void move_elements(const Line& target, const Line& source, int64_t count) {
  if (target.streams) return stream_elements(target, source, count);
  with_width(size_of(target.dtype), [&]<typename T>(Tag<T>) {
    move_as(reinterpret_cast<T*>(target.data), target.stride,
            reinterpret_cast<const T*>(source.data), source.stride, count);
  });
}

void move_rows(const Rows& target, const Rows& source) {
  const int64_t rows = target.count;
  const int64_t length = target.length;
  const int64_t size = size_of(target.first.dtype);
  if (target.first.stride == 1 && source.first.stride == 1) {
    return fill_rows(
        target.first.data, target.pitch * size, rows, length * size,
        [data = source.first.data, pitch = source.pitch * size](int64_t row, int64_t at,
                                                                auto piece) {
          return load_bits<typename Bytes<uint8_t, piece>::Vector>(data + row * pitch + at);
        });
  }
  with_width(size, [&]<typename T>(Tag<T>) {
    move_rows_as(reinterpret_cast<T*>(target.first.data), target.first.stride, target.pitch,
                 reinterpret_cast<const T*>(source.first.data), source.first.stride, source.pitch,
                 rows, length);
  });
}

void transpose_elements(std::byte* target, int64_t target_pitch, const std::byte* source,
                        int64_t source_pitch, int64_t rows, int64_t columns, int64_t size) {
  with_width(size, [&]<typename T>(Tag<T>) {
    transpose_as(reinterpret_cast<T*>(target), target_pitch, reinterpret_cast<const T*>(source),
                 source_pitch, rows, columns);
  });
}

void read_into(void* values, const Line& line, int64_t count) {
  const Line computed = contiguous_line(values, compute_dtype(line.dtype));
  if (!is_converted(line.dtype)) return move_elements(computed, line, count);
  if (line.stride == 1) return widen(values, line.data, line.dtype, count);
  std::array<uint16_t, staging_length> staging;
  for (int64_t done = 0; done < count; done += staging_length) {
    const int64_t length = std::min(staging_length, count - done);
    move_elements(contiguous_line(staging.data(), line.dtype), line.from(done), length);
    widen(computed.from(done).data, staging.data(), line.dtype, length);
  }
}

void write_from(const void* values, const Line& line, int64_t count) {
  const Line computed = contiguous_line(values, compute_dtype(line.dtype));
  if (!is_converted(line.dtype)) return move_elements(line, computed, count);
  if (line.stride == 1) return narrow(line.data, values, line.dtype, count);
  std::array<uint16_t, staging_length> staging;
  for (int64_t done = 0; done < count; done += staging_length) {
    const int64_t length = std::min(staging_length, count - done);
    narrow(staging.data(), computed.from(done).data, line.dtype, length);
    move_elements(line.from(done), contiguous_line(staging.data(), line.dtype), length);
  }
}

void read_matrix(float* values, int64_t pitch, const Line& first_row, int64_t row_stride,
                 int64_t rows, int64_t columns) {
  if (row_stride != 1 || first_row.stride == 1) {
    for (int64_t row = 0; row < rows; ++row)
      read_into(values + row * pitch, first_row.moved(row * row_stride), columns);
    return;
  }
  // The columns are contiguous: a few at a time are widened, then transposed.
  std::array<float, strip * staging_length> staging;
  for (int64_t top = 0; top < rows; top += staging_length) {
    const int64_t height = std::min(staging_length, rows - top);
    for (int64_t left = 0; left < columns; left += strip) {
      const int64_t width = std::min(strip, columns - left);
      Line corner = first_row.from(left).moved(top);
      if (corner.dtype != DType::float32) {
        const int64_t together = corner.stride == height ? width : 1;
        for (int64_t i = 0; i < width; i += together)
          widen(staging.data() + i * height, corner.from(i).data, corner.dtype, height * together);
        corner = {reinterpret_cast<std::byte*>(staging.data()), height, DType::float32};
      }
      transpose_elements(reinterpret_cast<std::byte*>(values + top * pitch + left), pitch,
                         corner.data, corner.stride, width, height, sizeof(float));
    }
  }
}

void write_matrix(const float* values, int64_t pitch, const Line& first_row, int64_t row_stride,
                  int64_t rows, int64_t columns) {
  if (row_stride != 1 || first_row.stride == 1) {
    for (int64_t row = 0; row < rows; ++row)
      write_from(values + row * pitch, first_row.moved(row * row_stride), columns);
    return;
  }
  std::array<float, strip * staging_length> staging;
  for (int64_t top = 0; top < rows; top += staging_length) {
    const int64_t height = std::min(staging_length, rows - top);
    for (int64_t left = 0; left < columns; left += strip) {
      const int64_t width = std::min(strip, columns - left);
      const Line corner = first_row.from(left).moved(top);
      const float* block = values + top * pitch + left;
      if (corner.dtype == DType::float32) {
        transpose_as(reinterpret_cast<uint32_t*>(corner.data), corner.stride,
                     reinterpret_cast<const uint32_t*>(block), pitch, height, width);
        continue;
      }
      transpose_as(reinterpret_cast<uint32_t*>(staging.data()), height,
                   reinterpret_cast<const uint32_t*>(block), pitch, height, width);
      // Columns that lie end to end are narrowed as one.
      const int64_t together = corner.stride == height ? width : 1;
      for (int64_t i = 0; i < width; i += together)
        narrow(corner.from(i).data, staging.data() + i * height, corner.dtype, height * together);
    }
  }
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
