#include "args/index.h"

#include <atomic>

#include "backends/cpu/kernels/indices.h"
#include "backends/cpu/kernels/map.h"
#include "core/errors.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// How many elements ahead a gather asks for, where it may miss the cache.
constexpr int64_t lookahead = 32;
constexpr int64_t min_prefetched_bytes = int64_t{1} << 20;

const int64_t* read_indices(const Line& line, int64_t count, Block& scratch) {
  return reinterpret_cast<const int64_t*>(read_as(DType::int64, line, count, scratch).data);
}

void check_indices(Bindings bindings) {
  const auto& args = bindings.back().as<IndexCheckArgs>();
  const Line line = line_of(bindings[0], args.walk.axes[0].strides[0]);
  // A uint64 past 2^63 reads as negative.
  const bool is_signed = traits(line.dtype).is_signed;
  const int64_t lowest = is_signed ? args.lowest : std::max<int64_t>(args.lowest, 0);
  if (lowest == INT64_MIN && args.highest == INT64_MAX && args.use.aligned_queries <= 1) return;
  const auto is_outside = [lowest, highest = args.highest,
                           queries = args.use.aligned_queries](int64_t index) {
    return (index < lowest) | (index > highest) | needs_q_length(index, queries);
  };
  const auto for_each_block = [&](int64_t begin, int64_t end, const auto& visit) {
    Block scratch;
    for_each_run(args.walk, begin, end, block_length, [&](const Offsets<1>& at, int64_t count) {
      visit(std::span(read_indices(line.moved(at[0]), count, scratch), static_cast<size_t>(count)));
    });
  };
  // A quick look first. It may take a good index for a bad one, where a difference wraps round.
  std::atomic<bool> is_suspect = args.use.aligned_queries > 1;
  parallel_for(args.walk.count, 1, [&](int64_t begin, int64_t end) {
    for_each_block(begin, end, [&](std::span<const int64_t> indices) {
      const auto low = static_cast<uint64_t>(lowest);
      const auto high = static_cast<uint64_t>(args.highest);
      uint64_t signs = 0;
      for (const int64_t index : indices)
        signs |= (static_cast<uint64_t>(index) - low) | (high - static_cast<uint64_t>(index));
      if (signs >> 63 != 0) is_suspect = true;
    });
  });
  if (!is_suspect) return;
  for_each_block(0, args.walk.count, [&](std::span<const int64_t> indices) {
    const auto found = std::ranges::find_if(indices, is_outside);
    if (found == indices.end()) return;
    const auto op = static_cast<Op>(args.op);
    if (*found <= args.highest && needs_q_length(*found, args.use.aligned_queries)) {
      fail(ErrorKind::index, op, ": kv_length holds ", *found, ", but causal lines the last of ",
           args.use.aligned_queries,
           " queries up with the last key; if q is padded on the right, give its lengths as "
           "q_length");
    }
    fail(ErrorKind::index, op, ": ", index_argument(op, args.use.argument), " holds ",
         is_signed ? text(*found) : text(static_cast<uint64_t>(*found)),
         ", which is out of range: ",
         args.highest < args.lowest ? "the axis is empty"
                                    : text("it must be from ", args.lowest, " to ", args.highest));
  });
}

