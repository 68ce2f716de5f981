// Picks a product's kernel. cuBLASLt takes those of over 16 rows that it can, and fewer rows stream
// the weights through tiles. A product with too few tiles to fill the GPU is cut along k.
#include "ops/matmul_plan.h"

#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/launch.h"
#include "ops/map.h"
#include "ops/quantized_plan.h"
#include "ops/tile_tables.h"

namespace tinsmith {
namespace {

// The matrix-vector kernels take this many at once.
constexpr int64_t max_skinny_rows = 4;
constexpr int64_t max_streaming_rows = 16;
constexpr int64_t min_streamed_weights = int64_t{1} << 23;
constexpr int64_t threads_per_core = 512;
constexpr int64_t max_loads_in_flight = 6;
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

class ProductPlan {
 public:
  explicit ProductPlan(const Product& product, const Splice* splice = nullptr)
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
    cut_skinny();
    if (!is_plain_row()) return std::nullopt;
    const int64_t threads = usable_threads(device_);
    const int64_t loads = share_dots(args_.n, threads);
    return RowProduct{args_, tensors_[matrix_a] == &product_.a ? size_t{1} : size_t{2}, loads,
                      threads};
  }

 private:
  [[nodiscard]] bool has_patches() const { return product_.patches != nullptr; }
  [[nodiscard]] bool has_picks() const { return product_.picks != nullptr; }
  [[nodiscard]] bool is_quantized() const { return product_.packing != 0; }
  // Whether a factor is no plain matrix.
  [[nodiscard]] bool is_special() const { return has_patches() || has_picks() || is_quantized(); }
  [[nodiscard]] bool is_tiled() const {
    return is_float(dtype()) && args_.m > max_skinny_rows && args_.k > 0;
  }
  [[nodiscard]] bool asks_vendor() const {
    return is_tiled() && !is_special() && device_.limits().vendor_gemm && args_.alpha.is_zero == 0;
  }
  [[nodiscard]] DType dtype() const { return tensors_[matrix_a]->dtype; }
  [[nodiscard]] const char* out_type() const { return shader_type(tensors_[matrix_out]->dtype); }
  [[nodiscard]] const char* index() const {
    const auto reach = [](const Slide& slide) {
      return std::abs(slide.before) + slide.size + slide.after;
    };
    return index_type(device_, {tensors_[0], tensors_[1], tensors_[2], tensors_[3]},
                      std::max(reach(args_.patches.down), reach(args_.patches.across)));
  }

  [[nodiscard]] std::array<Binding, 5> bindings() const {
    return {unless_spliced(splice_, write(*tensors_[matrix_out])), read(*tensors_[matrix_a]),
            read(*tensors_[matrix_b]), read_optional(tensors_[matrix_c]), by_value(args_)};
  }

