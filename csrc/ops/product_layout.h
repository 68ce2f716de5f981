// A product as its kernels see it: its axes merged, and with few rows where it can be turned so.
#pragma once

#include "dispatch/launch.h"
#include "ops/matmul_plan.h"

namespace tinsmith {

class ProductLayout {
 public:
  explicit ProductLayout(const Product& product, const Splice* splice = nullptr);

 protected:
  // The matrix-vector kernels take this many at once.
  static constexpr int64_t max_skinny_rows = 4;

  [[nodiscard]] bool has_patches() const { return product_.patches != nullptr; }
  [[nodiscard]] bool has_picks() const { return product_.picks != nullptr; }
  [[nodiscard]] bool is_quantized() const { return product_.packing != 0; }
  // Whether a factor is no plain matrix.
  [[nodiscard]] bool is_special() const { return has_patches() || has_picks() || is_quantized(); }
  [[nodiscard]] DType dtype() const { return tensors_[matrix_a]->dtype; }
  [[nodiscard]] const char* out_type() const { return shader_type(tensors_[matrix_out]->dtype); }
  [[nodiscard]] int64_t outputs() const { return args_.batch.count * args_.m * args_.n; }
  [[nodiscard]] const char* index() const;
  [[nodiscard]] std::array<Binding, 5> bindings() const;
  [[nodiscard]] bool runs_down_columns(int operand) const;
  [[nodiscard]] bool takes_packs(int operand, bool down_columns, int64_t width) const;
  [[nodiscard]] int64_t order_of(int operand, int64_t rows, int64_t columns) const;

  const Product& product_;
  const Splice* splice_;
  Device& device_;
  std::array<const Tensor*, matrix_operands> tensors_;
  MatmulArgs args_{};

 private:
  void describe();
  void fold_batch_into_rows();
  void swap_operands();
};

}  // namespace tinsmith
