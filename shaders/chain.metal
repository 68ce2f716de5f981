// The kernels that are all generated code (lib/chain.h), which gives them their buffers.

#include "lib/chain.h"
#include "lib/fold.h"
#include "lib/locate.h"

#ifndef TINSMITH_CHAIN
#define TINSMITH_CHAIN \
  Chain {}
#define TINSMITH_EACH_STAGE(apply)
#endif

// Each thread takes W consecutive elements.
template <typename Chain, int W, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void map_chain(
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint member [[thread_index_in_threadgroup]]) {
  using Index = typename Chain::Index;
  const Chain chain = TINSMITH_CHAIN;
  const Spliced<Chain, as_result> all = {chain, 0};
  const I start = (flat_group<I>(group, groups) * THREADS + I(member)) * W;
  const I count = I(chain.args.count);
  const typename Chain::Known no_row = {};
  if (count - start >= W)
    return store_elements<W>(chain, Index(start), prepare<W>(all + start), no_row);
#pragma unroll 1
  for (I index = start; W > 1 && index < count; ++index)
    store_elements<1>(chain, Index(index), prepare<1>(all + index), no_row);
}

// A reduction takes a 16-bit float as the float that is at hand.
template <typename T>
inline Compute<T> as_folded(Element<T> element) {
  return element.wide;
}
inline Flag as_folded(Element<Flag> element) { return element.stored; }

template <typename Stage>
using Folded = decltype(as_folded(Element<typename Stage::In>{}));

// What one of LANES threads holds of a row: the places that it would take in reduce_rows.
template <typename Chain, int W, int LENGTH, int LANES>
struct HeldInputs {
  using Index = typename Chain::Index;
  using Known = typename Chain::Known;
  using Given = decltype(Known{}.given);
  enum : int {
    items = (LENGTH / W + LANES - 1) / LANES,
    edges = LENGTH % W == 0 ? 0 : (2 * W - 2 + LANES - 1) / LANES
  };

  Chain chain;
  Index start;
  int lane;
  InputsOf<Chain, W> chunks[items];
  InputsOf<Chain, 1> ends[edges + 1];
  // The last stage's input, for each of those.
  Given given[items * W + edges];

  int head() const thread { return edges == 0 ? 0 : int((Index(0) - start) % W); }
  int whole_chunks() const thread { return (LENGTH - head()) / W; }
  bool has(int item) const thread {
    return (item + 1) * LANES <= (LENGTH - (edges == 0 ? 0 : W - 1)) / W ||
           lane + item * LANES < whole_chunks();
  }
  int place(int item) const thread { return head() + (lane + item * LANES) * W; }
  bool has_edge(int edge) const thread { return lane + edge * LANES < LENGTH - whole_chunks() * W; }
  int edge_place(int edge) const thread {
    return lane + edge * LANES + (lane + edge * LANES < head() ? 0 : whole_chunks() * W);
  }

  void load() thread {
#pragma unroll
    for (int item = 0; item < items; ++item) {
      if (has(item)) chain.template load_early<W>(chunks[item], start + Index(place(item)));
    }
#pragma unroll
    for (int edge = 0; edge < edges; ++edge) {
      if (has_edge(edge)) chain.template load_early<1>(ends[edge], start + Index(edge_place(edge)));
    }
  }

  void keep(int slot, Given value) thread { given[slot] = value; }
  template <typename Other>
  void keep(int, Other) thread {}

  template <typename Stage, int N>
  Folded<Stage> folded(InputsOf<Chain, N> inputs, int slot, Known known) thread {
    const auto value = Stage::template input<N>(chain.args, inputs, slot % N, known);
    keep(slot, value);
    return as_folded(value);
  }

  // Absent chunks are worked out too: behind a branch, that would be done once for each way.
  template <typename Stage, typename Reducer, int N>
  typename Reducer::State fold_items(typename Reducer::State state, int first, Known known) thread {
    Folded<Stage> values[N * W];
#pragma unroll
    for (int i = 0; i < N * W; ++i)
      values[i] = folded<Stage, W>(chunks[first + i / W], first * W + i, known);
    if (N > 1 && has(first + N - 1))
      return Reducer::merge(state,
                            Folding<Reducer>::template of<W>(values, place(first), LANES * W));
#pragma unroll
    for (int item = 0; item < (N > 1 ? N - 1 : 1); ++item) {
      Folded<Stage> chunk[W];
#pragma unroll
      for (int i = 0; i < W; ++i) chunk[i] = values[item * W + i];
      if (has(first + item))
        state =
            Reducer::merge(state, Folding<Reducer>::template of<W>(chunk, place(first + item), 0));
    }
    return state;
  }

