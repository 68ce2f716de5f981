#include "args/scatter.h"

#include <vector>

#include "backends/cpu/kernels/indices.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// From this width on, a slice is worth finding by a sort.
constexpr int64_t min_sorted_width = 64;

// Each slice in turn, into totals for all the places.
template <typename T, typename Total>
void add_narrow_slices(Bindings bindings) {
  constexpr int64_t ahead = 32;
  const ScatterArgs args = bindings.back().as<ScatterArgs>();
  const auto* indices = static_cast<const int64_t*>(bindings[2].host_address());
  const int64_t width = args.inner;
  const int64_t size = args.places * width;
  parallel_for(args.outer, args.count * width, [&](int64_t begin, int64_t end) {
    constexpr bool is_in_place = std::is_same_v<T, Total>;
    std::vector<Total> held(is_in_place ? 0 : static_cast<size_t>(size));
    std::array<T, block_length> scratch;
    for (int64_t outer = begin; outer < end; ++outer) {
      const Line target = line_of(bindings[0], 1).moved(outer * size);
      const Line source = line_of(bindings[1], 1).moved(outer * args.count * width);
      Total* totals = is_in_place ? reinterpret_cast<Total*>(target.data) : held.data();
      for (int64_t first = 0; first < size && !is_in_place; first += block_length) {
        const int64_t count = std::min(block_length, size - first);
        std::copy_n(read_line(target.moved(first), count, scratch.data()), count, totals + first);
      }
      for (int64_t first = 0; first < args.count; first += block_length / width) {
        const int64_t count = std::min(block_length / width, args.count - first);
        const T* values = read_line(source.moved(first * width), count * width, scratch.data());
        const int64_t* own = indices + first;
        for (int64_t slice = 0; slice < count && width == 1; ++slice) {
          if (size > min_parallel_work && first + slice + ahead < args.count)
            __builtin_prefetch(totals + place_of(own[slice + ahead], args.places), 1, 2);
          totals[place_of(own[slice], args.places)] += values[slice];
        }
        for (int64_t slice = 0; slice < count && width > 1; ++slice) {
          Total* sums = totals + place_of(own[slice], args.places) * width;
          for (int64_t i = 0; i < width; ++i) sums[i] += values[slice * width + i];
        }
      }
      for (int64_t first = 0; first < size && !is_in_place; first += block_length) {
        const int64_t count = std::min(block_length, size - first);
        std::copy_n(totals + first, count, scratch.data());
        write_from(scratch.data(), target.moved(first), count);
      }
    }
  });
}

// Each slice's place and number, in order.
std::vector<std::pair<int64_t, int64_t>> slices_by_place(Bindings bindings) {
  const auto& args = bindings.back().as<ScatterArgs>();
  const auto* indices = static_cast<const int64_t*>(bindings[2].host_address());
  std::vector<std::pair<int64_t, int64_t>> slices(static_cast<size_t>(args.count));
  for (int64_t slice = 0; slice < args.count; ++slice)
    slices.data()[slice] = {place_of(indices[slice], args.places), slice};
  std::ranges::sort(slices);
  return slices;
}

// The task of a place's first slice adds all of them, for a block of columns. So no two meet.
template <typename T, typename Total>
void add_wide_slices(Bindings bindings) {
  const auto& args = bindings.back().as<ScatterArgs>();
  const auto sorted = slices_by_place(bindings);
  const auto* slices = sorted.data();
  const int64_t across = ceil_div(args.inner, block_length);
  const int64_t tasks = args.outer * args.count * across;
  parallel_for(tasks, std::min(args.inner, block_length), [&](int64_t begin, int64_t end) {
    std::array<T, block_length> scratch;
    std::array<Total, block_length> totals;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t outer = task / across / args.count;
      const int64_t first = task / across % args.count;
      const int64_t place = slices[first].first;
      if (first > 0 && slices[first - 1].first == place) continue;
      const int64_t left = task % across * block_length;
      const int64_t width = std::min(block_length, args.inner - left);
      const Line target =
          line_of(bindings[0], 1).moved((outer * args.places + place) * args.inner + left);
      const Line source = line_of(bindings[1], 1).moved(outer * args.count * args.inner + left);
      std::copy_n(read_line(target, width, scratch.data()), width, totals.data());
      for (int64_t at = first; at < args.count && slices[at].first == place; ++at) {
        const T* values =
            read_line(source.moved(slices[at].second * args.inner), width, scratch.data());
        for (int64_t i = 0; i < width; ++i) totals.data()[i] += values[i];
      }
      T* results = workplace(target, scratch.data());
      std::copy_n(totals.data(), width, results);
      write_line(results, target, width);
    }
  });
}

template <typename T, typename Total>
void add_slices(Bindings bindings) {
  const bool is_wide = bindings.back().as<ScatterArgs>().inner >= min_sorted_width;
  (is_wide ? add_wide_slices<T, Total> : add_narrow_slices<T, Total>)(bindings);
}

// Floats are summed in double.
void scatter_add(Bindings bindings) {
  if (is_float(bindings[0].dtype)) return add_slices<float, double>(bindings);
  with_width(size_of(bindings[0].dtype), [&]<typename T>(Tag<T>) { add_slices<T, T>(bindings); });
}

}  // namespace

void add_scatter_kernels(KernelTable& table) { table[Op::scatter_add] = scatter_add; }

}  // namespace tinsmith::cpu::TINSMITH_ISA