  void describe() {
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
  void fold_batch_into_rows() {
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
  void swap_operands() {
    std::swap(tensors_[matrix_a], tensors_[matrix_b]);
    std::swap(args_.m, args_.n);
    std::swap(args_.strides[matrix_a], args_.strides[matrix_b]);
    for (MatrixStrides& strides : args_.strides) std::swap(strides.row, strides.column);
    std::swap(args_.batch.origins[matrix_a], args_.batch.origins[matrix_b]);
    for (int64_t axis = 0; axis < args_.batch.rank; ++axis) {
      std::swap(args_.batch.axes[axis].strides[matrix_a], args_.batch.axes[axis].strides[matrix_b]);
    }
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

  [[nodiscard]] bool runs_down_columns(int operand) const {
    return spacing(args_.strides[operand].row) < spacing(args_.strides[operand].column);
  }

  [[nodiscard]] bool takes_packs(int operand, bool down_columns, int64_t width) const {
    const MatrixStrides& strides = args_.strides[operand];
    return (down_columns ? strides.row : strides.column) == 1 &&
           (down_columns ? strides.column : strides.row) % width == 0 &&
           strides_are_multiples(args_.batch, operand, width) &&
           (operand != matrix_b || args_.pick_stride % width == 0) &&
           is_aligned(*tensors_[static_cast<size_t>(operand)], width);
  }

  [[nodiscard]] int64_t order_of(int operand, int64_t rows, int64_t columns) const {
    const bool turned = runs_down_columns(operand);
    const int64_t width = pack_width(tensors_[static_cast<size_t>(operand)]->dtype);
    const bool packed =
        takes_packs(operand, turned, width) && (turned ? rows : columns) % width == 0;
    return (turned ? order_turned : 0) | (packed ? order_packed : 0);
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

  [[nodiscard]] int64_t outputs() const { return args_.batch.count * args_.m * args_.n; }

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

  // `groups` threadgroups would each go through k, `step` at a time.
  void cut_into_parts(int64_t groups, int64_t step) {
    const int64_t k = std::max<int64_t>(args_.k, 1);
    args_.part_length = part_length_for(device_, k, groups, step);
    args_.parts = ceil_div(k, args_.part_length);
  }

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

  void cut_skinny() {
    const bool by_dots = runs_down_columns(matrix_b);
    args_.columns = make_divisor(args_.n);
    args_.a_packed = takes_packs(matrix_a, false, skinny_width());
    args_.b_packed = takes_packs(matrix_b, by_dots, skinny_width());
    if (by_dots) return cut_into_parts(row_blocks() * args_.n, usual_threads * skinny_width());
    cut_into_parts(row_blocks() * ceil_div(chunks_across(), threads_across()),
                   usual_threads / threads_across());
  }

  // Sets the lanes, and gives the loads that each has in flight. A small product is spread over all
  // the threads that can run at once. In a large one each thread takes more, to spread the cost of
  // finding its place.
  int64_t share_dots(int64_t teams, int64_t threads) {
    const int64_t chunks =
        std::max<int64_t>(ceil_div(std::min(args_.k, args_.part_length), skinny_width()), 1);
    const int64_t share = std::clamp<int64_t>(
        teams * chunks / (device_.limits().cores * threads_per_core), 1, min_loads_per_thread);
    const int64_t lanes = std::min(ceil_power_of_two(ceil_div(chunks, share)), threads);
    args_.lanes = static_cast<uint32_t>(lanes);
    const int64_t each = ceil_div(chunks, lanes);
    return is_plain_row() ? ceil_div(each, ceil_div(each, max_loads_in_flight)) : 4;
  }

  Plan plan_dots(int64_t threads) {
    const int64_t teams = row_blocks() * args_.parts * args_.n;
    const int64_t loads = share_dots(teams, threads);
    return {{"matvec.metal",
             "matvec_dot",
             {out_type(), shader_type(dtype()), skinny_width(), skinny_rows(), loads,
              is_plain_row() ? "true" : "false", index(), threads}},
            threads,
            ceil_div(teams, threads / args_.lanes),
            splice_,
            first_side()};
  }

  // Each thread gets four loads or more, to have them in flight together.
  Plan plan_scaled_rows(int64_t threads) {
    const int64_t depth = std::min(args_.k, args_.part_length);
    const int64_t lanes = std::min(floor_power_of_two(depth / 4), threads / threads_across());
    args_.lanes = static_cast<uint32_t>(lanes);
    return {{"matvec.metal",
             "matvec_axpy",
             {out_type(), shader_type(dtype()), skinny_width(), skinny_rows(), index(), threads}},
            threads,
            row_blocks() * args_.parts * ceil_div(chunks_across(), threads / lanes),
            splice_,
            first_side()};
  }

  void run_skinny() {
    cut_skinny();
    const int64_t sum_bytes = std::max<int64_t>(size_of(dtype()), 4);
    const Scratch partials(device_, args_.parts > 1 ? outputs() * args_.parts * sum_bytes : 0);
    const auto [out, a, b, c, args] = bindings();
    launch(device_, usual_threads, std::array{out, a, b, c, partials.write(), args},
           [&](int64_t threads) {
             return runs_down_columns(matrix_b) ? plan_dots(threads) : plan_scaled_rows(threads);
           });
    add_parts(partials);
  }

  void add_parts(const Scratch& partials) {
    if (args_.parts == 1) return;
    const auto [out, a, b, c, args] = bindings();
    launch(device_, usual_threads, std::array{out, c, partials.read(), args}, [&](int64_t threads) {
      const int64_t lanes = lanes_for_partials(outputs(), args_.parts, threads);
      args_.lanes = static_cast<uint32_t>(lanes);
      return Plan{
          {"matvec.metal", "matvec_partials", {out_type(), shader_type(dtype()), index(), threads}},
          threads,
          ceil_div(outputs(), threads / lanes),
          splice_};
    });
  }

  const Product& product_;
  const Splice* splice_;
  Device& device_;
  std::array<const Tensor*, matrix_operands> tensors_;
  MatmulArgs args_{};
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
