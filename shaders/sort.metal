// Stable sorts of contiguous rows, and searches in one. U is the unsigned type of the elements'
// width. A result is the values, or else their int64 indices.

#include "args/sort.h"
#include "lib/locate.h"
#include "lib/pack.h"
#include "lib/team.h"

// A key with its place in a row. No two are equal, which makes any sort of them stable.
template <typename U, bool IS_WIDE = (sizeof(U) == 8)>
struct Entry {
  using Bits = conditional_t<sizeof(U) == 4, uint64_t, uint32_t>;
  Bits bits;

  static Entry of(U key, uint place) { return {Bits(key) << 4 * sizeof(Bits) | place}; }
  uint place() const thread { return uint(bits) & 0xffff; }
  bool precedes(Entry other) const thread { return bits < other.bits; }
  Entry across(ushort mask) const thread { return {exchange(bits, mask)}; }
};

template <typename U>
struct Entry<U, true> {
  uint64_t key;
  uint index;

  static Entry of(U key, uint place) { return {key, place}; }
  uint place() const thread { return index; }
  bool precedes(Entry other) const thread {
    return key < other.key || (key == other.key && index < other.index);
  }
  Entry across(ushort mask) const thread { return {exchange(key, mask), exchange(index, mask)}; }
};

// The last steps of a bitonic merge of runs of SIZE, which are within a thread. Runs shorter than
// its share go up and down in turn.
template <int SIZE, typename Held>
inline void merge_in_thread(thread Held (&held)[sorted_per_thread], bool goes_up) {
#pragma unroll
  for (int reach = SIZE / 2; reach > 0; reach /= 2) {
#pragma unroll
    for (int i = 0; i < sorted_per_thread; ++i) {
      if ((i & reach) != 0) continue;
      const Held first = held[i];
      const Held second = held[i | reach];
      const bool stays = first.precedes(second) == (goes_up != ((i & SIZE) != 0));
      held[i] = stays ? first : second;
      held[i | reach] = stays ? second : first;
    }
  }
}

