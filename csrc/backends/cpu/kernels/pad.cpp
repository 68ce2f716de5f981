#include "args/pad.h"

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Evenly spaced indices of the input, or with a negative `first` a constant border.
struct PadRun {
  int64_t first;
  int64_t step;
  int64_t count;
};

// What the result has from this index on.
PadRun run_from(int64_t index, const PadAxis& axis, int64_t mode) {
  const int64_t place = index - axis.before;
  const int64_t last = axis.length - 1;
  if (place >= 0 && place <= last) return {place, 1, axis.length - place};
  const int64_t border = place < 0 ? -place : axis.size.value - index;
  if (mode == pads_constant) return {-1, 0, border};
  if (mode == pads_edge || last == 0) return {place < 0 ? 0 : last, 0, border};
  const int64_t rest = (place % (2 * last) + 2 * last) % (2 * last);
  if (rest < last) return {rest, 1, last - rest};
  return {2 * last - rest, -1, 2 * last - rest};
}

void pad(Bindings bindings) {
  const auto& args = bindings.back().as<PadArgs>();
  const PadAxis& inner = args.axes[0];
  const Line out = output_line(bindings, 1, args.count, inner.length);
  const Line constant = {contiguous_line(&args.constant_bits, out.dtype).data, 0, out.dtype};
  parallel_for(args.count, 1, [&](int64_t at, int64_t end) {
    for (int64_t row = at / inner.size.value; at < end; ++row) {
      Line line = line_of(bindings[1], inner.stride).moved(args.origin);
      bool is_border = false;
      for (int64_t axis = 1, rest = row; axis < args.rank; rest /= args.axes[axis++].size.value) {
        const PadAxis& outer = args.axes[axis];
        const int64_t index = run_from(rest % outer.size.value, outer, args.mode).first;
        is_border = is_border || index < 0;
        line.move(std::max<int64_t>(index, 0) * outer.stride);
      }
      for (const int64_t stop = std::min(end, (row + 1) * inner.size.value); at < stop;) {
        const PadRun run = run_from(at - row * inner.size.value, inner, args.mode);
        const int64_t count = std::min(run.count, stop - at);
        const Line source = is_border || run.first < 0 ? constant
                                                       : Line{line.from(run.first).data,
                                                              run.step * line.stride, line.dtype};
        move_elements(out.from(at), source, count);
        at += count;
      }
    }
  });
}

}  // namespace

void add_pad_kernels(KernelTable& table) { table[Op::pad] = pad; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
