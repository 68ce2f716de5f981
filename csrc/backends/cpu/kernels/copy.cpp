// Copies, casts and transposes.
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/map.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

#include "lib/odd_integers.h"

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    constexpr To highest = std::numeric_limits<To>::max();
    constexpr auto lowest = static_cast<From>(std::numeric_limits<To>::min());
    constexpr To half_past = highest / 2 + 1;
    const bool too_high = value >= 2 * static_cast<From>(half_past);
    const From inside = too_high || std::isnan(value) ? 0 : std::max(value, lowest);
    return too_high ? highest : static_cast<To>(inside);
#if defined(__aarch64__)
  } else if constexpr (std::is_integral_v<From> && sizeof(From) == 8 && std::is_same_v<To, float>) {
    // Clang's vector code goes through double. Folding the low bits into one leaves one rounding.
    const auto bits = static_cast<uint64_t>(value);
    const uint64_t low = std::abs(static_cast<double>(value)) < 0x1p53 ? 0 : 0x7ff;
    return static_cast<To>(static_cast<From>((bits | ((bits & low) + low)) & ~low));
#endif
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

// Rounding to odd first lets a second rounding, to 16 bits, give the nearest value.
float double_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const uint32_t towards_zero =
      as<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return as<float>(towards_zero | (nearest != value ? 1 : 0));
}

template <auto FUNCTION>
struct Calling {
  static auto apply(auto value) { return FUNCTION(value); }
};

template <typename Function>
LoopFunction with_any_type(DType dtype, const Function& function) {
  return dtype == DType::float64 ? function(Tag<double>()) : with_compute_type(dtype, function);
}

void cast(Bindings bindings) {
  MapLines lines = map_lines(bindings);
  run_map(bindings, lines, choose_cast(lines[1].dtype, lines));
}

void move_short_runs(const MapWalk& walk, const MapLines& lines) {
  const int64_t length = walk.axes[0].size.value;
  const MapWalk runs = walk_of_runs(walk);
  parallel_for(runs.count, length, [&](int64_t begin, int64_t end) {
    for_each_run(runs, begin, end, 4 * block_length / length, [&](const auto& at, int64_t rows) {
      move_rows({lines[0].moved(at[0]), runs.axes[0].strides[0], rows, length},
                {lines[1].moved(at[1]), runs.axes[0].strides[1], rows, length});
    });
  });
}

// A cursor's own stores would queue up behind the streamed ones, so it moves once for many runs.
void stream_whole_runs(const MapWalk& walk, const MapLines& lines) {
  const int64_t length = walk.axes[0].size.value;
  const MapWalk runs = walk_of_runs(walk);
  const int64_t target_pitch = runs.axes[0].strides[0];
  const int64_t source_pitch = runs.axes[0].strides[1];
  parallel_for(runs.count, length, [&](int64_t begin, int64_t end) {
    for_each_run(runs, begin, end, runs.count, [&](const auto& at, int64_t rows) {
      const Line target = lines[0].moved(at[0]);
      const Line source = lines[1].moved(at[1]);
      for (int64_t row = 0; row < rows; ++row) {
        move_elements(target.moved(row * target_pitch), source.moved(row * source_pitch), length);
      }
    });
  });
}

void move_runs(const MapWalk& walk, const MapLines& lines) {
  parallel_for(walk.count, 1, [&](int64_t begin, int64_t end) {
    for_each_run(walk, begin, end, walk.count, [&](const auto& offsets, int64_t count) {
      move_elements(lines[0].moved(offsets[0]), lines[1].moved(offsets[1]), count);
    });
  });
}

// Streamed runs may be written in any order at no cost, while reads want to be sequential.
MapWalk in_input_order(MapWalk walk) {
  const auto spacing = [](const auto& axis) {
    return std::pair(std::abs(axis.strides[1]), std::abs(axis.strides[0]));
  };
  // GCC 13 sees std::sort leave so short an array, and warns.
  auto* end = walk.axes + walk.rank;
  for (auto* next = walk.axes + 1; next < end; ++next)
    std::iter_swap(next, std::ranges::min_element(next, end, {}, spacing));
  return walk;
}

void copy(Bindings bindings) {
  if (bindings[0].dtype != bindings[1].dtype) return cast(bindings);
  const MapWalk& walk = bindings.back().as<MapArgs>().walk;
  const int64_t length = walk.axes[0].size.value;
  const bool has_short_runs = walk.rank > 1 && length < min_direct_run;
  // A few planes are interleaved, as when an image's channels go last.
  const bool interleaves = has_short_runs && length <= 4 && walk.axes[1].strides[1] == 1 &&
                           walk.axes[1].size.value >= min_direct_run;
  if (!interleaves && try_permute(bindings)) return;
  MapLines lines = map_lines(bindings);
  lines[0].streams = streaming_pays(bindings, lines[0], walk.count, length);
  if (lines[0].streams && walk.rank > 1 && length <= block_length)
    return stream_whole_runs(in_input_order(walk), lines);
  if (lines[0].streams) return move_runs(in_input_order(walk), lines);
  has_short_runs ? move_short_runs(walk, lines) : move_runs(walk, lines);
}

