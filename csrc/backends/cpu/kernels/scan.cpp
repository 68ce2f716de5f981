#include "args/scan.h"

#include "backends/cpu/kernels/map.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Integers of every dtype wrap round in 64 bits.
template <bool MULTIPLIES>
struct RunningInteger {
  using Value = uint64_t;
  uint64_t total = MULTIPLIES ? 1 : 0;
  uint64_t take(uint64_t value) { return total = MULTIPLIES ? total * value : total + value; }
};

struct RunningSum {
  using Value = float;
  double total = 0;
  float take(float value) { return static_cast<float>(total += value); }
};

// The exponent is kept apart once the product nears the end of a double's range.
struct RunningProduct {
  using Value = float;
  double fraction = 1;
  int64_t leaps = 0;

  float take(float value) {
    constexpr double leap = 0x1p400;
    fraction *= value;
    const double size = std::abs(fraction);
    if (size > leap || (size < 1 / leap && size != 0)) {
      leaps += size > 1 ? 1 : -1;
      fraction *= size > 1 ? 1 / leap : leap;
    }
    if (leaps == 0) return static_cast<float>(fraction);
    return static_cast<float>(
        std::ldexp(fraction, 400 * static_cast<int>(std::clamp<int64_t>(leaps, -3, 3))));
  }
};

// Apart from its caller, so that the total stays in a register.
template <typename Running, typename Value>
[[gnu::noinline]] Running run_along(Running total, Value* results, const Value* values,
                                    int64_t count) {
  for (int64_t i = 0; i < count; ++i) results[i] = total.take(values[i]);
  return total;
}

template <typename Running>
void scan_lines(Bindings bindings) {
  using Value = typename Running::Value;
  const auto& args = bindings.back().as<ScanArgs>();
  const Axis<2>& beside = args.lines.axes[0];
  const bool by_columns =
      beside.size.value >= 8 && std::abs(beside.strides[1]) < std::abs(args.in_stride);
  const Line in = line_of(bindings[1], by_columns ? beside.strides[1] : args.in_stride);
  const Line out = line_of(bindings[0], by_columns ? beside.strides[0] : args.out_stride);
  const DType computed = compute_dtype(is_float(in.dtype) ? in.dtype : out.dtype);

  // Calls take(results, values) on some elements, and writes the results.
  const auto pass = [&](Offsets<2> at, int64_t count, const auto& take) {
    std::array<uint64_t, block_length> loaded;
    std::array<Value, block_length> scratch;
    const auto* values =
        reinterpret_cast<const Value*>(read_as(computed, in.moved(at[1]), count, loaded).data);
    Value* results = workplace(out.moved(at[0]), scratch.data());
    take(results, values);
    write_line(results, out.moved(at[0]), count);
  };
  const auto moved = [&](Offsets<2> start, int64_t steps) {
    return Offsets<2>{start[0] + steps * args.out_stride, start[1] + steps * args.in_stride};
  };
  const auto scan_columns = [&](Offsets<2> start, int64_t count) {
    std::array<Running, block_length> totals;
    for (int64_t at = 0; at < args.length; ++at) {
      pass(moved(start, at), count, [&](Value* results, const Value* values) {
        for (int64_t i = 0; i < count; ++i) results[i] = totals.data()[i].take(values[i]);
      });
    }
  };
  const auto scan_row = [&](Offsets<2> start, int64_t) {
    Running total;
    for (int64_t at = 0; at < args.length; at += block_length) {
      const int64_t count = std::min(block_length, args.length - at);
      pass(moved(start, at), count, [&](Value* results, const Value* values) {
        total = run_along(total, results, values, count);
      });
    }
  };
  const int64_t together =
      by_columns ? std::clamp<int64_t>(args.lines.count / thread_count(), 16, block_length) : 1;
  parallel_for(ceil_div(args.lines.count, together), together * args.length,
               [&](int64_t begin, int64_t end) {
                 for_each_run(args.lines, begin * together,
                              std::min(end * together, args.lines.count), together,
                              [&](Offsets<2> start, int64_t count) {
                                by_columns ? scan_columns(start, count) : scan_row(start, count);
                              });
               });
}

template <typename OfFloats, typename OfIntegers>
void scan(Bindings bindings) {
  is_float(bindings[1].dtype) ? scan_lines<OfFloats>(bindings) : scan_lines<OfIntegers>(bindings);
}

}  // namespace

void add_scan_kernels(KernelTable& table) {
  table[Op::cumulative_sum] = scan<RunningSum, RunningInteger<false>>;
  table[Op::cumulative_prod] = scan<RunningProduct, RunningInteger<true>>;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
