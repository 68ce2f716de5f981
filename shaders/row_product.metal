// For fusion: one row against weights that run along k, dense or quantised. If ITEMS is
// not zero, each threadgroup first normalises the row for itself. A team takes one column, or else
// a pair of them: for a gate, which is spliced in, or for RoPE.

#include "lib/shared_row.h"

#include "args/matmul.h"
#include "lib/row_dots.h"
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

// With a PACKING, LOADS counts panels.
template <typename Out, typename T, int PACKING, bool BY_QUADS, int LOADS, typename Norm,
          typename Weight, int ITEMS, int LANES, int PAIRING, typename Table, typename I,
          int THREADS>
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
  using Dots = conditional_t<PACKING == 0, DenseDots<T, columns, LOADS, I>,
                             QuantizedDots<T, columns, LOADS, PACKING, BY_QUADS, I>>;
  threadgroup float sums_scratch[simds * Dots::scratch_floats];
  threadgroup float norm_scratch[row_scratch * simds];
  threadgroup Fetched<T, W> normalised[items * LANES];

  const uint member = simd * simd_width + lane;
  const Offsets<I, matrix_operands> starts = origins_of<I>(args.batch);
  Dots dots = Dots::template of<THREADS>(b, starts.of[matrix_b], args, flat_group<I>(group, groups),
                                         member);
  const I team = dots.team;
  const I gap = I(args.columns.value);
  const I column = column_of<columns>(team, args);
  const bool writes = dots.writes;
  dots.warm_cache();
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
  dots.request();
  T addends[columns] = {};
#pragma unroll
  for (int i = 0; i < columns; ++i) {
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

  const Several<float, columns> sums =
      ITEMS > 0 ? dots.sums(shared, I(0), args, sums_scratch, member)
                : dots.sums(a, starts.of[matrix_a], args, sums_scratch, member);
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
