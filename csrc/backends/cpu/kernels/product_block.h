// What the kernels of a product share: how it is cut into tasks, and how their sums are written.
#pragma once

#include <memory>

#include "args/matmul.h"
#include "args/quantized.h"
#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/kernels/patches.h"

namespace tinsmith::cpu::TINSMITH_ISA {

inline constexpr int64_t widest_block = 4096;

// One thread's part in the ops that are fused after a product. Their bindings come before its
// arguments.
struct Epilogue {
  explicit Epilogue(Bindings bindings)
      : chain(bindings.first(bindings.size() - 1).subspan(matrix_operands)) {}

  static std::unique_ptr<Epilogue> of(Bindings bindings) {
    const bool has_picks = bindings.back().as<MatmulArgs>().has_picks != 0;
    return bindings.size() > matrix_operands + 1 && !has_picks
               ? std::make_unique<Epilogue>(bindings)
               : nullptr;
  }

  Chain chain;
  alignas(cache_line) std::array<float, widest_block> row;
};

// The block of one batch's output that a task computes.
class ProductBlock {
 public:
  ProductBlock(Bindings bindings, int64_t task, int64_t height, int64_t width,
               Epilogue* epilogue = nullptr)
      : bindings_(bindings), epilogue_(epilogue), args_(bindings.back().as<MatmulArgs>()) {
    const int64_t across = ceil_div(args_.n, width);
    const int64_t down = ceil_div(args_.m, height);
    left_ = task % across * width;
    top_ = task / across % down * height;
    const int64_t batch = task / across / down;
    starts_ = locate(args_.batch, batch);
    if (args_.has_picks != 0)
      starts_[matrix_b] +=
          static_cast<const int32_t*>(bindings[matrix_operands].host_address())[batch] *
          args_.pick_stride;
    first_row = batch * args_.m + top_;
    rows = std::min(height, args_.m - top_);
    columns = std::min(width, args_.n - left_);
    depth = args_.k;
  }

  [[nodiscard]] Line a_row(int64_t row, int64_t k) const { return row_of(matrix_a, top_ + row, k); }
  [[nodiscard]] Line b_row(int64_t k) const { return row_of(matrix_b, k, left_); }
  [[nodiscard]] int64_t row_stride(size_t operand) const { return args_.strides[operand].row; }

  // Of quantised weights, whose first column starts a panel.
  [[nodiscard]] const std::byte* panels() const {
    return row_of(matrix_b, 0, 0).data + left_ / panel_rows * args_.panel_bytes;
  }

  [[nodiscard]] bool has_patches() const { return args_.patches.channels.value != 0; }

  // `count` columns of its rows of `a`, from k on, as floats.
  void read_a(float* values, int64_t pitch, int64_t k, int64_t count) const {
    if (!has_patches())
      return read_matrix(values, pitch, a_row(0, k), row_stride(matrix_a), rows, count);
    const Line images = line_of(bindings_[matrix_a], 1).moved(starts_[matrix_a]);
    read_patches(values, pitch, images, args_.patches, {top_, rows}, {k, count});
  }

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
      for (int64_t first = 0; first < columns; first += block_length) {
        const int64_t count = std::min(block_length, columns - first);
        const T* c = read_line(row_of(matrix_c, top_ + row, left_ + first), count, scratch.data());
        T* own = sums + first;
        for (int64_t i = 0; i < count; ++i) own[i] = static_cast<T>(alpha * own[i] + beta * c[i]);
      }
    }
    write_from(sums, out_row(row), columns);
    pass_on(row);
  }

  // The same for all rows of floats, which lie `pitch` apart.
  void write_rows(float* sums, int64_t pitch) const {
    const Line out = out_row(0);
    const bool adds = args_.beta.is_zero == 0;
    const Line c = adds ? row_of(matrix_c, top_, left_) : out;
    if (!is_direct(out) || !is_direct(c)) {
      for (int64_t row = 0; row < rows; ++row) write_row(row, sums + row * pitch);
      return;
    }
    // Short rows can't afford a call each.
    const float alpha = args_.alpha.real;
    const float beta = args_.beta.real;
    const int64_t out_pitch = epilogue_ != nullptr ? 0 : row_stride(matrix_out);
    for (int64_t row = 0; row < rows; ++row) {
      float* target = reinterpret_cast<float*>(out.data) + row * out_pitch;
      const float* own = sums + row * pitch;
      if (adds) {
        transform(
            target, columns, [=](Floats sum, Floats added) { return alpha * sum + beta * added; },
            own, reinterpret_cast<const float*>(c.data) + row * row_stride(matrix_c));
      } else {
        transform(target, columns, [=](Floats sum) { return alpha * sum; }, own);
      }
      pass_on(row);
    }
  }

  int64_t first_row;  // among those of all the batches
  int64_t rows;
  int64_t columns;
  int64_t depth;

 private:
  [[nodiscard]] Line out_row(int64_t row) const {
    return epilogue_ != nullptr
               ? contiguous_line(epilogue_->row.data(), bindings_[matrix_out].dtype)
               : row_of(matrix_out, top_ + row, left_);
  }

  // The output is then contiguous, so its offsets are the chain's indices.
  void pass_on(int64_t row) const {
    if (epilogue_ == nullptr) return;
    const int64_t first = starts_[matrix_out] + (top_ + row) * row_stride(matrix_out) + left_;
    epilogue_->chain.follow(first, columns, out_row(row));
  }

  [[nodiscard]] Line row_of(size_t operand, int64_t row, int64_t column) const {
    const MatrixStrides& strides = args_.strides[operand];
    return line_of(bindings_[operand], strides.column)
        .moved(starts_[operand] + row * strides.row)
        .from(column);
  }

  Bindings bindings_;
  Epilogue* epilogue_;
  const MatmulArgs& args_;
  int64_t top_;
  int64_t left_;
  Offsets<matrix_operands> starts_;
};

template <typename Compute>
void for_each_block(Bindings bindings, int64_t height, int64_t width, const Compute& compute) {
  const auto& args = bindings.back().as<MatmulArgs>();
  const int64_t tasks = args.batch.count * ceil_div(args.m, height) * ceil_div(args.n, width);
  const int64_t cost = ceil_div(std::min(height, args.m), 4) * std::min(width, args.n) *
                       std::min(args.k + 1, min_parallel_work);
  parallel_for(tasks, cost, [&](int64_t begin, int64_t end) {
    const std::unique_ptr<Epilogue> epilogue = Epilogue::of(bindings);
    for (int64_t task = begin; task < end; ++task)
      compute(ProductBlock(bindings, task, height, width, epilogue.get()));
  });
}

// Narrower blocks where the threads would not each get one. No sum's order depends on it.
inline int64_t width_for(const MatmulArgs& args, int64_t height, int64_t widest,
                         int64_t step = 32) {
  const int64_t across = ceil_div(thread_count(), args.batch.count * ceil_div(args.m, height));
  const int64_t blocks = round_up(ceil_div(args.n, widest), across);
  return round_up(ceil_div(args.n, blocks), step);
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
