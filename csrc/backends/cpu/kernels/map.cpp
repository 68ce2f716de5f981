#include "backends/cpu/kernels/map.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Runs shorter than this are gathered, many to a block.
constexpr int64_t min_mapped_run = 512;

// Whether the operand's elements are evenly spaced across runs too.
bool is_even(const MapWalk& walk, size_t operand) {
  for (int64_t axis = 1; axis < walk.rank; ++axis) {
    const auto& inner = walk.axes[axis - 1];
    if (walk.axes[axis].strides[operand] != inner.strides[operand] * inner.size.value) return false;
  }
  return true;
}

// A block is any range of elements, unless the output is scattered: then it is of whole runs.
int64_t short_runs_block(const MapWalk& walk) {
  return is_even(walk, 0) ? block_length : block_length - block_length % walk.axes[0].size.value;
}

// By whole vectors if it can, since only those can be loaded again without a stall.
inline void copy_short(std::byte* target, const std::byte* source, int64_t bytes) {
  constexpr int64_t step = sizeof(Floats);
  int64_t done = 0;
  for (; done + step <= bytes; done += step)
    store_bits(target + done, load_bits<Floats>(source + done));
  if (done < bytes) std::memcpy(target + done, source + done, static_cast<size_t>(bytes - done));
}

// A float loop takes only whole groups, so its last elements go through padded copies.
void run_loop(const Loop& loop, const MapLines& lines, int64_t count) {
  const int64_t rest = loop.is_float_loop ? count % group_length : 0;
  const int64_t whole = count - rest;
  if (whole > 0) loop.function(lines.data(), whole);
  if (rest == 0) return;
  std::array<Group<Floats>, 1 + map_inputs> padded;
  const auto room = [&](size_t i) { return reinterpret_cast<std::byte*>(&padded[i]); };
  MapLines tails;
  tails[0] = contiguous_line(room(0), lines[0].dtype);
  for (size_t i = 1; i <= loop.arity; ++i) {
    tails[i] = lines[i];
    if (lines[i].stride == 0) continue;
    const int64_t size = size_of(lines[i].dtype);
    padded[i].fill(splat(1.0F));
    copy_short(tails[i].data = room(i), lines[i].data + whole * size, rest * size);
  }
  loop.function(tails.data(), group_length);
  const int64_t size = size_of(lines[0].dtype);
  copy_short(lines[0].data + whole * size, room(0), rest * size);
}

bool takes_output(const Loop& loop, const Line& line) {
  return line.stride == 1 && (loop.is_float_loop || !is_converted(line.dtype));
}

bool takes_input(const Loop& loop, size_t operand, const Line& line) {
  if (loop.is_float_loop) {
    return line.stride == 1 ? compute_dtype(line.dtype) == DType::float32
                            : line.stride == 0 && line.dtype == DType::float32;
  }
  return is_direct(line) && line.dtype == loop.reads(operand);
}

[[gnu::always_inline]] inline bool takes_lines(const Loop& loop, const MapLines& lines) {
  for (size_t i = 1; i <= loop.arity; ++i) {
    if (!takes_input(loop, i, lines[i])) return false;
  }
  return takes_output(loop, lines[0]);
}

// Brings lines to the form that a loop takes, a block at a time, unless they have it.
class Stager {
 public:
  explicit Stager(const Loop& loop) : loop_(loop) {}

  void run_lines(MapLines& lines, int64_t count) {
    const bool is_staged = !takes_lines(loop_, lines);
    if (!is_staged && !lines[0].streams) return run_loop(loop_, lines, count);
    while (count > 0) {
      const int64_t head = lines[0].streams ? bytes_to_cache_line(lines[0].data) : 0;
      const int64_t most = is_staged ? block_length : count;
      const int64_t length = std::min(count, head > 0 ? head / size_of(lines[0].dtype) : most);
      run_block(lines, length);
      count -= length;
      for (size_t i = 0; i <= loop_.arity && count > 0; ++i) lines[i] = lines[i].from(length);
    }
  }

 private:
  Line staged_input(size_t operand, const Line& line, int64_t count) {
    const DType dtype = loop_.reads(operand);
    Block& scratch = scratch_[operand];
    if (line.stride != 0) return read_as(dtype, line, count, scratch);
    if (loop_.is_float_loop) return {read_as(dtype, line, 1, scratch).data, 0, dtype};
    // An input that repeats one element is staged once.
    auto& [element, copies] = filled_[operand];
    if (element != line.data || copies < count) read_as(dtype, line, count, scratch);
    filled_[operand] = {line.data, count};
    return contiguous_line(scratch.data(), dtype);
  }

  void run_block(MapLines lines, int64_t count) {
    for (size_t i = 1; i <= loop_.arity; ++i) {
      if (!takes_input(loop_, i, lines[i])) lines[i] = staged_input(i, lines[i], count);
    }
    lines[0].streams = lines[0].streams && bytes_to_cache_line(lines[0].data) == 0;
    const Line out = lines[0];
    if (!takes_output(loop_, out))
      lines[0] = contiguous_line(scratch_[0].data(), compute_dtype(out.dtype));
    run_loop(loop_, lines, count);
    if (lines[0].data != out.data) write_from(lines[0].data, out, count);
  }

  const Loop& loop_;
  std::array<std::pair<const std::byte*, int64_t>, 1 + map_inputs> filled_{};
  alignas(cache_line) std::array<Block, 1 + map_inputs> scratch_;
};

// One thread's part of a map.
class Mapper {
 public:
  Mapper(const MapWalk& walk, const MapLines& lines, const Loop& loop)
      : walk_(walk), lines_(lines), loop_(loop), stager_(loop) {}

