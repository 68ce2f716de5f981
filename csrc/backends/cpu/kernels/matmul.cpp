#include "backends/cpu/kernels/product_block.h"
#include "backends/cpu/kernels/thin_products.h"
#include "backends/cpu/thin_way.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

constexpr int64_t max_skinny_rows = 4;
constexpr int64_t min_vector_run = 16;

// Both operands are widened into the cache, a slab of k at a time.
struct Tiled {
  static constexpr int64_t height = 192;
  static constexpr int64_t width = 256;
  static constexpr int64_t slab = 256;
  // Rows a power of two apart would fall in the same cache sets.
  static constexpr int64_t pitch = 256 + 16;
  // Rows of `a` that are shorter than this, or are read only once, are left where they are.
  static constexpr int64_t min_copied_depth = 64;

  std::array<float, height * pitch> a;
  std::array<float, slab * pitch> b;
  std::array<float, height * pitch> sums;

  static void compute(const ProductBlock& block) {
    auto& [a, b, sums] = *scratch_for<Tiled>();
    const int64_t padded = round_up(block.columns, panel_width);
    std::fill_n(sums.data(), block.rows * padded, 0.0F);
    for (int64_t k = 0; k < block.depth; k += slab) {
      const int64_t depth = std::min(slab, block.depth - k);
      const Line a_row = block.a_row(0, k);
      FloatMatrix factors = {a.data(), pitch, 1};
      if (!block.has_patches() && is_direct(a_row) &&
          (depth < min_copied_depth || padded == panel_width)) {
        factors = {reinterpret_cast<const float*>(a_row.data), block.row_stride(matrix_a), 1};
      } else {
        block.read_a(a.data(), pitch, k, depth);
      }
      read_matrix(b.data(), pitch, block.b_row(k), block.row_stride(matrix_b), depth,
                  block.columns);
      for (int64_t row = 0; row < depth && padded > block.columns; ++row) {
        std::fill(b.data() + row * pitch + block.columns, b.data() + row * pitch + padded, 0.0F);
      }
      for (int64_t left = 0; left < padded; left += panel_width) {
        multiply_panel(sums.data() + left, padded, factors, b.data() + left, pitch, block.rows,
                       depth);
      }
    }
    block.write_rows(sums.data(), padded);
  }
};

// Up to max_thin_rows of `a`, against a `b` that is contiguous one way and is read in place.
template <bool BY_DOTS>
void compute_thin(const ProductBlock& block) {
  constexpr int64_t slab = BY_DOTS ? 1024 : strip_depth;
  // Rows a power of two apart would fall in the same cache sets.
  constexpr int64_t a_pitch = BY_DOTS ? slab + 16 : slab;
  const int64_t pitch = round_up(block.columns, 4 * panel_width) + panel_width;
  float* const a = scratch_for<float>(block.rows * (a_pitch + pitch));
  float* const sums = a + block.rows * a_pitch;
  std::fill_n(sums, block.rows * pitch, 0.0F);
  const int64_t step = round_up(ceil_div(block.depth, ceil_div(block.depth, slab)), 16);
  for (int64_t k = 0; k < block.depth; k += step) {
    const int64_t depth = std::min(step, block.depth - k);
    block.read_a(a, a_pitch, k, depth);
    for (int64_t row = 0; row < block.rows && depth % lanes != 0; ++row)
      std::fill(a + row * a_pitch + depth, a + row * a_pitch + round_up(depth, lanes), 0.0F);
    const Line b = block.b_row(k);
    if (BY_DOTS) {
      add_thin_dots(sums, pitch, {a, a_pitch, block.rows},
                    {{b.data, 1, b.dtype}, b.stride, block.columns, depth});
    } else {
      add_thin_strips(sums, pitch, {a, a_pitch, block.rows},
                      {b, block.row_stride(matrix_b), depth, block.columns});
    }
  }
  block.write_rows(sums, pitch);
}

// For fewer rows still, `b` is read in place if it can be. These are one task's sums, a row after
// another.
using SkinnySums = std::array<float, max_skinny_rows * widest_block>;

