// Kernels compute on contiguous arrays of a few types. These functions bring any dtype and stride
// to that form and back, a block at a time, and do nothing where the data has it already.
// 16-bit floats are computed as float, and bools as uint8_t of 0 or 1.
//
// Two habits keep memory busy. Reductions and thin products read several distant stretches at once,
// which a core fetches faster than one. On x86-64, a result of 12 MiB or more is written past the
// cache, unless the op works in place or is bound by arithmetic.
#pragma once

#include <type_traits>

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/simd.h"
#include "backends/cpu/runs.h"
#include "backends/cpu/thread_pool.h"
#include "core/tensor/dims.h"

namespace tinsmith::cpu::TINSMITH_ISA {

// Elements at a time. A few such blocks fit in the first-level cache.
inline constexpr int64_t block_length = 1024;

// Evenly spaced elements.
struct Line {
  std::byte* data;
  int64_t stride;
  DType dtype;
  bool streams = false;  // whether writes to it should go past the cache

  // The line that starts `offset` elements on in memory.
  [[nodiscard]] Line moved(int64_t offset) const {
    return {data + offset * size_of(dtype), stride, dtype, streams};
  }
  void move(int64_t offset) { data += offset * size_of(dtype); }
  // The rest of this line.
  [[nodiscard]] Line from(int64_t index) const { return moved(index * stride); }
};

inline Line line_of(const Binding& binding, int64_t stride) {
  return {static_cast<std::byte*>(binding.host_address()), stride, binding.dtype};
}

inline Line contiguous_line(const void* data, DType dtype) {
  return {static_cast<std::byte*>(const_cast<void*>(data)), 1, dtype};
}

inline bool is_converted(DType dtype) { return dtype == DType::boolean || is_16_bit_float(dtype); }

// With its inputs, a result this large would not stay in the cache.
inline constexpr int64_t min_streamed_bytes = int64_t{12} << 20;

// For the first binding's line, of which `count` elements are written in runs of `run`. It should
// be large, no input should just have brought it into the cache, and few runs should end inside a
// cache line.
inline bool streaming_pays(Bindings bindings, const Line& line, int64_t count, int64_t run) {
  const int64_t size = size_of(line.dtype);
  if (line.stride != 1 || count * size < min_streamed_bytes) return false;
  const bool fills_lines = run * size % cache_line == 0 && bytes_to_cache_line(line.data) == 0;
  const auto is_output = [&](const Binding& input) { return input.host_address() == line.data; };
  return (fills_lines || run * size >= 32 * cache_line) &&
         std::ranges::none_of(bindings.subspan(1), is_output);
}

// That line. It streams if that pays, and it is stored as it is computed.
inline Line output_line(Bindings bindings, int64_t stride, int64_t count, int64_t run) {
  Line line = line_of(bindings[0], stride);
  line.streams = !is_converted(line.dtype) && streaming_pays(bindings, line, count, run);
  return line;
}

// How many of the `left` elements of a line to write next: at most `most`, which must make whole
// cache lines, and such that a streamed line goes on from the start of one.
inline int64_t length_to_cache_line(const Line& line, int64_t most, int64_t left) {
  if (!line.streams) return std::min(most, left);
  const auto behind = static_cast<int64_t>(reinterpret_cast<uintptr_t>(line.data) % cache_line);
  return std::min(left, behind == 0 ? most : most - behind / size_of(line.dtype));
}

inline bool is_direct(const Line& line) {
  return line.stride == 1 && !line.streams && !is_converted(line.dtype);
}

// Copies elements as they are.
void move_elements(const Line& target, const Line& source, int64_t count);

// Lines that lie `pitch` elements apart.
struct Rows {
  Line first;
  int64_t pitch;
  int64_t count;
  int64_t length;
};

// Copies many short lines, which never stream.
void move_rows(const Rows& target, const Rows& source);
// target[column][row] = source[row][column], for elements of `size` bytes. Pitches count elements.
void transpose_elements(std::byte* target, int64_t target_pitch, const std::byte* source,
                        int64_t source_pitch, int64_t rows, int64_t columns, int64_t size);

void read_into(void* values, const Line& line, int64_t count);
void write_from(const void* values, const Line& line, int64_t count);

template <typename T>
const T* read_line(const Line& line, int64_t count, T* scratch) {
  if (is_direct(line)) return reinterpret_cast<const T*>(line.data);
  read_into(scratch, line, count);
  return scratch;
}

// Where to compute a line's values, before `write_line`.
template <typename T>
T* workplace(const Line& line, T* scratch) {
  return is_direct(line) ? reinterpret_cast<T*>(line.data) : scratch;
}

inline void write_line(const void* values, const Line& line, int64_t count) {
  if (values != line.data) write_from(values, line, count);
}

// line[i] = function(sources[i]...) for floats, by way of `scratch` only if the line needs it.
template <typename Function, typename... In>
[[gnu::always_inline]] inline void transform_into(const Line& line, int64_t count, float* scratch,
                                                  const Function& function, const In*... sources) {
  if (line.streams)
    return transform_streaming(reinterpret_cast<float*>(line.data), count, function, sources...);
  float* results = workplace(line, scratch);
  transform(results, count, function, sources...);
  write_line(results, line, count);
}

// Reads lines of floats that lie `row_stride` apart into rows that lie `pitch` apart.
void read_matrix(float* values, int64_t pitch, const Line& first_row, int64_t row_stride,
                 int64_t rows, int64_t columns);

// The reverse.
void write_matrix(const float* values, int64_t pitch, const Line& first_row, int64_t row_stride,
                  int64_t rows, int64_t columns);

template <typename T>
using Tag = std::type_identity<T>;

// Calls function(Tag<T>) with the unsigned type of that many bytes.
template <typename Function>
auto with_width(int64_t size, const Function& function) {
  switch (size) {
    case 1: return function(Tag<uint8_t>());
    case 2: return function(Tag<uint16_t>());
    case 4: return function(Tag<uint32_t>());
    default: return function(Tag<uint64_t>());
  }
}

// The same with the type of an integer or bool dtype.
template <typename Function>
auto with_integer_type(DType dtype, const Function& function) {
  return with_width(size_of(dtype), [&]<typename T>(Tag<T> tag) {
    return traits(dtype).is_signed ? function(Tag<std::make_signed_t<T>>()) : function(tag);
  });
}

// The same with the compute type of any dtype but float64.
template <typename Function>
auto with_compute_type(DType dtype, const Function& function) {
  return is_float(dtype) ? function(Tag<float>()) : with_integer_type(dtype, function);
}

// The same with the storage type of a float dtype other than float64.
template <typename Function>
auto with_float_type(DType dtype, const Function& function) {
  if (dtype == DType::float32) return function(Tag<float>());
  return dtype == DType::float16 ? function(Tag<Half>()) : function(Tag<BFloat>());
}

// The type in which sums and products wrap round, where a signed overflow would be undefined.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>,
                                    std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>, T>;

}  // namespace tinsmith::cpu::TINSMITH_ISA