  void run_long_runs(int64_t begin, int64_t end) {
    for_each_run(walk_, begin, end, walk_.count, [&](const auto& offsets, int64_t count) {
      MapLines lines = lines_;
      for (size_t i = 0; i <= loop_.arity; ++i) lines[i].move(offsets[i]);
      stager_.run_lines(lines, count);
    });
  }

  void run_short_runs(int64_t begin, int64_t end) {
    const int64_t length = walk_.axes[0].size.value;
    const int64_t block = short_runs_block(walk_);
    const MapWalk runs = walk_of_runs(walk_);
    alignas(cache_line)
        std::array<std::array<uint64_t, block_length + 2 * min_mapped_run>, 1 + map_inputs>
            packed;
    for (int64_t first = begin; first < end; first += block) {
      const int64_t count = std::min(block, end - first);
      const int64_t run = first / length;
      MapLines lines = lines_;
      for (size_t i = 0; i <= loop_.arity; ++i) {
        if (is_even(walk_, i)) {
          lines[i] = lines[i].moved(walk_.origins[i]).from(first);
          continue;
        }
        const Line start = contiguous_line(packed[i].data(), lines[i].dtype);
        lines[i] = start.moved(first - run * length);
        if (i == 0) continue;
        if (!repeats_one_run(i)) {
          move_runs(runs, i, start, run, ceil_div(first + count, length));
        } else if (first == begin) {
          move_runs(runs, i, start, 0, std::min(runs.count, block / length + 2));
        }
      }
      stager_.run_lines(lines, count);
      if (!is_even(walk_, 0)) move_runs(runs, 0, lines[0], run, run + count / length);
    }
  }

 private:
  [[nodiscard]] bool repeats_one_run(size_t operand) const {
    return std::all_of(walk_.axes + 1, walk_.axes + walk_.rank,
                       [&](const auto& axis) { return axis.strides[operand] == 0; });
  }

  // Gathers an input's runs into `packed`, or scatters the output's from it.
  void move_runs(const MapWalk& runs, size_t operand, Line packed, int64_t begin, int64_t end) {
    const int64_t length = walk_.axes[0].size.value;
    for_each_run(runs, begin, end, runs.count, [&](const auto& offsets, int64_t rows) {
      const Rows spread = {lines_[operand].moved(offsets[operand]), runs.axes[0].strides[operand],
                           rows, length};
      const Rows dense = {packed, length, rows, length};
      move_rows(operand == 0 ? spread : dense, operand == 0 ? dense : spread);
      packed = packed.moved(rows * length);
    });
  }

  const MapWalk& walk_;
  const MapLines& lines_;
  const Loop& loop_;
  Stager stager_;
};

}  // namespace

void run_loop_on(const Loop& loop, MapLines& lines, int64_t count) {
  Stager(loop).run_lines(lines, count);
}

Line read_as(DType dtype, const Line& line, int64_t count, Block& scratch) {
  if (compute_dtype(line.dtype) == dtype)
    return contiguous_line(read_line<void>(line, count, scratch.data()), dtype);
  alignas(cache_line) Block stored;
  const std::array lines = {contiguous_line(scratch.data(), dtype),
                            read_as(compute_dtype(line.dtype), line, count, stored)};
  cast_loop(dtype, line.dtype)(lines.data(), count);
  return lines[0];
}

MapLines map_lines(Bindings bindings) {
  const auto& args = bindings.back().as<MapArgs>();
  const auto line = [&](size_t i) -> Line {
    if (i == 0 || (args.immediates.mask >> (i - 1) & 1) == 0)
      return line_of(bindings[i], args.walk.axes[0].strides[i]);
    // The CPUs that we run on are little-endian, so a narrow value comes first in its bits.
    return {reinterpret_cast<std::byte*>(const_cast<uint64_t*>(&args.immediates.bits[i - 1])), 0,
            compute_dtype(bindings[i].dtype)};
  };
  return {line(0), line(1), line(2), line(3)};
}

MapWalk walk_of_runs(const MapWalk& walk) {
  MapWalk runs = walk;
  runs.count /= walk.axes[0].size.value;
  std::copy_n(walk.axes + 1, --runs.rank, runs.axes);
  return runs;
}

void run_map(Bindings bindings, MapLines& lines, const Loop& loop) {
  const MapWalk& walk = bindings.back().as<MapArgs>().walk;
  if (walk.rank == 1 && walk.count <= block_length) {
    for (size_t i = 0; i <= loop.arity; ++i) lines[i].move(walk.origins[i]);
    if (takes_lines(loop, lines)) return run_loop(loop, lines, walk.count);
    return run_loop_on(loop, lines, walk.count);
  }
  const int64_t length = walk.axes[0].size.value;
  const bool has_short_runs = walk.rank > 1 && length < min_mapped_run;
  const int64_t block = has_short_runs ? short_runs_block(walk) : block_length;
  const int64_t run = is_even(walk, 0) ? walk.count : length;
  lines[0].streams = !loop.is_costly && loop.can_stream_to(lines[0]) &&
                     streaming_pays(bindings, lines[0], walk.count, has_short_runs ? run : length);
  parallel_for(ceil_div(walk.count, block), block * (loop.is_costly ? 4 : 1),
               [&](int64_t begin, int64_t end) {
                 Mapper mapper(walk, lines, loop);
                 (mapper.*(has_short_runs ? &Mapper::run_short_runs : &Mapper::run_long_runs))(
                     begin * block, std::min(end * block, walk.count));
               });
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
