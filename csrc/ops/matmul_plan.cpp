// Picks a product's kernel. cuBLASLt takes those of over 16 rows that it can, and fewer rows stream
// the weights through tiles. A product with too few tiles to fill the GPU is cut along k.
#include "ops/matmul_plan.h"

#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/launch.h"
#include "ops/map.h"
#include "ops/matvec_plan.h"
#include "ops/quantized_plan.h"
#include "ops/tile_tables.h"

namespace tinsmith {
namespace {

constexpr int64_t max_streaming_rows = 16;
constexpr int64_t min_streamed_weights = int64_t{1} << 23;
constexpr int64_t min_aligned_side = 1024;
constexpr int64_t min_epilogue_row = 128;

// A copy whose rows are filled up with zeros, to whole cache lines.
Tensor with_aligned_rows(const Tensor& tensor) {
  constexpr int64_t line_bytes = 128;
  const int last = tensor.rank() - 1;
  Dims shape = tensor.shape;
  shape[last] = round_up(shape[last], line_bytes / tensor.itemsize());
  Tensor copy = empty(shape, tensor.dtype, tensor.device());
  copy_into(tensor, slice(copy, last, 0, tensor.shape[last]));
  if (shape[last] > tensor.shape[last]) {
    const Tensor rest = slice(copy, last, tensor.shape[last], shape[last] - tensor.shape[last]);
    fill(rest, Scalar::of_real(0));
  }
  return copy;
}

class ProductPlan : public MatvecPlan {
 public:
  using MatvecPlan::MatvecPlan;

  void run() {
    if (device_.is_cpu() && (is_quantized() || has_picks())) return run_special_on_cpu();
    if (is_quantized() && thin_quantized().can_run()) return run_thin_quantized();
    if (is_special() && !device_.is_cpu()) {
      if (!run_tiled()) fail(ErrorKind::device, "no product's tiles fit on ", device_);
      return;
    }
    if (streams_weights() && run_tiled()) return;
    if (splice_ == nullptr && asks_vendor() && run_by_vendor()) return;
    if (device_.is_cpu()) return run_on_cpu(Op::matmul, bindings(), splice_);
    if (is_tiled() && gains_by_aligning()) return run_aligned();
    if (is_tiled() && run_tiled()) return;
    run_skinny();
  }

  // Only our own kernels take one. The CPU's run it on each row of a block, which must be long.
  bool takes_epilogue() {
    if (has_picks()) return false;
    if (!device_.is_cpu()) return streams_weights() || !asks_vendor();
    args_.beta = Factor::zero();
    return is_float(dtype()) && args_.n >= min_epilogue_row &&
           args_.strides[matrix_out].column == 1 &&
           (!asks_vendor() || device_.vendor_gemm(bindings()) == nullptr);
  }

  std::optional<RowProduct> as_row() {
    if (is_quantized() && !has_picks() && !device_.is_cpu() && args_.m * args_.batch.count == 1) {
      thin_quantized().share_panels();
      return RowProduct{args_, 1, 1, usable_threads(device_), thin_quantized().by_quads()};
    }
    if (device_.is_cpu() || is_special() || !is_float(dtype()) || args_.m != 1 || args_.k == 0 ||
        streams_weights() || !runs_down_columns(matrix_b))
      return std::nullopt;
    return as_plain_row();
  }

 private:
  [[nodiscard]] bool is_tiled() const {
    return is_float(dtype()) && args_.m > max_skinny_rows && args_.k > 0;
  }
  [[nodiscard]] bool asks_vendor() const {
    return is_tiled() && !is_special() && device_.limits().vendor_gemm && args_.alpha.is_zero == 0;
  }

