// Ranges and random numbers.
#include "ops/generate.h"

#include <cmath>

#include "args/generate.h"
#include "dispatch/compose.h"
#include "dispatch/launch.h"

namespace tinsmith {
namespace {

void run_generate(const Tensor& out, const Tensor* state, GenerateArgs args) {
  const auto later = [](const Task& task, const Splice*) {
    run_generate(task[0], task.optional(1), task.as<GenerateArgs>());
  };
  if (is_deferred(Op::fill_range, args, later, {&out, state})) return;
  Device& device = out.device();
  args.count = out.size();
  const std::array bindings = {write(out), read_optional(state), by_value(args)};
  if (device.is_cpu()) return run_on_cpu(Op::fill_range, bindings);
  const int64_t width = elements_of_block(args.kind, out.itemsize());
  launch_threads(
      device,
      round_up(ceil_div(args.count, width), usual_threads * blocks_per_thread) / blocks_per_thread,
      bindings,
      {"generate.metal",
       "generate",
       {args.kind, shader_type(args.kind >= makes_integers ? bits_dtype(out.dtype) : out.dtype),
        is_aligned(out, width) ? "true" : "false", index_type(device, {&out})}});
}

// The dtype's nearest value, or the next one that way if it does not pass the test.
template <typename Holds>
float nearest_that(double value, DType dtype, int way, const Holds& holds) {
  const uint64_t bits = Scalar::of_real(value).bits(dtype);
  const double nearest = Scalar::from_bits(dtype, bits).real;
  if (holds(nearest)) return static_cast<float>(nearest);
  const uint64_t next = nearest == 0                 ? Scalar::of_real(way * 0.0).bits(dtype) + 1
                        : (nearest > 0) == (way > 0) ? bits + 1
                                                     : bits - 1;
  return static_cast<float>(Scalar::from_bits(dtype, next).real);
}

GenerateArgs plan_reals(Op op, DType dtype, double first, double second) {
  const double scale = op == Op::fill_uniform ? second - first : second;
  GenerateArgs args = {.offset = static_cast<float>(first),
                       .scale = static_cast<float>(scale),
                       .kind = makes_normal};
  if (!std::isfinite(args.offset) || !std::isfinite(args.scale) || scale < 0) {
    fail(ErrorKind::value, op, ": got ", Scalar::of_real(first), " and ", Scalar::of_real(second),
         ", but needs a finite start, and a finite spread of 0 or more");
  }
  if (op == Op::fill_normal) return args;
  args.kind = makes_uniform;
  args.lowest = nearest_that(first, dtype, 1, [&](double value) { return value >= first; });
  args.highest = std::max(
      args.lowest, nearest_that(second, dtype, -1, [&](double value) { return value < second; }));
  return args;
}

GenerateArgs plan_integers(Op op, DType dtype, const Scalar& first, const Scalar& second) {
  const auto whole = [&](const Scalar& given) {
    const bool is_real = given.kind == Kind::floating;
    if (is_real && (std::floor(given.real) != given.real || std::abs(given.real) >= 0x1p100))
      fail(ErrorKind::value, op, ": the bound ", given, " is no whole number");
    const Scalar bound =
        Scalar::of_integer(is_real ? static_cast<Scalar::Integer>(given.real) : given.integer);
    if (dtype == DType::boolean ? bound.integer >> 1 != 0 : !bound.fits(dtype))
      fail(ErrorKind::value, op, ": the bound ", bound, " is out of range for ", dtype);
    return bound.integer;
  };
  const Scalar::Integer lowest = whole(first);
  const Scalar::Integer span = whole(second) - lowest;
  if (span < 0) fail(ErrorKind::value, op, ": there is no integer from ", first, " to ", second);
  return {.start = static_cast<uint64_t>(lowest),
          .step = static_cast<uint64_t>(span),
          .kind = span > UINT32_MAX ? makes_wide_integers : makes_integers};
}

}  // namespace

void check_generator(Op op, const Tensor& state, const Tensor& dst) {
  if (state.dtype != DType::uint64 || state.shape != Dims{2} || !state.is_contiguous() ||
      state.read_only || state.source != Source::tensor || may_overlap(state, dst))
    fail(ErrorKind::value, op,
         ": state must be a tensor of its own with two uint64, contiguous and writable");
}

void count_draw(const Tensor& state) {
  const Tensor draws = select(state, 0, 1);
  mapped(Op::add, draws, 1, &draws);
}

void fill_range(Op op, const Tensor& dst, int64_t start, int64_t step) {
  Composition call(op, &dst, {});
  const DType dtype = CommonDType(op).add("dst", dst).result();
  if (dst.size() > 0) {
    const Scalar last = Scalar::of_integer(start + Scalar::Integer{step} * (dst.size() - 1));
    for (const Scalar& end : {Scalar::of_integer(start), last})
      check_fits(traits(op).name, end, dtype);
    check_fits(traits(op).name, last, DType::int64);
  }
  const Tensor target = call.output(dst.shape, dtype);
  const GenerateArgs args = {.start = static_cast<uint64_t>(start),
                             .step = static_cast<uint64_t>(step),
                             .kind = makes_range};
  if (call.has_work())
    write_packed(target, dst.shape, [&](const Tensor& out) { run_generate(out, nullptr, args); });
  call.finish();
}

void fill_random(Op op, const Tensor& dst, const Tensor& state, const Scalar& first,
                 const Scalar& second) {
  Composition call(op, &dst, {&state});
  const DType dtype = CommonDType(op).add("dst", dst).result();
  check_generator(op, state, dst);
  const GenerateArgs args = op == Op::fill_integers
                                ? plan_integers(op, dtype, first, second)
                                : plan_reals(op, dtype, first.real, second.real);
  const Tensor target = call.output(dst.shape, dtype);
  if (call.has_work())
    write_packed(target, dst.shape, [&](const Tensor& out) { run_generate(out, &state, args); });
  count_draw(state);
  call.finish();
}

}  // namespace tinsmith
