#include "ops/product_layout.h"

namespace tinsmith {

ProductLayout::ProductLayout(const Product& product, const Splice* splice)
    : product_(product),
      splice_(splice),
      device_(product.out.device()),
      tensors_{&product.out, &product.a, &product.b, product.c} {
  args_.alpha = product.alpha;
  args_.beta = product.beta;
  describe();
  if (has_patches() || has_picks()) return;
  fold_batch_into_rows();
  if (!is_quantized() && args_.n < args_.m &&
      args_.n <= (device_.is_cpu() ? max_skinny_rows : max_thin_rows))
    swap_operands();
}

const char* ProductLayout::index() const {
  const auto reach = [](const Slide& slide) {
    return std::abs(slide.before) + slide.size + slide.after;
  };
  return index_type(device_, {tensors_[0], tensors_[1], tensors_[2], tensors_[3]},
                    std::max(reach(args_.patches.down), reach(args_.patches.across)));
}

std::array<Binding, 5> ProductLayout::bindings() const {
  return {unless_spliced(splice_, write(*tensors_[matrix_out])), read(*tensors_[matrix_a]),
          read(*tensors_[matrix_b]), read_optional(tensors_[matrix_c]), by_value(args_)};
}

void ProductLayout::describe() {
  const Tensor& out = *tensors_[matrix_out];
  const int rank = out.rank();
  const auto strides_at = [&](int axis) {
    std::array<int64_t, matrix_operands> strides{};
    for (size_t i = 0; i < strides.size(); ++i) {
      if (tensors_[i] != nullptr) strides[i] = broadcast_stride(*tensors_[i], axis, rank);
    }
    if (is_quantized() || (has_picks() && axis < rank - 2)) strides[matrix_b] = 0;
    if (has_patches()) strides[matrix_a] = axis == 0 ? product_.a.strides[3] : 0;
    return strides;
  };
  for (int axis = rank - 3; axis >= 0; --axis)
    add_axis(args_.batch, out.shape[axis], strides_at(axis));
  const auto rows = strides_at(rank - 2);
  const auto columns = strides_at(rank - 1);
  std::array<int64_t, matrix_operands> origins{};
  for (size_t i = 0; i < origins.size(); ++i) {
    args_.strides[i] = {rows[i], columns[i]};
    if (tensors_[i] != nullptr) origins[i] = tensors_[i]->origin();
  }
  finish_walk(args_.batch, origins);
  args_.m = out.shape.back(2);
  args_.n = out.shape.back();
  args_.k = is_quantized() ? product_.a.shape.back() : product_.b.shape.back(2);
  args_.packing = product_.packing;
  args_.panel_bytes = product_.b.shape.back();
  args_.has_picks = has_picks();
  if (has_picks()) args_.pick_stride = product_.b.strides[0];
  if (has_patches()) args_.patches = *product_.patches;
}

// Batches that share `b` are more rows of one product, if the others' strides go along.
void ProductLayout::fold_batch_into_rows() {
  Walk<matrix_operands>& batch = args_.batch;
  const Axis<matrix_operands> inner = batch.axes[0];
  if (inner.size.value == 1 || inner.strides[matrix_b] != 0) return;
  constexpr std::array with_rows = {matrix_out, matrix_a, matrix_c};
  for (const int operand : with_rows) {
    if (args_.m > 1 && inner.strides[operand] != args_.m * args_.strides[operand].row) return;
  }
  for (const int operand : with_rows) {
    if (args_.m == 1) args_.strides[operand].row = inner.strides[operand];
  }
  args_.m *= inner.size.value;
  batch.count /= inner.size.value;
  std::copy(batch.axes + 1, batch.axes + batch.rank, batch.axes);
  if (batch.rank == 1) batch.axes[0] = {make_divisor(1), {}};
  batch.rank = std::max<int64_t>(batch.rank - 1, 1);
}

// Computes the transposed product, so that the kernels need only handle few rows.
void ProductLayout::swap_operands() {
  std::swap(tensors_[matrix_a], tensors_[matrix_b]);
  std::swap(args_.m, args_.n);
  std::swap(args_.strides[matrix_a], args_.strides[matrix_b]);
  for (MatrixStrides& strides : args_.strides) std::swap(strides.row, strides.column);
  std::swap(args_.batch.origins[matrix_a], args_.batch.origins[matrix_b]);
  for (int64_t axis = 0; axis < args_.batch.rank; ++axis) {
    std::swap(args_.batch.axes[axis].strides[matrix_a], args_.batch.axes[axis].strides[matrix_b]);
  }
}

bool ProductLayout::runs_down_columns(int operand) const {
  return spacing(args_.strides[operand].row) < spacing(args_.strides[operand].column);
}

bool ProductLayout::takes_packs(int operand, bool down_columns, int64_t width) const {
  const MatrixStrides& strides = args_.strides[operand];
  return (down_columns ? strides.row : strides.column) == 1 &&
         (down_columns ? strides.column : strides.row) % width == 0 &&
         strides_are_multiples(args_.batch, operand, width) &&
         (operand != matrix_b || args_.pick_stride % width == 0) &&
         is_aligned(*tensors_[static_cast<size_t>(operand)], width);
}

int64_t ProductLayout::order_of(int operand, int64_t rows, int64_t columns) const {
  const bool turned = runs_down_columns(operand);
  const int64_t width = pack_width(tensors_[static_cast<size_t>(operand)]->dtype);
  const bool packed = takes_packs(operand, turned, width) && (turned ? rows : columns) % width == 0;
  return (turned ? order_turned : 0) | (packed ? order_packed : 0);
}

}  // namespace tinsmith