// For at most a block of elements, each with an index of its own.
template <bool PUTS>
void move_one_by_one(const IndexArgs& args, const Line& plain, const Line& indexed,
                     const Line& indices, int64_t count) {
  Block scratch;
  const int64_t* given = read_indices(indices, count, scratch);
  const int64_t size = args.axis_size;
  with_width(size_of(plain.dtype), [&]<typename T>(Tag<T>) {
    const auto run = [=, placed = reinterpret_cast<T*>(indexed.data),
                      listed = reinterpret_cast<T*>(plain.data)](auto along, auto across,
                                                                 auto step) {
      const auto at = [=](int64_t i) {
        int64_t place = given[i];
        if (static_cast<uint64_t>(place) >= static_cast<uint64_t>(size)) [[unlikely]]
          place = place_of(place, size);
        return placed + place * along + i * across;
      };
      const auto move = [=](int64_t i) {
        (PUTS ? *at(i) : listed[i * step]) = PUTS ? listed[i * step] : *at(i);
      };
      int64_t i = 0;
      if (std::abs(size * along) * int64_t{sizeof(T)} >= min_prefetched_bytes) {
        for (; i + lookahead < count; move(i++)) __builtin_prefetch(at(i + lookahead), 0, 2);
      }
#pragma GCC unroll 4
      for (; i < count; ++i) move(i);
    };
    const bool is_plain = args.axis_stride == 1 && indexed.stride == 0 && plain.stride == 1;
    is_plain ? run(std::true_type(), std::false_type(), std::true_type())
             : run(args.axis_stride, indexed.stride, plain.stride);
  });
}

// Moves the elements from `begin` to `end`, but of whole slices only those at a place that
// `accepts` takes.
template <bool PUTS, typename Accepts>
void move_indexed(Bindings bindings, int64_t begin, int64_t end, const Accepts& accepts) {
  const auto& args = bindings.back().as<IndexArgs>();
  const auto& strides = args.walk.axes[0].strides;
  const Line plain = PUTS ? line_of(bindings[1], strides[operand_plain])
                          : output_line(bindings, strides[operand_plain], args.walk.count,
                                        args.walk.axes[0].size.value);
  const Line indexed = line_of(bindings[PUTS ? 0 : 1], strides[operand_indexed]);
  const Line indices = line_of(bindings[2], strides[operand_indices]);
  const int64_t longest = indices.stride == 0 ? args.walk.count : block_length;
  for_each_run(args.walk, begin, end, longest, [&](const Offsets<4>& offsets, int64_t count) {
    const Line plain_run = plain.moved(offsets[operand_plain]);
    const Line indexed_run = indexed.moved(offsets[operand_indexed]);
    if (indices.stride != 0) {
      return move_one_by_one<PUTS>(args, plain_run, indexed_run,
                                   indices.moved(offsets[operand_indices]), count);
    }
    const int64_t place =
        place_of(load_index(bindings[2], offsets[operand_indices]), args.axis_size);
    const Line slice = indexed_run.moved(place * args.axis_stride);
    if (accepts(place)) move_elements(PUTS ? slice : plain_run, PUTS ? plain_run : slice, count);
  });
}

void take(Bindings bindings) {
  const int64_t bytes = bindings[1].length;
  parallel_for(bindings.back().as<IndexArgs>().walk.count, 1, [&](int64_t begin, int64_t end) {
    // A small source that will be read all over comes into the cache faster in order.
    if (bytes < min_prefetched_bytes && bytes <= (end - begin) * cache_line / 8) {
      const auto* source = static_cast<const std::byte*>(bindings[1].host_address());
      for (int64_t i = 0; i < bytes; i += cache_line) __builtin_prefetch(source + i, 0, 2);
    }
    move_indexed<false>(bindings, begin, end, [](int64_t) { return true; });
  });
}

// Threads divide the places between them, so that of duplicate indices one wins whole.
void put(Bindings bindings) {
  const auto& args = bindings.back().as<IndexArgs>();
  const Axis<4>& run = args.walk.axes[0];
  const bool moves_slices = run.strides[operand_indices] == 0 && run.size.value >= 64;
  const int64_t shares = moves_slices ? thread_count() : 1;
  parallel_for(shares, args.walk.count / shares, [&](int64_t begin, int64_t end) {
    move_indexed<true>(bindings, 0, args.walk.count, [&](int64_t place) {
      return shares == 1 || (place % shares >= begin && place % shares < end);
    });
  });
}

}  // namespace

void add_index_kernels(KernelTable& table) {
  table[Op::check_indices] = check_indices;
  table[Op::take] = take;
  table[Op::put] = put;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
