#include "backends/cpu/kernels/map.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

using MapOffsets = Offsets<1 + map_inputs>;
using Block = std::array<uint64_t, block_length>;

void run_block(const MapLines& lines, size_t arity, Loop loop, int64_t count) {
  alignas(cache_line) std::array<Block, 1 + map_inputs> scratch;
  std::array<const void*, map_inputs> inputs{};
  for (size_t i = 1; i <= arity; ++i)
    inputs[i - 1] = read_line<void>(lines[i], count, scratch[i].data());
  if (loop == nullptr) return write_from(inputs[0], lines[0], count);
  if (lines[0].streams) return loop(lines[0].data, inputs.data(), count, true);
  void* out = workplace<void>(lines[0], scratch[0].data());
  loop(out, inputs.data(), count, false);
  write_line(out, lines[0], count);
}

class Mapper {
 public:
  Mapper(Bindings bindings, size_t arity, Loop loop)
      : walk_(bindings.back().as<MapArgs>().walk),
        lines_(map_lines(bindings)),
        arity_(arity),
        loop_(loop) {}

  void run_long_runs(int64_t begin, int64_t end) const {
    for_each_run(walk_, begin, end, walk_.count, [&](const MapOffsets& offsets, int64_t count) {
      for (int64_t done = 0; done < count;) {
        MapLines lines = lines_;
        for (size_t i = 0; i <= arity_; ++i) lines[i] = lines[i].moved(offsets[i]).from(done);
        const int64_t block = length_to_cache_line(lines[0], block_length, count - done);
        run_block(lines, arity_, loop_, block);
        done += block;
      }
    });
  }

  // `begin` and `end` count runs.
  void run_short_runs(int64_t begin, int64_t end) const {
    const int64_t length = walk_.axes[0].size.value;
    std::array<MapOffsets, block_length / 2> starts;
    std::array<Block, 1 + map_inputs> gathered;
    for (; begin < end; begin += block_length / length) {
      size_t runs = 0;
      for_each_run(walk_, begin * length, std::min(begin + block_length / length, end) * length,
                   length, [&](const MapOffsets& offsets, int64_t) { starts[runs++] = offsets; });
      MapLines lines = lines_;
      for (size_t i = 0; i <= arity_; ++i) {
        lines[i] = is_even(i)
                       ? lines_[i].moved(starts[0][i])
                       : Line{reinterpret_cast<std::byte*>(gathered[i].data()), 1, lines_[i].dtype};
        if (i > 0 && !is_even(i)) move_runs<true>(lines[i].data, i, {starts.data(), runs});
      }
      run_block(lines, arity_, loop_, static_cast<int64_t>(runs) * length);
      if (!is_even(0)) move_runs<false>(lines[0].data, 0, {starts.data(), runs});
    }
  }

 private:
  // Whether the operand's elements are evenly spaced across runs too.
  [[nodiscard]] bool is_even(size_t operand) const {
    for (int64_t axis = 1; axis < walk_.rank; ++axis) {
      const auto& inner = walk_.axes[axis - 1];
      if (walk_.axes[axis].strides[operand] != inner.strides[operand] * inner.size.value)
        return false;
    }
    return true;
  }

  template <bool GATHERS>
  void move_runs(std::byte* block, size_t operand, std::span<const MapOffsets> starts) const {
    const int64_t length = walk_.axes[0].size.value;
    const Line line = lines_[operand];
    with_width(size_of(line.dtype), [&]<typename T>(Tag<T>) {
      for (int64_t column = 0; column < length; ++column) {
        T* packed = reinterpret_cast<T*>(block) + column;
        T* spread = reinterpret_cast<T*>(line.data) + column * line.stride;
        for (const MapOffsets& start : starts) {
          (GATHERS ? *packed : spread[start[operand]]) = GATHERS ? spread[start[operand]] : *packed;
          packed += length;
        }
      }
    });
  }

  const Walk<1 + map_inputs>& walk_;
  MapLines lines_;
  size_t arity_;
  Loop loop_;
};

}  // namespace

MapLines map_lines(Bindings bindings) {
  const auto& args = bindings.back().as<MapArgs>();
  MapLines lines;
  const Axis<1 + map_inputs>& run = args.walk.axes[0];
  lines[0] = output_line(bindings, run.strides[0], args.walk.count, run.size.value);
  for (size_t i = 1; i < lines.size(); ++i) {
    lines[i] = line_of(bindings[i], run.strides[i]);
    if ((args.immediates.mask >> (i - 1) & 1) == 0) continue;
    // The CPUs that we run on are little-endian, so a narrow value comes first in its bits.
    lines[i] = {reinterpret_cast<std::byte*>(const_cast<uint64_t*>(&args.immediates.bits[i - 1])),
                0, compute_dtype(lines[i].dtype)};
  }
  return lines;
}

void run_map(Bindings bindings, size_t arity, Loop loop, int64_t cost) {
  const auto& walk = bindings.back().as<MapArgs>().walk;
  if (walk.rank == 1 && walk.count <= block_length) {
    MapLines lines = map_lines(bindings);
    for (size_t i = 0; i <= arity; ++i) lines[i] = lines[i].moved(walk.origins[i]);
    return run_block(lines, arity, loop, walk.count);
  }
  const Mapper mapper(bindings, arity, loop);
  const int64_t length = walk.axes[0].size.value;
  if (walk.rank > 1 && length < min_direct_run) {
    parallel_for(walk.count / length, length * cost,
                 [&](int64_t begin, int64_t end) { mapper.run_short_runs(begin, end); });
  } else {
    parallel_for(walk.count, cost,
                 [&](int64_t begin, int64_t end) { mapper.run_long_runs(begin, end); });
  }
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
