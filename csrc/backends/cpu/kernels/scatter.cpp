#include "args/scatter.h"

#include <vector>

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// A task takes some columns of every slice, so no two meet. Floats are summed in double.
template <typename T, typename Total>
void add_columns(Bindings bindings) {
  constexpr int64_t widest_task = 64;
  const auto& args = bindings.back().as<ScatterArgs>();
  const auto* indices = static_cast<const int64_t*>(bindings[2].host_address());
  const int64_t across = ceil_div(args.inner, widest_task);
  const auto place_of = [=, places = args.places](int64_t slice) {
    return indices[slice] < 0 ? indices[slice] + places : indices[slice];
  };
  parallel_for(
      args.outer * across, args.count * std::min(args.inner, widest_task),
      [&](int64_t begin, int64_t end) {
        std::vector<Total> held;
        std::array<T, block_length> scratch;
        for (int64_t task = begin; task < end; ++task) {
          const int64_t left = task % across * widest_task;
          const int64_t width = std::min(widest_task, args.inner - left);
          const Line target =
              line_of(bindings[0], 1).moved(task / across * args.places * args.inner + left);
          const Line source =
              line_of(bindings[1], 1).moved(task / across * args.count * args.inner + left);
          held.resize(static_cast<size_t>(args.places * width));
          Total* totals = held.data();
          // Whole slices lie end to end, so many are moved at once.
          const int64_t together = across == 1 ? block_length / width : 1;
          const auto in_blocks = [&](int64_t slices, const auto& visit) {
            for (int64_t first = 0; first < slices; first += together)
              visit(first, std::min(together, slices - first));
          };
          in_blocks(args.places, [&](int64_t first, int64_t count) {
            std::copy_n(read_line(target.moved(first * args.inner), count * width, scratch.data()),
                        count * width, totals + first * width);
          });
          in_blocks(args.count, [&](int64_t first, int64_t count) {
            const T* values =
                read_line(source.moved(first * args.inner), count * width, scratch.data());
            for (int64_t slice = 0; slice < count && width == 1; ++slice)
              totals[place_of(first + slice)] += values[slice];
            for (int64_t slice = 0; slice < count && width > 1; ++slice) {
              Total* own = totals + place_of(first + slice) * width;
              for (int64_t i = 0; i < width; ++i) own[i] += values[slice * width + i];
            }
          });
          in_blocks(args.places, [&](int64_t first, int64_t count) {
            std::copy_n(totals + first * width, count * width, scratch.data());
            write_from(scratch.data(), target.moved(first * args.inner), count * width);
          });
        }
      });
}

void scatter_add(Bindings bindings) {
  if (is_float(bindings[0].dtype)) return add_columns<float, double>(bindings);
  with_width(size_of(bindings[0].dtype), [&]<typename T>(Tag<T>) { add_columns<T, T>(bindings); });
}

}  // namespace

void add_scatter_kernels(KernelTable& table) { table[Op::scatter_add] = scatter_add; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
