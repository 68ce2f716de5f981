#include "args/matmul.h"

#include "backends/cpu/kernels/families.h"
#include "backends/cpu/kernels/products.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

constexpr int64_t max_skinny_rows = 4;
constexpr int64_t min_vector_run = 16;

// The block of one batch's output that a task computes.
class Block {
 public:
  Block(Bindings bindings, int64_t task, int64_t height, int64_t width)
      : bindings_(bindings), args_(bindings.back().as<MatmulArgs>()) {
    const int64_t across = ceil_div(args_.n, width);
    const int64_t down = ceil_div(args_.m, height);
    left_ = task % across * width;
    top_ = task / across % down * height;
    starts_ = locate(args_.batch, task / across / down);
    rows = std::min(height, args_.m - top_);
    columns = std::min(width, args_.n - left_);
    depth = args_.k;
  }

  [[nodiscard]] Line a_row(int64_t row, int64_t k) const { return row_of(matrix_a, top_ + row, k); }
  [[nodiscard]] Line b_row(int64_t k) const { return row_of(matrix_b, k, left_); }
  [[nodiscard]] int64_t row_stride(size_t operand) const { return args_.strides[operand].row; }

  // Scales one row's sums in place, adds c, and writes them.
  template <typename T>
  void write_row(int64_t row, T* sums) const {
    const auto factor = [](const Factor& own) {
      return std::is_integral_v<T> ? static_cast<Wrapping<T>>(own.integer)
                                   : static_cast<Wrapping<T>>(own.real);
    };
    const Wrapping<T> alpha = factor(args_.alpha);
    const Wrapping<T> beta = factor(args_.beta);
    if (args_.beta.is_zero != 0) {
      for (int64_t i = 0; i < columns; ++i) sums[i] = static_cast<T>(alpha * sums[i]);
    } else {
      std::array<T, block_length> scratch;
      const T* c = read_line(row_of(matrix_c, top_ + row, left_), columns, scratch.data());
      for (int64_t i = 0; i < columns; ++i) sums[i] = static_cast<T>(alpha * sums[i] + beta * c[i]);
    }
    write_from(sums, row_of(matrix_out, top_ + row, left_), columns);
  }

  int64_t rows;
  int64_t columns;
  int64_t depth;

 private:
  [[nodiscard]] Line row_of(size_t operand, int64_t row, int64_t column) const {
    const MatrixStrides& strides = args_.strides[operand];
    return line_of(bindings_[operand], strides.column)
        .moved(starts_[operand] + row * strides.row)
        .from(column);
  }

  Bindings bindings_;
  const MatmulArgs& args_;
  int64_t top_;
  int64_t left_;
  Offsets<matrix_operands> starts_;
};

void for_each_block(Bindings bindings, int64_t height, int64_t width,
                    void (*compute)(const Block&)) {
  const auto& args = bindings.back().as<MatmulArgs>();
  const int64_t tasks = args.batch.count * ceil_div(args.m, height) * ceil_div(args.n, width);
  const int64_t cost = ceil_div(std::min(height, args.m), 4) * std::min(width, args.n) *
                       std::min(args.k + 1, min_parallel_work);
  parallel_for(tasks, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) compute(Block(bindings, task, height, width));
  });
}

// Both operands are widened into the cache, a slab of k at a time.
struct Tiled {
  static constexpr int64_t height = 192;
  static constexpr int64_t width = 256;
  static constexpr int64_t slab = 256;
  // Rows a power of two apart would fall in the same cache sets.
  static constexpr int64_t pitch = 256 + 16;

  std::array<float, height * pitch> a;
  std::array<float, slab * pitch> b;
  std::array<float, height * pitch> sums;

  static void compute(const Block& block) {
    auto& [a, b, sums] = *scratch_for<Tiled>();
    const int64_t padded = round_up(block.columns, panel_width);
    for (int64_t row = 0; row < block.rows; ++row)
      std::fill_n(sums.data() + row * pitch, padded, 0.0F);
    for (int64_t k = 0; k < block.depth; k += slab) {
      const int64_t depth = std::min(slab, block.depth - k);
      read_matrix(a.data(), pitch, block.a_row(0, k), block.row_stride(matrix_a), block.rows,
                  depth);
      read_matrix(b.data(), pitch, block.b_row(k), block.row_stride(matrix_b), depth,
                  block.columns);
      for (int64_t row = 0; row < depth && padded > block.columns; ++row) {
        std::fill(b.data() + row * pitch + block.columns, b.data() + row * pitch + padded, 0.0F);
      }
      for (int64_t left = 0; left < padded; left += panel_width) {
        multiply_panel(sums.data() + left, pitch, {a.data(), pitch, 1}, b.data() + left, pitch,
                       block.rows, depth);
      }
    }
    for (int64_t row = 0; row < block.rows; ++row) block.write_row(row, sums.data() + row * pitch);
  }
};

