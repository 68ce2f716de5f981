// Products in which each row picks its weights.
#include "dispatch/compose.h"
#include "dispatch/launch.h"
#include "ops/matmul_plan.h"
#include "ops/quantized_formats.h"

namespace tinsmith {
namespace {

// With fewer rows than this to an expert, each row reads its weights for itself.
constexpr int64_t min_grouped_rows = 3;

struct Experts {
  Tensor weights;  // as a Product's `b`
  int32_t packing;
  int64_t count;

  void multiply(const Tensor& out, const Tensor& rows, const Tensor& picks) const {
    const Tensor narrow = cast(picks, DType::int32);
    run_product(
        {out, rows, weights, nullptr, Factor::one(), Factor::zero(), nullptr, packing, &narrow});
  }
};

struct Grouping {
  Tensor slots;  // of the rows, among those of all the blocks
  Tensor picks;  // of the blocks
};

// Sorts the rows into blocks that have one expert each. The blocks' number follows from the shapes.
Grouping grouped(const Tensor& picks, int64_t experts, int64_t height) {
  Device& device = picks.device();
  const auto at = [](const Tensor& vector, const Tensor& places) {
    return take(Op::take, vector, places, 0, nullptr);
  };
  const Tensor order = sorted(Op::argsort, picks, 0, false, true, nullptr);
  const Tensor owners = at(picks, order);
  const Tensor starts = search_sorted(Op::searchsorted, owners, counting(experts + 1, device),
                                      false, nullptr, nullptr);
  const Tensor counts = differences(Op::diff, starts, 1, 0, nullptr, nullptr, nullptr);
  const Tensor blocks = mapped(Op::floor_divide, mapped(Op::add, counts, height - 1), height);
  const Tensor ends = scan(Op::cumsum, blocks, 0, nullptr);
  const Tensor shifts =
      mapped(Op::subtract, mapped(Op::multiply, mapped(Op::subtract, ends, blocks), height),
             slice(starts, 0, 0, experts));
  const Tensor slots = empty(picks.shape, DType::int64, device);
  put(Op::put, slots, order, mapped(Op::add, at(shifts, owners), counting(picks.size(), device)),
      0);
  const int64_t most = (picks.size() + experts * (height - 1)) / height;
  const Tensor found =
      search_sorted(Op::searchsorted, ends, counting(most, device), true, nullptr, nullptr);
  return {slots, mapped(Op::minimum, found, experts - 1)};
}

// `shape` is that of the weights.
Tensor multiply_by_experts(Op op, const Tensor& x, const Tensor& w, const Dims& shape,
                           int32_t packing, const Tensor& experts, const Tensor* out) {
  Composition call(op, out, {&x, &w, &experts});
  CommonDType common(op);
  common.add("x", x);
  const DType dtype = (packing == 0 ? common.add("w", w) : common).result();
  if (shape.rank() != 3 || experts.rank() != 2 || x.rank() < 2 || x.rank() > 3 ||
      x.shape.first(x.rank() - 1) != experts.shape.first(x.rank() - 1) ||
      x.shape.back() != shape[2]) {
    fail(ErrorKind::value, op, ": x has shape ", x.shape, ", w has ", shape, " and experts has ",
         experts.shape, ", but they must be (T, K) or (T, A, K), (E, N, K) and (T, A)");
  }
  const Tensor target =
      call.output({experts.shape[0], experts.shape[1], shape[1]}, sum_dtype(dtype, out));
  const Tensor given = call.indices(experts, -shape[0], shape[0] - 1);
  if (!call.has_work()) return call.finish();
  if (shape[0] == 0) fail(ErrorKind::index, op, ": w has no experts to pick");
  // `take` checks those that the host can't see, and counts negative ones from the end.
  const Tensor picks = take(Op::take, counting(shape[0], call.device()), given, 0, nullptr);
  if (shape[2] == 0) {
    fill(target, Scalar::of_real(0));
    return call.finish();
  }
  const Experts all = {
      packing == 0 ? swap_axes(call.input(w, dtype), 1, 2) : call.input(w, DType::uint8), packing,
      shape[0]};
  Tensor source = call.input(x, dtype);
  if (!is_packed(source, x.rank() - 1, pack_width(dtype))) source = clone(source, dtype);
  const Tensor rows = x.rank() == 2 ? unsqueeze(source, 1) : source;
  const int64_t each = picks.size() / all.count;
  if (each < min_grouped_rows) {
    write_packed(target, {picks.shape[0], picks.shape[1], 1, shape[1]},
                 [&](const Tensor& made) { all.multiply(made, unsqueeze(rows, 2), picks); });
    return call.finish();
  }
  const int64_t height = std::min<int64_t>(ceil_power_of_two(each), max_thin_rows);
  const Grouping grouping = grouped(in_shape(picks, {picks.size()}), all.count, height);
  const Tensor slots = in_shape(grouping.slots, picks.shape);
  const int64_t blocks = grouping.picks.size();
  const Tensor sorted_rows =
      full({blocks * height, shape[2]}, Scalar::of_real(0), dtype, call.device());
  put(Op::put, sorted_rows, slots, rows, 0);
  const Tensor results = empty({blocks, height, shape[1]}, target.dtype, call.device());
  all.multiply(results, in_shape(sorted_rows, {blocks, height, shape[2]}), grouping.picks);
  take(Op::take, in_shape(results, {blocks * height, shape[1]}), slots, 0, &target);
  return call.finish();
}

}  // namespace

Tensor expert_linear(Op op, const Tensor& x, const Tensor& w, const Tensor& experts,
                     const Tensor* out) {
  return multiply_by_experts(op, x, w, w.shape, 0, experts, out);
}

Tensor quantized_expert_linear(Op, const Tensor& x, const Tensor& w, std::string_view format,
                               int64_t rows, const Tensor& experts, const Tensor* out) {
  constexpr Op op = Op::expert_linear;
  return multiply_by_experts(op, x, w, unpacked_shape(op, w, format, rows),
                             format_named(op, format).packing, experts, out);
}

}  // namespace tinsmith
