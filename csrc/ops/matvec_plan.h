// The kernels of shaders/matvec.metal: products of a few rows, and sums of a cut product's parts.
#pragma once

#include "ops/product_layout.h"

namespace tinsmith {

class MatvecPlan : public ProductLayout {
 public:
  using ProductLayout::ProductLayout;

 protected:
  void run_skinny();
  void add_parts(const Scratch& partials);
  // Of one row against weights that run along k.
  std::optional<RowProduct> as_plain_row();

 private:
  [[nodiscard]] int64_t skinny_width() const { return std::min<int64_t>(pack_width(dtype()), 8); }
  [[nodiscard]] int64_t skinny_rows() const { return args_.m == 1 ? 1 : max_skinny_rows; }
  [[nodiscard]] int64_t row_blocks() const {
    return ceil_div(args_.m, skinny_rows()) * args_.batch.count;
  }
  [[nodiscard]] int64_t chunks_across() const { return ceil_div(args_.n, skinny_width()); }
  [[nodiscard]] int64_t threads_across() const {
    return std::min<int64_t>(ceil_power_of_two(chunks_across()), simd_width / 2);
  }
  [[nodiscard]] bool is_plain_row() const {
    return args_.m == 1 && args_.batch.count == 1 && args_.parts == 1 && args_.a_packed != 0 &&
           args_.b_packed != 0 && args_.k % skinny_width() == 0;
  }
  // Of the first launch, which may only leave partial sums.
  [[nodiscard]] Splice::Side first_side() const {
    return args_.parts > 1 ? Splice::input_side : Splice::both_sides;
  }

  void cut_into_parts(int64_t groups, int64_t step);
  void cut_skinny();
  int64_t share_dots(int64_t teams, int64_t threads);
  Plan plan_dots(int64_t threads);
  Plan plan_scaled_rows(int64_t threads);
};

}  // namespace tinsmith
