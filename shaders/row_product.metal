// For fusion: one row against weights that run along k, with the sums of matvec_dot. If ITEMS is
// not zero, each threadgroup first normalises the row for itself. A team takes one column, or else
// a pair of them: for a gate, which is spliced in, or for RoPE.

#include "lib/shared_row.h"

#include "args/matmul.h"
#include "lib/product.h"
#include "lib/turn.h"
#include "lib/whole_rows.h"

template <int PAIRING>
struct Pairing {};

template <typename To, typename Prepared, typename Out, typename I>
inline void store_gated(Pairing<gated_columns>, To out, I pair, Prepared prepared, Out first,
                        Out second) {
  store_pair(out + pair, prepared, first, second);
}

template <int PAIRING, typename To, typename Prepared, typename Out, typename I>
inline void store_gated(Pairing<PAIRING>, To, I, Prepared, Out, Out) {}

template <typename Out, typename T, int LOADS, typename Norm, typename Weight, int ITEMS, int LANES,
          int PAIRING, typename Table, typename I, int THREADS>
TINSMITH_WAITS_ITSELF [[kernel, max_total_threads_per_threadgroup(THREADS)]] void row_product(
    device Out* out [[buffer(0)]], device const T* a [[buffer(1)]], device const T* b [[buffer(2)]],
    device const T* c [[buffer(3)]], constant MatmulArgs& args [[buffer(4)]],
    device const Weight* weight [[buffer(5)]], device const Weight* bias [[buffer(6)]],
    constant NormalizeArgs& norm [[buffer(7)]], device Out* turned_out [[buffer(8)]],
    device const Table* cos_table [[buffer(9)]], device const Table* sin_table [[buffer(10)]],
    device const uint8_t* positions [[buffer(11)]], device atomic_uint* rope_fault [[buffer(12)]],
    device Out* cache [[buffer(13)]], device const uint8_t* indices [[buffer(14)]],
    device atomic_uint* put_fault [[buffer(15)]], constant TurnArgs& turning [[buffer(16)]],
    TINSMITH_SPLICED uint2 group [[threadgroup_position_in_grid]],
    uint2 groups [[threadgroups_per_grid]], uint simd [[simdgroup_index_in_threadgroup]],
    uint lane [[thread_index_in_simdgroup]]) {
  constexpr int W = pack_bytes / sizeof(T);
  constexpr int columns = PAIRING == one_column ? 1 : 2;
  constexpr int simds = THREADS / simd_width;
  constexpr int items = ITEMS > 0 ? ITEMS : 1;
  threadgroup Several<float, columns> sums_scratch[simds];
  threadgroup float norm_scratch[row_scratch * simds];
  threadgroup Fetched<T, W> normalised[items * LANES];

  const uint member = simd * simd_width + lane;
  const uint lane_bits = 31 - clz(args.lanes);
  I team = flat_group<I>(group, groups) * I(THREADS >> lane_bits) + I(member >> lane_bits);
  const bool live = team < I(args.n) / columns;
  if (!live) team = 0;
  const I gap = I(args.columns.value);
  const I column = columns == 1 ? team : team + quotient(team, args.columns) * gap;
  const Offsets<I, matrix_operands> starts = origins_of<I>(args.batch);
  const I step = I(args.lanes) * W;
  const I end = live ? I(args.k) : I(0);
  const bool writes = live && (member & (args.lanes - 1)) == 0;
  I k = I(member & (args.lanes - 1)) * W;

  device const T* weights[columns];
#pragma unroll
  for (int i = 0; i < columns; ++i) {
    weights[i] = b + matrix_offset(args, starts, matrix_b, I(0), column + i * gap);
    prefetch_along<LOADS>(weights[i], k, step, end);
  }
  if (ITEMS > 0 && norm.has_weight != 0 && group.x < items * LANES / THREADS + 1)
    prefetch_along<1>(weight, I(group.x * THREADS + member) * W, I(0), I(args.k));
  const bool turns = PAIRING == turned_columns && writes;
  PairTurn<I> turn = {};
  if (turns) turn = PairTurn<I>::numbered(turning, team);
  WholeRow<Norm, T, Weight, W, items, LANES, THREADS, false, 1, I> row = {norm, weight, bias, I(0),
                                                                          member};
  const bool normalises = ITEMS > 0 && (LANES > simd_width || simd == 0);
  if (normalises) row.find();
  wait_for_earlier_launches();

  if (normalises) row.load(a);
  // All that can be is in flight while the row is normalised.
  Fetched<T, W> packs[columns][LOADS];
  T addends[columns] = {};
#pragma unroll
  for (int i = 0; i < columns; ++i) {
    fetch_along(packs[i], weights[i], I(0), k, step, end);
    if (writes) addends[i] = load_addend(c, args, starts, I(0), column + i * gap);
  }
  const auto result = TINSMITH_RESULT(out);
  decltype(prepare<1>(result)) prepared = {};
  if (writes) prepared = prepare<1>(result + team);
  if (turns) turn.request_indices(turning, positions, indices);

  const SharedRow<T, W> shared = {normalised, 0, member < LANES};
  if (normalises) row.normalize(shared, a, norm_scratch, simds);
  if (turns) {
    turn.find_angle(turning, cos_table, sin_table, rope_fault);
    turn.find_place(turning, put_fault);
  }
  if (ITEMS > 0) threadgroup_barrier(mem_flags::mem_threadgroup);

  Several<float, columns> sums = {};
  while (k < end) {
    Fetched<T, W> factors[LOADS];
    if (ITEMS > 0) {
      fetch_along(factors, shared, I(0), k, step, end);
    } else {
      fetch_along(factors, a, starts.of[matrix_a], k, step, end);
    }
#pragma unroll
    for (int i = 0; i < columns; ++i) sums.at[i] = add_dots(sums.at[i], factors, packs[i]);
    k += LOADS * step;
    if (k >= end) break;
#pragma unroll
    for (int i = 0; i < columns; ++i) {
      fetch_along(packs[i], weights[i], I(0), k, step, end);
    }
  }

  sums = merge_team<Each<Plus>>(sums, args.lanes, sums_scratch, member);
  if (!writes) return;
  const Out first = finish_product<Out>(addends[0], args, sums.at[0]);
  const Out second = finish_product<Out>(addends[columns - 1], args, sums.at[columns - 1]);
  const Fetched<Out, 1> no_input = {};
  const Pack<Out, 1> only = {{first}};
  if (PAIRING == one_column) store_result<1>(result + team, prepared, no_input, only);
  store_gated(Pairing<PAIRING>{}, result, team, prepared, first, second);
  if (PAIRING != turned_columns) return;
  out[column] = first;
  out[column + gap] = second;
  turn.store(turning, turned_out, cache, first, second);
}