  bool run_by_vendor() {
    if (const Pipeline* pipeline = device_.vendor_gemm(bindings())) {
      device_.stream().submit({*pipeline, {}, bindings()});
      return true;
    }
    if (tensors_[matrix_c] == nullptr) return false;
    // The vendor may still take a product that adds to its own output. With 16 bits and a beta of 1
    // that is rounded twice, so then it subtracts the negated `c`.
    const Tensor& out = *tensors_[matrix_out];
    const Tensor& c = *tensors_[matrix_c];
    const bool negates = out.itemsize() == 2 && args_.beta.real == 1;
    MatmulArgs in_place = args_;
    if (negates) in_place.beta.real = -1;
    in_place.strides[matrix_c] = in_place.strides[matrix_out];
    in_place.batch.origins[matrix_c] = in_place.batch.origins[matrix_out];
    for (auto& axis : in_place.batch.axes) axis.strides[matrix_c] = axis.strides[matrix_out];
    std::array<Binding, 5> adding = bindings();
    adding[matrix_c] = read(out);
    adding.back() = by_value(in_place);
    const Pipeline* pipeline = device_.vendor_gemm(adding);
    if (pipeline == nullptr) return false;
    if (negates) {
      const MapInput input = {&c, c.dtype};
      run_map(Op::negative, c.dtype, out, out.dtype, {&input, 1});
    } else if (!same_elements(c, out)) {
      copy_into(c, out);
    }
    device_.stream().submit({*pipeline, {}, adding});
    return true;
  }

  // Where tiles are fetched in the background, a few rows of them read large weights faster than
  // the matrix-vector kernels or the vendor's. One row is as quick as dots, and else gains only if
  // the tiles fill the cores once, with k uncut.
  [[nodiscard]] bool streams_weights() const {
    if (device_.limits().matrix_unit < tiles::mma || !is_float(dtype()) || is_special())
      return false;
    if (args_.m > max_streaming_rows || args_.k * args_.n < min_streamed_weights) return false;
    const int64_t order = order_of(matrix_b, args_.k, args_.n);
    if (args_.m > 1 || order != order_packed) return args_.m > 1 && (order & order_packed) != 0;
    const std::vector<ProductCut> cuts =
        product_cuts(device_.limits(), dtype(), {args_.batch.count, args_.m, args_.n, args_.k});
    const int64_t cores = device_.limits().cores;
    return !cuts.empty() && cuts[0].part_length >= args_.k && 3 * cuts[0].groups >= 4 * cores &&
           cuts[0].groups <= cuts[0].tile->resident * cores;
  }

  // Tensor cores outrun the fetches of rows that start inside a 32-byte sector, or hold no whole
  // packs. Where each element is used often, an aligned copy costs less.
  [[nodiscard]] bool gains_by_aligning() const {
    const auto is_quick = [&](int operand, int64_t rows, int64_t columns) {
      const MatrixStrides& strides = args_.strides[operand];
      return (order_of(operand, rows, columns) & order_packed) != 0 &&
             (strides.row * strides.column) % (2 * pack_width(dtype())) == 0;
    };
    return unit_for(device_.limits(), dtype()) >= tiles::mma &&
           std::min({product_.a.shape.back(2), product_.b.shape.back(), args_.k}) >=
               min_aligned_side &&
           !(is_quick(matrix_a, args_.m, args_.k) && is_quick(matrix_b, args_.k, args_.n));
  }

  void run_aligned() const {
    const Tensor a = with_aligned_rows(product_.a);
    const int last = product_.b.rank() - 1;
    const Tensor b =
        swap_axes(with_aligned_rows(swap_axes(product_.b, last - 1, last)), last - 1, last);
    run_product({product_.out, a, b, product_.c, product_.alpha, product_.beta}, splice_);
  }

  // The product that leaves each part's plain sums in a result of its own.
  [[nodiscard]] MatmulArgs into_partials() const {
    MatmulArgs args = args_;
    args.alpha = Factor::one();
    args.beta = Factor::zero();
    args.strides[matrix_out] = {args.n, 1};
    args.out_packed = args.n % pack_width(DType::float32) == 0;
    args.batch.origins[matrix_out] = 0;
    int64_t stride = args.m * args.n;
    for (auto& axis : std::span(args.batch.axes, static_cast<size_t>(args.batch.rank)))
      axis.strides[matrix_out] = std::exchange(stride, stride * axis.size.value);
    return args;
  }