// A team of `args.lanes` threads holds a row, and sorts it by a bitonic network.
template <typename U, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void sort_held_rows(
    device U* out [[buffer(0)]], device const U* in [[buffer(1)]],
    constant SortArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Held = Entry<U>;
  constexpr int E = sorted_per_thread;
  threadgroup Held passed[E * THREADS];

  const uint member = simd * simd_width + lane;
  const uint own = member & (args.lanes - 1);
  const I row = flat_group<I>(group, groups) * I(THREADS / args.lanes) + I(member / args.lanes);
  const uint length = row < I(args.rows) ? uint(args.length) : 0;
  const SortOrder order = args.order;
  if (length > 0) in += row * I(length);
  U loaded[E] = {};
#pragma unroll
  for (int i = 0; i < E; ++i) {
    if (i * args.lanes + own < length) loaded[i] = in[i * args.lanes + own];
  }
  Held held[E];
#pragma unroll
  for (int i = 0; i < E; ++i) {
    const uint place = i * args.lanes + own;
    held[i] = Held::of(place < length ? key_of(loaded[i], order) : U(~U(0)), place);
  }

  merge_in_thread<2>(held, true);
  merge_in_thread<4>(held, true);
  merge_in_thread<E>(held, (own & 1) == 0);
  for (uint size = 2; size <= args.lanes; size *= 2) {
    const bool goes_up = (own & size) == 0;
    uint reach = size / 2;
    for (; reach >= simd_width; reach /= 2) {
#pragma unroll
      for (int i = 0; i < E; ++i) passed[i * THREADS + member] = held[i];
      threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
      for (int i = 0; i < E; ++i) {
        const Held other = passed[i * THREADS + (member ^ reach)];
        if (other.precedes(held[i]) == (goes_up == ((own & reach) == 0))) held[i] = other;
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    for (; reach > 0; reach /= 2) {
#pragma unroll
      for (int i = 0; i < E; ++i) {
        const Held other = held[i].across(ushort(reach));
        if (other.precedes(held[i]) == (goes_up == ((own & reach) == 0))) held[i] = other;
      }
    }
    merge_in_thread<E>(held, goes_up);
  }

  // So that neighbouring threads write neighbouring results.
#pragma unroll
  for (int i = 0; i < E; ++i) passed[member * E + (i + member / 2) % E] = held[i];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  const uint kept = lesser(uint(args.kept), length);
#pragma unroll
  for (int i = 0; i < E; ++i) {
    const uint rank = i * args.lanes + own;
    if (rank >= kept) break;
    const uint holder = member - own + rank / E;
    const Held entry = passed[holder * E + (rank + holder / 2) % E];
    const I at = row * I(kept) + I(rank);
    if (args.gives_indices != 0) {
      reinterpret_cast<device int64_t*>(out)[at] = entry.place();
    } else {
      out[at] = in[entry.place()];
    }
  }
}

// What a threadgroup holds in a pass of a radix sort. Each SIMD-group has a stretch of the tile.
template <typename U, typename I, int THREADS>
struct RadixTile {
  enum : int { items = radix_items(sizeof(U)), size = items * THREADS };
  I row;
  I number;
  I start;  // in the whole tensor
  int count;
  U values[items];

  static int place(int item, uint simd, uint lane) {
    return (int(simd) * items + item) * simd_width + int(lane);
  }

  static RadixTile load(device const U* in, constant SortArgs& args, I group, uint simd,
                        uint lane) {
    RadixTile tile = {group};
    tile.number = peel(tile.row, I(args.tiles));
    tile.start = tile.row * I(args.length) + tile.number * size;
    tile.count =
        tile.row < I(args.rows) ? int(lesser(I(args.length) - tile.number * size, I(size))) : 0;
#pragma unroll
    for (int item = 0; item < items; ++item) {
      const int at = place(item, simd, lane);
      if (at < tile.count) tile.values[item] = in[tile.start + at];
    }
    return tile;
  }

  // Where its count of a digit is: [row][digit][tile].
  I counter(constant SortArgs& args, uint digit) const thread {
    return (row * sort_digits + I(digit)) * I(args.tiles) + number;
  }
};

template <typename U>
inline uint digit_of(U bits, constant SortArgs& args) {
  const SortOrder order = args.order;
  return uint(key_of(bits, order) >> args.shift) % sort_digits;
}

template <typename U, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void count_digits(
    device uint* counts [[buffer(0)]], device const U* in [[buffer(1)]],
    constant SortArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Tile = RadixTile<U, I, THREADS>;
  threadgroup atomic_uint found[sort_digits];

  const uint member = simd * simd_width + lane;
  const Tile tile = Tile::load(in, args, flat_group<I>(group, groups), simd, lane);
  if (tile.count == 0) return;
  for (uint digit = member; digit < sort_digits; digit += THREADS)
    atomic_store_explicit(found + digit, 0u, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
  for (int item = 0; item < Tile::items; ++item) {
    if (Tile::place(item, simd, lane) < tile.count)
      atomic_fetch_add_explicit(found + digit_of(tile.values[item], args), 1u,
                                memory_order_relaxed);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint digit = member; digit < sort_digits; digit += THREADS)
    counts[tile.counter(args, digit)] = atomic_load_explicit(found + digit, memory_order_relaxed);
}

struct Counting {
  static uint identity() { return 0; }
  static uint merge(uint a, uint b) { return a + b; }
};

// The lanes that have this digit.
inline uint lanes_alike(uint digit) {
  uint alike = ~0u;
#pragma unroll
  for (uint bit = 1; bit < sort_digits; bit *= 2) {
    const bool is_set = (digit & bit) != 0;
    const uint votes = uint(uint64_t(simd_ballot(is_set)));
    alike &= is_set ? votes : ~votes;
  }
  return alike;
}

// `ends` has the running totals of each row's counts. A tile is first put in order in threadgroup
// memory, so that it is written in runs. The first pass has no indices to read.
template <typename U, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void place_by_digit(
    device U* out [[buffer(0)]], device I* out_indices [[buffer(1)]],
    device const U* in [[buffer(2)]], device const I* in_indices [[buffer(3)]],
    device const uint64_t* ends [[buffer(4)]], constant SortArgs& args [[buffer(5)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  using Tile = RadixTile<U, I, THREADS>;
  constexpr int simds = THREADS / simd_width;
  constexpr int own_digits = sort_digits / THREADS;
  threadgroup U ordered[Tile::size];
  threadgroup ushort sources[Tile::size];
  threadgroup ushort counts[simds][sort_digits];
  threadgroup I targets[sort_digits];
  threadgroup uint scratch[simds];

  const uint member = simd * simd_width + lane;
  const Tile tile = Tile::load(in, args, flat_group<I>(group, groups), simd, lane);
  if (tile.count == 0) return;
  I before[own_digits] = {};
#pragma unroll
  for (int i = 0; i < own_digits; ++i) {
    const uint digit = member * own_digits + i;
    if (digit > 0 || tile.number > 0) before[i] = I(ends[tile.counter(args, digit) - 1]);
  }
  for (uint digit = lane; digit < sort_digits; digit += simd_width) counts[simd][digit] = 0;
  simdgroup_barrier(mem_flags::mem_threadgroup);

  // Each element's digit, and above it its rank among its SIMD-group's of that digit. Those past
  // the end come last of all.
  uint ranked[Tile::items];
#pragma unroll
  for (int item = 0; item < Tile::items; ++item) {
    const bool is_there = Tile::place(item, simd, lane) < tile.count;
    const uint digit = is_there ? digit_of(tile.values[item], args) : sort_digits - 1;
    const uint alike = lanes_alike(digit);
    const uint rank = counts[simd][digit] + popcount(alike & ((1u << lane) - 1));
    simdgroup_barrier(mem_flags::mem_threadgroup);
    if (alike >> lane == 1) counts[simd][digit] = ushort(rank + 1);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    ranked[item] = rank * sort_digits + digit;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  uint place = 0;
  for (int i = 0; i < own_digits * simds; ++i)
    place += counts[i % simds][member * own_digits + i / simds];
  place = scan_team<Counting>(place, THREADS, scratch, member).before;
#pragma unroll
  for (int i = 0; i < own_digits; ++i) {
    const uint digit = member * own_digits + i;
    targets[digit] = tile.row * I(args.length) + before[i] - I(place);
    for (int other = 0; other < simds; ++other) {
      const uint count = counts[other][digit];
      counts[other][digit] = ushort(place);
      place += count;
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

#pragma unroll
  for (int item = 0; item < Tile::items; ++item) {
    const uint at = counts[simd][ranked[item] % sort_digits] + ranked[item] / sort_digits;
    ordered[at] = tile.values[item];
    sources[at] = ushort(Tile::place(item, simd, lane));
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  I indices[Tile::items] = {};
#pragma unroll
  for (int item = 0; item < Tile::items; ++item) {
    const int at = item * THREADS + int(member);
    if (args.gives_indices == 0 || at >= tile.count) continue;
    indices[item] = args.shift == 0 ? tile.number * Tile::size + I(sources[at])
                                    : in_indices[tile.start + I(sources[at])];
  }
#pragma unroll
  for (int item = 0; item < Tile::items; ++item) {
    const int at = item * THREADS + int(member);
    if (at >= tile.count) break;
    const U value = ordered[at];
    const I target = targets[digit_of(value, args)] + at;
    if (args.gives_indices != 0 && args.is_last != 0) {
      reinterpret_cast<device int64_t*>(out_indices)[target] = indices[item];
      continue;
    }
    out[target] = value;
    if (args.gives_indices != 0) out_indices[target] = indices[item];
  }
}

struct Least {
  template <typename T>
  static T merge(T a, T b) {
    return lesser(a, b);
  }
};

// The first key in each of a row's `args.tiles` groups of `args.kept` elements, in whole chunks.
template <typename U, bool PACKED, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void first_keys(
    device U* out [[buffer(0)]], device const U* in [[buffer(1)]],
    constant SortArgs& args [[buffer(2)]], uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  constexpr int W = PACKED ? pack_bytes / sizeof(U) : 1;
  using Key = conditional_t<sizeof(U) == 8, uint64_t, uint32_t>;
  const I number =
      (flat_group<I>(group, groups) * I(THREADS / args.lanes)) + I(member / args.lanes);
  I row = number;
  const I start = peel(row, I(args.tiles)) * I(args.kept);
  const I end = row < I(args.rows) ? start + I(args.kept) : I(0);
  const uint own = member & (args.lanes - 1);
  const SortOrder order = args.order;
  Key first = ~Key(0);
#pragma unroll 4
  for (I at = start + I(own) * W; at < end; at += I(args.lanes) * W) {
    const Pack<U, W> chunk = load_pack<W>(in + (row * I(args.length) + at));
#pragma unroll
    for (int i = 0; i < W; ++i) first = lesser(first, Key(key_of(chunk.at[i], order)));
  }
  first = merge_lanes<Least>(first, args.lanes);
  if (end > 0 && own == 0) out[number] = U(first);
}

// A thread finds one value's place.
template <typename U, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void search_sorted(
    device int64_t* out [[buffer(0)]], device const U* sorted [[buffer(1)]],
    device const U* values [[buffer(2)]], constant SearchArgs& args [[buffer(3)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint member [[thread_index_in_threadgroup]]) {
  const I number = flat_group<I>(group, groups) * THREADS + I(member);
  if (number >= I(args.count)) return;
  const SortOrder order = args.order;
  const U wanted = key_of(values[number], order);
  I low = 0;
  for (I high = I(args.length); low < high;) {
    const I middle = low + (high - low) / 2;
    const U key = key_of(sorted[middle], order);
    const bool is_before = key < wanted || (key == wanted && args.is_after_equals != 0);
    low = is_before ? middle + 1 : low;
    high = is_before ? high : middle;
  }
  out[number] = low;
}
