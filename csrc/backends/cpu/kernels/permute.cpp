// A permute goes a tile at a time. A tile spans enough of the fastest axes of both sides that each
// is a few long runs in memory, and a table says how its elements change places in the cache.
#include "backends/cpu/kernels/map.h"

#include <numeric>
#include <vector>

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

using PerAxis = std::array<int64_t, max_rank>;
using Order = std::array<size_t, max_rank>;

enum Side : uint8_t { output_side, input_side };

// Two copies of a tile, and its table, stay in the second-level cache.
constexpr int64_t max_tile = 16384;
// The table costs as much to make as to use a few times.
constexpr int64_t min_tiles = 4;

// An axis that the side repeats comes after the others, and one past the rank last.
Order fastest_first(const MapWalk& walk, Side side) {
  Order order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t axis) {
    const bool moves = std::cmp_less(axis, walk.rank) && walk.axes[axis].strides[side] != 0;
    return std::pair(moves ? std::abs(walk.axes[axis].strides[side]) : INT64_MAX, axis);
  });
  return order;
}

int64_t volume(const PerAxis& tile) {
  return std::reduce(tile.begin(), tile.end(), int64_t{1}, std::multiplies());
}

// The largest tile that spans about as many of the fastest elements of each side.
PerAxis choose_tile(const MapWalk& walk) {
  const std::array orders = {fastest_first(walk, output_side), fastest_first(walk, input_side)};
  PerAxis tile{};
  tile.fill(1);
  for (int64_t span = 2; span <= max_tile; span *= 2) {
    for (const Order& order : orders) {
      PerAxis grown = tile;
      int64_t wanted = span;
      for (const size_t axis : std::span(order).first(static_cast<size_t>(walk.rank))) {
        grown[axis] = std::max(grown[axis], std::min(wanted, walk.axes[axis].size.value));
        wanted = ceil_div(wanted, grown[axis]);
      }
      if (volume(grown) <= max_tile) tile = grown;
    }
  }
  return tile;
}

// Adds an outer axis to a list of offsets.
template <typename Offset>
void repeat(std::vector<Offset>& offsets, int64_t times, int64_t stride) {
  const size_t count = offsets.size();
  offsets.resize(count * static_cast<size_t>(times));
  for (size_t i = count; i < offsets.size(); ++i)
    offsets[i] = static_cast<Offset>(offsets[i - count] + stride);
}

// One side of a tile, in the order of its memory, and where each run is staged.
struct TileRuns {
  TileRuns(const MapWalk& walk, const PerAxis& tile, Side side)
      : order(fastest_first(walk, side)), stride(walk.axes[order[0]].strides[side]) {
    for (const size_t axis : std::span(order).first(static_cast<size_t>(walk.rank))) {
      const int64_t step = walk.axes[axis].strides[side];
      if (starts.size() == 1 && step == stride * length) {
        staged_strides[axis] = length;
        length *= tile[axis];
      } else {
        staged_strides[axis] = staged_size();
        repeat(starts, tile[axis], step);
      }
    }
  }

  // Long runs are padded, so that they don't fall in the same cache sets.
  [[nodiscard]] int64_t pitch() const { return length < min_direct_run ? length : length + 16; }
  [[nodiscard]] int64_t staged_size() const { return pitch() * std::ssize(starts); }

  Order order;
  int64_t stride;
  int64_t length = 1;
  std::vector<int64_t> starts = {0};
  PerAxis staged_strides{};
};

// For a walk whose sizes are multiples of the tile's.
class Permuter {
 public:
  Permuter(Bindings bindings, const MapWalk& walk, const PerAxis& tile)
      : tiles_(walk),
        to_(walk, tile, output_side),
        from_(walk, tile, input_side),
        out_(output_line(bindings, to_.stride, walk.count, to_.length)),
        in_(line_of(bindings[1], from_.stride)) {
    for (const size_t axis : to_.order) repeat(places_, tile[axis], from_.staged_strides[axis]);
    tiles_.count /= volume(tile);
    for (size_t axis = 0; std::cmp_less(axis, walk.rank); ++axis) {
      tiles_.axes[axis].size.value /= tile[axis];
      for (int64_t& stride : tiles_.axes[axis].strides) stride *= tile[axis];
    }
  }

  void run() const {
    parallel_for(tiles_.count, std::ssize(places_), [&](int64_t begin, int64_t end) {
      with_width(size_of(in_.dtype), [&]<typename T>(Tag<T>) {
        for (int64_t tile = begin; tile < end; ++tile) move<T>(tile);
      });
    });
  }

 private:
  template <typename T>
  void move(int64_t tile) const {
    const auto corner = locate(tiles_, tile);
    T* staged = scratch_for<T>(from_.staged_size() + to_.length);
    T* gathered = staged + from_.staged_size();
    const auto line_at = [&](T* data) { return contiguous_line(data, in_.dtype); };
    for (T* run = staged; const int64_t start : from_.starts) {
      move_elements(line_at(run), in_.moved(corner[input_side] + start), from_.length);
      run += from_.pitch();
    }
    const int64_t length = to_.length;
    for (const uint16_t* places = places_.data(); const int64_t start : to_.starts) {
      for (int64_t i = 0; i < length; ++i) gathered[i] = staged[places[i]];
      move_elements(out_.moved(corner[output_side] + start), line_at(gathered), length);
      places += length;
    }
  }

  MapWalk tiles_;
  TileRuns to_;
  TileRuns from_;
  Line out_;
  Line in_;
  // Where each element of the output is staged. Padding at most doubles a place.
  std::vector<uint16_t> places_ = {0};
  static_assert(2 * max_tile <= UINT16_MAX);
};

// What whole tiles leave of an axis gets a tile of its own. Only two axes are ever cut.
void permute(Bindings bindings, MapWalk walk, const PerAxis& tile) {
  for (size_t axis = 0; std::cmp_less(axis, walk.rank); ++axis) {
    int64_t& size = walk.axes[axis].size.value;
    const int64_t left = size % tile[axis];
    if (left == 0) continue;
    MapWalk edge = walk;
    PerAxis edge_tile = tile;
    edge.axes[axis].size.value = edge_tile[axis] = left;
    edge.count = walk.count / size * left;
    walk.count -= edge.count;
    size -= left;
    for (const Side side : {output_side, input_side})
      edge.origins[side] += size * walk.axes[axis].strides[side];
    permute(bindings, edge, edge_tile);
  }
  Permuter(bindings, walk, tile).run();
}

// Whether a run of the output uses little of each cache line that it reads.
bool reads_are_scattered(const MapWalk& walk, int64_t itemsize) {
  const auto& run = walk.axes[0];
  return run.size.value * itemsize < cache_line ||
         std::abs(run.strides[input_side]) * itemsize >= cache_line;
}

}  // namespace

bool try_permute(Bindings bindings) {
  const MapWalk& walk = bindings.back().as<MapArgs>().walk;
  if (walk.rank < 2 || walk.count < min_tiles * max_tile ||
      !reads_are_scattered(walk, size_of(bindings[0].dtype)))
    return false;
  const PerAxis tile = choose_tile(walk);
  for (const Side side : {output_side, input_side}) {
    const TileRuns runs(walk, tile, side);
    if (runs.stride == 0 || runs.length < min_direct_run) return false;
  }
  permute(bindings, walk, tile);
  return true;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