  bool run_tiled() {
    const int64_t a_order =
        has_patches() ? int64_t{order_patches} : order_of(matrix_a, args_.m, args_.k);
    const int64_t b_order = is_quantized() ? order_turned + int64_t{args_.packing} * order_packing
                                           : order_of(matrix_b, args_.k, args_.n);
    args_.columns = make_divisor(args_.n);
    args_.out_packed = order_of(matrix_out, args_.m, args_.n) == order_packed;
    args_.c_packed =
        tensors_[matrix_c] != nullptr && order_of(matrix_c, args_.m, args_.n) == order_packed;
    for (const ProductCut& cut :
         product_cuts(device_.limits(), dtype(),
                      {args_.batch.count, args_.m, args_.n, args_.k, is_quantized()})) {
      const ProductTiles& tile = *cut.tile;
      args_.part_length = cut.part_length;
      args_.parts = ceil_div(args_.k, args_.part_length);
      const bool is_cut = args_.parts > 1;
      const Scratch partials(device_,
                             is_cut ? outputs() * args_.parts * size_of(DType::float32) : 0);
      const MatmulArgs own = is_cut ? into_partials() : args_;
      const auto [out, a, b, c, args] = bindings();
      const Plan plan = {
          {"gemm.metal",
           "gemm",
           {is_cut ? shader_type(DType::float32) : out_type(), shader_type(dtype()), a_order,
            b_order, index(), unit_argument(tile.unit), tile.down, tile.across, tile.rows,
            tile.columns, tile.depth, tile.slots, tile.resident}},
          tile.threads(),
          cut.groups,
          is_cut ? nullptr : splice_};
      const Binding memory = threadgroup_memory(tile.memory(dtype()));
      if (!try_launch(device_, plan,
                      std::array{is_cut ? partials.write() : out, a, b, is_cut ? Binding{} : c,
                                 by_value(own), read_optional(product_.picks), memory}))
        continue;
      add_parts(partials);
      return true;
    }
    return false;
  }

  // Picks take the place of a splice's bindings.
  void run_special_on_cpu() const {
    const Op kernel = is_quantized() ? Op::quantized_linear : Op::matmul;
    if (!has_picks()) return run_on_cpu(kernel, bindings(), splice_);
    const auto [out, a, b, c, args] = bindings();
    run_on_cpu(kernel, std::array{out, a, b, c, read(*product_.picks), args});
  }

  ThinQuantized thin_quantized() { return {device_, dtype(), args_}; }

  void run_thin_quantized() {
    const auto [out, a, b, c, args] = bindings();
    thin_quantized().run(out_type(), index(),
                         std::array{out, a, b, c, args, read_optional(product_.picks)}, splice_);
  }
};

struct ProductOptions {
  Factor alpha;
  Factor beta;
  int32_t packing;
  std::optional<Patches> patches;
};

Product product_of(const Task& task) {
  const auto& [alpha, beta, packing, patches] = task.as<ProductOptions>();
  return {task[0],
          task[1],
          task[2],
          task.optional(3),
          alpha,
          beta,
          patches ? &*patches : nullptr,
          packing,
          task.optional(4)};
}

}  // namespace

void run_product(const Product& product, const Splice* splice) {
  Recorder* recorder = Recorder::deferring();
  if (recorder == nullptr) return ProductPlan(product, splice).run();
  const auto run = [](const Task& task, const Splice* given) {
    run_product(product_of(task), given);
  };
  ProductOptions options = {product.alpha, product.beta, product.packing};
  if (product.patches != nullptr) options.patches = *product.patches;
  recorder->defer({Task::Kind::product, Op::matmul, options, run},
                  {&product.out, &product.a, &product.b, product.c, product.picks});
}

bool takes_epilogue(const Task& product) {
  return ProductPlan(product_of(product)).takes_epilogue();
}

bool takes_pairs(const Task& product, int64_t gap) {
  return product_of(product).packing == 0 || gap == 1 || gap % panel_rows == 0;
}

std::optional<RowProduct> as_row_product(const Task& product) {
  return ProductPlan(product_of(product)).as_row();
}

}  // namespace tinsmith