  template <typename Stage, typename Reducer>
  typename Reducer::State fold(Known known) thread {
    constexpr int together = items < loads_in_flight ? 1 : loads_in_flight;
    typename Reducer::State state = Reducer::identity();
#pragma unroll
    for (int item = 0; item < items; ++item) {
      if (item >= items - items % together) {
        state = fold_items<Stage, Reducer, 1>(state, item, known);
      } else if (item % together == 0) {
        state = fold_items<Stage, Reducer, together>(state, item, known);
      }
    }
#pragma unroll
    for (int edge = 0; edge < edges; ++edge) {
      const Folded<Stage> value = folded<Stage, 1>(ends[edge], items * W + edge, known);
      if (has_edge(edge)) state = Reducer::merge(state, Reducer::lift(value, edge_place(edge)));
    }
    return state;
  }

  template <typename Stage, typename State>
  void reduce(thread Known& known, threadgroup State* scratch, uint member) thread {
    using Reducer = ReducerOf<typename Stage::Op, Folded<Stage>, int>;
    const State state = merge_team<Reducer>(fold<Stage, Reducer>(known), LANES, scratch, member);
    Stage::take(chain.args, known, convert<typename Stage::Out>(Reducer::result(state, LENGTH)));
  }

  void load_late(int item) thread {
    if (item < items && has(item))
      chain.template load_late<W>(chunks[item], start + Index(place(item)));
  }

  template <int N>
  void store_chunk(int at, InputsOf<Chain, N> inputs, int slot, Known known) const thread {
    typename Chain::template Outputs<N> outputs = {};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      known.given = given[slot + i];
      chain.template evaluate<N>(outputs, inputs, i, known);
    }
    chain.template store<N>(outputs, start + Index(at));
  }

  // The first `lead` late chunks must have been loaded.
  void store(Known known, int lead) thread {
#pragma unroll
    for (int item = 0; item < items; ++item) {
      load_late(item + lead);
      if (has(item)) store_chunk<W>(place(item), chunks[item], item * W, known);
    }
#pragma unroll
    for (int edge = 0; edge < edges; ++edge) {
      if (!has_edge(edge)) continue;
      chain.template load_late<1>(ends[edge], start + Index(edge_place(edge)));
      store_chunk<1>(edge_place(edge), ends[edge], items * W + edge, known);
    }
  }
};

#define TINSMITH_REDUCE(Stage)                                                   \
  threadgroup StateOf<typename Chain::Stage::Op, typename Chain::Stage::In, int> \
      scratch_of_##Stage[THREADS / simd_width];                                  \
  held.template reduce<typename Chain::Stage>(known, scratch_of_##Stage, member);

// Reductions along contiguous rows, with the ops that use their results. A row is read once.
template <typename Chain, int W, int LENGTH, int LANES, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void reduce_chain(
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  using Index = typename Chain::Index;
  constexpr int lead = 2;
  const Chain chain = TINSMITH_CHAIN;
  const uint member = simd * simd_width + lane;
  const I row = flat_group<I>(group, groups) * (THREADS / LANES) + I(member / LANES);
  const bool live = row < I(chain.args.count);

  HeldInputs<Chain, W, LENGTH, LANES> held = {
      chain, Index(row) * LENGTH, int(member % LANES), {}, {}, {}};
  if (live) {
    held.load();
#pragma unroll
    for (int item = 0; item < lead; ++item) held.load_late(item);
  }
  typename Chain::Known known = chain.start(live ? Index(row) : Index(0));
  TINSMITH_EACH_STAGE(TINSMITH_REDUCE)
  if (!live) return;
  if (member % LANES == 0) chain.store_row(known, Index(row));
  held.store(known, lead);
}