// Calls use(rows, index of the first) on all the lines at once if they are contiguous, else on
// each in turn, gathered.
template <typename Use>
void with_contiguous(const Rows& lines, const Use& use) {
  if (lines.first.stride == 1) return use(lines, 0);
  auto* gathered = scratch_for<float>(lines.length);
  for (int64_t line = 0; line < lines.count; ++line) {
    read_into(gathered, lines.first.moved(line * lines.pitch), lines.length);
    use({{reinterpret_cast<std::byte*>(gathered), 1, DType::float32}, 0, 1, lines.length}, line);
  }
}

// Few rows: `b` is read in place, in slabs small enough for each row to find them in the cache.
template <bool BY_DOTS>
void compute_skinny(const Block& block) {
  constexpr int64_t slab = BY_DOTS ? 4096 : 128;
  alignas(64) std::array<float, slab> scratch;
  alignas(64) std::array<float, block_length> partial;
  alignas(64) std::array<float, max_skinny_rows * block_length> sums;
  std::fill_n(sums.data(), block.rows * block.columns, 0.0F);
  for (int64_t k = 0; k < block.depth; k += slab) {
    const int64_t depth = std::min(slab, block.depth - k);
    const Line b = block.b_row(k);
    const int64_t k_stride = block.row_stride(matrix_b);
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* a = read_line(block.a_row(row, k), depth, scratch.data());
      float* own = sums.data() + row * block.columns;
      if (BY_DOTS) {
        with_contiguous(
            {{b.data, k_stride, b.dtype}, b.stride, block.columns, depth},
            [&](const Rows& columns, int64_t first) { add_dots(own + first, columns, a); });
        continue;
      }
      // A slab is summed apart, which keeps the rounding error of a long k small.
      std::fill_n(partial.data(), block.columns, 0.0F);
      with_contiguous({b, k_stride, depth, block.columns}, [&](const Rows& rows, int64_t first) {
        add_scaled_rows(partial.data(), rows, a + first);
      });
      transform(own, block.columns, plus, static_cast<const float*>(own),
                static_cast<const float*>(partial.data()));
    }
  }
  for (int64_t row = 0; row < block.rows; ++row)
    block.write_row(row, sums.data() + row * block.columns);
}

// Wrapping arithmetic is the same for both signs.
template <typename T>
void compute_integers(const Block& block) {
  std::array<T, block_length> scratch;
  std::array<T, max_skinny_rows * block_length> sums;
  const int64_t columns = block.columns;
  std::fill_n(sums.data(), block.rows * columns, T{0});
  for (int64_t k = 0; k < block.depth; ++k) {
    const T* b = read_line(block.b_row(k), columns, scratch.data());
    for (int64_t row = 0; row < block.rows; ++row) {
      const Wrapping<T> factor = *reinterpret_cast<const T*>(block.a_row(row, k).data);
      T* own = sums.data() + row * columns;
      for (int64_t i = 0; i < columns; ++i) own[i] = static_cast<T>(own[i] + factor * b[i]);
    }
  }
  for (int64_t row = 0; row < block.rows; ++row) block.write_row(row, sums.data() + row * columns);
}

// Vectors run along the faster axis of `b`, unless that is too short to fill them.
bool goes_by_dots(const MatmulArgs& args) {
  if (std::min(args.k, args.n) < min_vector_run) return args.k >= args.n;
  return std::abs(args.strides[matrix_b].row) < std::abs(args.strides[matrix_b].column);
}

void matmul(Bindings bindings) {
  const auto& args = bindings.back().as<MatmulArgs>();
  const DType dtype = bindings[matrix_a].dtype;

  // Narrower blocks where the threads would not each get one. No sum's order depends on it.
  const auto width_for = [&](int64_t height, int64_t widest) {
    const int64_t across = ceil_div(thread_count(), args.batch.count * ceil_div(args.m, height));
    const int64_t blocks = round_up(ceil_div(args.n, widest), across);
    return round_up(ceil_div(args.n, blocks), 32);
  };
  if (!is_float(dtype)) {
    const auto compute =
        with_width(size_of(dtype), []<typename T>(Tag<T>) { return &compute_integers<T>; });
    for_each_block(bindings, max_skinny_rows, width_for(max_skinny_rows, block_length), compute);
  } else if (args.m <= max_skinny_rows && goes_by_dots(args)) {
    for_each_block(bindings, max_skinny_rows, 32, compute_skinny<true>);
  } else if (args.m <= max_skinny_rows) {
    for_each_block(bindings, max_skinny_rows, width_for(max_skinny_rows, block_length),
                   compute_skinny<false>);
  } else {
    const int64_t height = round_up(ceil_div(args.m, ceil_div(args.m, Tiled::height)), 12);
    for_each_block(bindings, height, width_for(height, Tiled::width), Tiled::compute);
  }
}

}  // namespace

void add_matmul_kernels(KernelTable& table) { table[Op::matmul] = matmul; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