// Calls use(rows, index of the first) on all the lines, a few at a time if they must be gathered,
// or if they are to be used again while they are in the cache.
template <typename Use>
void with_contiguous(const Rows& lines, bool reused, const Use& use) {
  const bool in_place = lines.first.stride == 1;
  const int64_t together =
      in_place && !reused ? lines.count : round_up(ceil_div(8192, lines.length), 8);
  for (int64_t first = 0; first < lines.count; first += together) {
    Rows some = {lines.first.moved(first * lines.pitch), lines.pitch,
                 std::min(together, lines.count - first), lines.length};
    if (!in_place) {
      auto* gathered = scratch_for<float>(some.count * some.length);
      for (int64_t line = 0; line < some.count; ++line)
        read_into(gathered + line * some.length, some.first.moved(line * some.pitch), some.length);
      some.first = {reinterpret_cast<std::byte*>(gathered), 1, DType::float32};
      some.pitch = some.length;
    }
    use(some, first);
  }
}

// Adds the products from k = `begin` to `end` to the sums. A slab of k is summed apart, which keeps
// the rounding error small.
template <bool BY_DOTS>
void add_skinny(const ProductBlock& block, int64_t begin, int64_t end, float* sums) {
  constexpr int64_t slab = BY_DOTS ? 4096 : 256;
  alignas(cache_line) std::array<std::array<float, slab>, max_skinny_rows> scratch;
  alignas(cache_line) std::conditional_t<BY_DOTS, std::array<float, 1>, SkinnySums> partial;
  const int64_t count = block.rows * block.columns;
  for (int64_t k = begin; k < end; k += slab) {
    const int64_t depth = std::min(slab, end - k);
    const Line b = block.b_row(k);
    const int64_t k_stride = block.row_stride(matrix_b);
    std::array<const float*, max_skinny_rows> a{};
    for (int64_t row = 0; row < block.rows; ++row)
      a.data()[row] = read_line(block.a_row(row, k), depth, scratch.data()[row].data());
    if (BY_DOTS) {
      with_contiguous({{b.data, k_stride, b.dtype}, b.stride, block.columns, depth}, block.rows > 1,
                      [&](const Rows& columns, int64_t first) {
                        for (int64_t row = 0; row < block.rows; ++row)
                          add_dots(sums + row * block.columns + first, columns, a.data()[row]);
                      });
      continue;
    }
    float* own = k == begin ? sums : partial.data();
    if (own != sums) std::fill_n(own, count, 0.0F);
    with_contiguous({b, k_stride, depth, block.columns}, block.rows > 1,
                    [&](const Rows& rows, int64_t first) {
                      for (int64_t row = 0; row < block.rows; ++row)
                        add_scaled_rows(own + row * block.columns, rows, a.data()[row] + first);
                    });
    if (own != sums)
      transform(sums, count, plus, static_cast<const float*>(sums), static_cast<const float*>(own));
  }
}

template <bool BY_DOTS>
void compute_skinny(const ProductBlock& block) {
  alignas(cache_line) SkinnySums sums;
  std::fill_n(sums.data(), block.rows * block.columns, 0.0F);
  add_skinny<BY_DOTS>(block, 0, block.depth, sums.data());
  block.write_rows(sums.data(), block.columns);
}

// Where the outputs are too few to share out, k is. The cut follows from the shape alone, so the
// bits don't depend on the threads.
template <bool BY_DOTS>
void compute_skinny_in_parts(Bindings bindings, int64_t width, int64_t parts) {
  const auto& args = bindings.back().as<MatmulArgs>();
  const int64_t blocks = args.batch.count * ceil_div(args.n, width);
  const int64_t part_length = round_up(ceil_div(args.k, parts), 8);
  const int64_t size = round_up(args.m * width, cache_line / int64_t{sizeof(float)});
  const std::unique_ptr<float[]> partials(new float[static_cast<size_t>(blocks * parts * size)]);
  parallel_for(blocks * parts, width * part_length, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t k = task % parts * part_length;
      float* sums = partials.get() + task * size;
      std::fill_n(sums, size, 0.0F);
      add_skinny<BY_DOTS>(ProductBlock(bindings, task / parts, max_skinny_rows, width), k,
                          std::min(k + part_length, args.k), sums);
    }
  });
  const std::unique_ptr<Epilogue> epilogue = Epilogue::of(bindings);
  for (int64_t block = 0; block < blocks; ++block) {
    float* sums = partials.get() + block * parts * size;
    for (int64_t part = 1; part < parts; ++part)
      transform(sums, size, plus, static_cast<const float*>(sums),
                static_cast<const float*>(sums + part * size));
    const ProductBlock whole(bindings, block, max_skinny_rows, width, epilogue.get());
    whole.write_rows(sums, whole.columns);
  }
}