// A tile is turned in the cache, so that both sides are walked along their lines.
class Transposer {
 public:
  explicit Transposer(Bindings bindings)
      : args_(bindings.back().as<TransposeArgs>()),
        out_(output_line(bindings, args_.along.strides[0],
                         args_.along.size.value * args_.across.size.value * args_.batch.count,
                         args_.along.size.value)),
        in_(line_of(bindings[1], args_.across.strides[1])),
        cast_(out_.dtype != in_.dtype ? cast_loop(out_.dtype, in_.dtype) : nullptr),
        size_(std::max(size_of(out_.dtype), size_of(in_.dtype))),
        height_(std::min(column_bytes / size_, args_.along.size.value)),
        width_(std::max(row_bytes / size_, round_up(min_tile / height_, 16))),
        tiles_along_(ceil_div(args_.along.size.value, height_)),
        tiles_across_(ceil_div(args_.across.size.value, width_)) {}

  void run() const {
    parallel_for(tiles_along_ * tiles_across_ * args_.batch.count,
                 height_ * std::min(width_, args_.across.size.value),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t tile = begin; tile < end; ++tile) turn(tile);
                 });
  }

 private:
  // Memory is quick only in long runs, so a tile takes much of the second-level cache.
  static constexpr int64_t column_bytes = 1024;
  static constexpr int64_t row_bytes = 512;
  static constexpr int64_t min_tile = 4096;

  void turn(int64_t tile) const {
    const int64_t across = tile % tiles_across_ * width_;
    const int64_t along = tile / tiles_across_ % tiles_along_ * height_;
    const auto corner = locate(args_.batch, tile / tiles_along_ / tiles_across_);
    const int64_t rows = std::min(height_, args_.along.size.value - along);
    const int64_t columns = std::min(width_, args_.across.size.value - across);
    const int64_t pitch = args_.along.strides[1];
    const Line in = in_.moved(corner[1] + along * pitch).from(across);

    // Padded, so that the columns don't fall in the same cache sets.
    const int64_t tile_pitch = height_ + cache_line / size_of(in.dtype);
    const Line turned = {scratch_for<std::byte>(tile_pitch * width_ * size_of(in.dtype)), 1,
                         in.dtype};
    if (in.stride == 1) {
      transpose_elements(turned.data, tile_pitch, in.data, pitch, rows, columns, size_of(in.dtype));
    } else {
      for (int64_t row = 0; row < rows; ++row)
        move_elements({turned.moved(row).data, tile_pitch, in.dtype}, in.moved(row * pitch),
                      columns);
    }
    for (int64_t column = 0; column < columns; ++column) {
      write(out_.moved(corner[0] + (across + column) * args_.across.strides[0]).from(along),
            turned.moved(column * tile_pitch), rows);
    }
  }

  void write(const Line& target, const Line& source, int64_t count) const {
    if (cast_ == nullptr) return move_elements(target, source, count);
    std::array<std::array<uint64_t, column_bytes>, 2> scratch;
    void* results = workplace<void>(target, scratch[1].data());
    const void* values = read_line<void>(source, count, scratch[0].data());
    cast_(std::array{contiguous_line(results, target.dtype), contiguous_line(values, source.dtype)}
              .data(),
          count);
    write_line(results, target, count);
  }

  const TransposeArgs& args_;
  Line out_;
  Line in_;
  LoopFunction cast_;
  int64_t size_;
  int64_t height_;
  int64_t width_;
  int64_t tiles_along_;
  int64_t tiles_across_;
};

void transpose(Bindings bindings) { Transposer(bindings).run(); }

}  // namespace

Loop choose_cast(DType dtype, MapLines& lines) {
  const DType from = compute_dtype(dtype);
  const bool keeps_floats = from == DType::float32 && compute_dtype(lines[0].dtype) == from;
  const LoopFunction function = keeps_floats ? float_loop<Calling<convert<Floats, Floats>>, 0>
                                             : cast_loop(lines[0].dtype, from);
  return {function, 1, from, from, keeps_floats};
}

LoopFunction cast_loop(DType to, DType from) {
  if (from == DType::float64 && is_16_bit_float(to))
    return PlainLoop<Calling<double_to_odd>, float, double>::run;
  return with_any_type(from, [&]<typename From>(Tag<From>) -> LoopFunction {
    if constexpr (std::is_integral_v<From> && sizeof(From) >= 4) {
      if (to == DType::bfloat16) return PlainLoop<Calling<rounded_to_odd<From>>, float, From>::run;
    }
    const auto casting = []<typename To>(Tag<To>) -> LoopFunction {
      // From an integer, both signs give the same bits.
      if constexpr (std::is_integral_v<From> && std::is_integral_v<To> && std::is_signed_v<To>) {
        using Unsigned = std::make_unsigned_t<To>;
        return PlainLoop<Calling<convert<Unsigned, From>>, Unsigned, From>::run;
      } else {
        return PlainLoop<Calling<convert<To, From>>, To, From>::run;
      }
    };
    return to == DType::boolean ? casting(Tag<bool>()) : with_any_type(to, casting);
  });
}

void add_copy_kernels(KernelTable& table) {
  table[Op::copy] = copy;
  table[Op::transpose] = transpose;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