// Wrapping arithmetic is the same for both signs.
template <typename T>
void compute_integers(const ProductBlock& block) {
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
  const MatrixStrides& b = args.strides[matrix_b];
  if (std::min(args.k, args.n) >= min_vector_run) return std::abs(b.row) < std::abs(b.column);
  if (b.row == 1 && args.k >= lanes) return true;
  const bool has_quick_rows = b.column == 1 && (args.n >= lanes || (args.n > 1 && b.row == args.n));
  return args.k >= args.n && !has_quick_rows;
}

void multiply_skinny(Bindings bindings) {
  // Elements of `b` to a task: enough for its streams to be long.
  constexpr int64_t task_size = 262144;
  constexpr int64_t wanted_tasks = 32;
  const auto& args = bindings.back().as<MatmulArgs>();
  const int64_t depth = std::max<int64_t>(args.k, 1);
  if (goes_by_dots(args)) {
    const int64_t parts = std::min(wanted_tasks / (args.batch.count * ceil_div(args.n, 8)),
                                   args.k / min_parallel_work);
    if (parts > 1)
      return compute_skinny_in_parts<true>(bindings, std::min<int64_t>(args.n, 8), parts);
    const int64_t widest = std::clamp<int64_t>(task_size / depth, 32, block_length);
    return for_each_block(bindings, max_skinny_rows, width_for(args, max_skinny_rows, widest, 16),
                          &compute_skinny<true>);
  }
  const int64_t widest = args.k < min_vector_run ? block_length : widest_block;
  const int64_t across = ceil_div(args.n, widest);
  const int64_t width = std::min(args.n, round_up(ceil_div(args.n, across), 32));
  // Each part leaves a row of sums to add, so only the first few may be short.
  const int64_t most_parts =
      std::min({wanted_tasks / (args.batch.count * across), ceil_div(args.k * width, task_size),
                args.k / 32, std::max<int64_t>(args.k / 256, 8)});
  // A power of two goes evenly into most counts of threads.
  const auto parts = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most_parts)));
  if (parts > 1) return compute_skinny_in_parts<false>(bindings, width, parts);
  for_each_block(bindings, max_skinny_rows, width, &compute_skinny<false>);
}

void matmul(Bindings bindings) {
  const auto& args = bindings.back().as<MatmulArgs>();
  const DType dtype = bindings[matrix_a].dtype;
  if (!is_float(dtype)) {
    const auto compute =
        with_width(size_of(dtype), []<typename T>(Tag<T>) { return &compute_integers<T>; });
    for_each_block(bindings, max_skinny_rows, width_for(args, max_skinny_rows, block_length),
                   compute);
  } else if (const auto thin = thin_way(args)) {
    const bool by_dots = *thin == ThinWay::dots;
    // Strips are wide, for long runs of `b`, as far as their sums stay in the second-level cache.
    constexpr int64_t cached_sums = 49152;
    const int64_t widest = by_dots ? 512 : std::min(widest_block, cached_sums / args.m);
    for_each_block(bindings, max_thin_rows, width_for(args, max_thin_rows, widest),
                   by_dots ? &compute_thin<true> : &compute_thin<false>);
  } else if (args.m <= max_skinny_rows && args.patches.channels.value == 0) {
    multiply_skinny(bindings);
  } else {
    const int64_t height = round_up(ceil_div(args.m, ceil_div(args.m, Tiled::height)), 12);
    for_each_block(bindings, height, width_for(args, height, Tiled::width), &Tiled::compute);
  }
}

}  // namespace

void add_matmul_kernels(KernelTable& table) { table[Op::matmul] = matmul; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
