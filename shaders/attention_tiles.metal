// Attention on tiles, with a running softmax: for many queries, or for the heads of a group.
// Each of SIMDS SIMD-groups takes ROWS rows, and they go through the keys KEYS at a time.
// The host computes this kernel's threadgroup memory too.
//
// A first kernel marks the blocks that a mask hides or leaves alone. A hidden NaN, or a huge score,
// spoils a row's sums; such rows are done again, a key at a time.

#include "args/attention.h"
#include "lib/attention.h"
#include "tiles/tiles.h"

template <typename T, bool PACKED, typename I>
struct QueryLoader {
  device const T* q;
  Block<I> block;

  void load(threadgroup T* to, int row, int column) const thread {
    const I stride = PACKED ? I(1) : I(block.args.q.feature);
    device const T* from = q + (block.offset(block.args.q, block.query(I(row))) + column * stride);
    const I count = row < block.rows_in_use() ? I(block.args.key_size) - column : I(0);
    if (PACKED) return tiles::fetch_pack(to, from, count > 0);
    tiles::gather_pack(to, from, stride, count);
  }
};

// Keys or values from `start` on, each in its page of PAGE.
template <typename T, int KEYS, int PAGE, bool PACKED, typename I>
struct PageLoader {
  device const T* base;
  constant HeadStrides& strides;
  device const int* table;
  uint last_page;  // of the pool
  uint start;
  I rows;
  I columns;
  // Those from start's on. Only the few that a thread uses are ever loaded.
  uint pages[KEYS / PAGE + 2];

  void load(threadgroup T* to, int row, int column) const thread {
    const I stride = PACKED ? I(1) : I(strides.feature);
    const uint place = start % PAGE + uint(row % PAGE);
    const uint page = place < PAGE ? pages[row / PAGE] : pages[row / PAGE + 1];
    device const T* from =
        base + (I(place % PAGE) * I(strides.token) + column * stride + I(page) * I(strides.batch));
    const I count = row < rows ? columns - column : I(0);
    if (PACKED) return tiles::fetch_pack(to, from, count > 0);
    tiles::gather_pack(to, from, stride, count);
  }
};

// The pages are looked up together, or else each fetch would wait for its own.
template <typename T, int KEYS, int PAGE, bool PACKED, typename I>
inline PageLoader<T, KEYS, PAGE, PACKED, I> anchored(PageLoader<T, KEYS, PAGE, PACKED, I> own,
                                                     int row, int column) {
  const uint last = (own.start + uint(own.rows) - 1) / PAGE;
  own.base += column * (PACKED ? I(1) : I(own.strides.feature));
  own.start += uint(row);
  own.rows -= row;
  own.columns -= column;
#pragma unroll
  for (uint i = 0; i < KEYS / PAGE + 2; ++i)
    own.pages[i] = min(uint(own.table[min(own.start / PAGE + i, last)]), own.last_page);
  return own;
}

// The blocks of keys that some row of the threadgroup sees.
template <typename T, int KEYS, int MASK, int OPTIONS, bool PACKED, typename I>
struct KeyBlocks {
  enum : int {
    has_window = (OPTIONS & with_window) != 0,
    page_size = OPTIONS / with_pages,
    is_paged = page_size != 0
  };
  using Loader = conditional_t<is_paged, PageLoader<T, KEYS, is_paged ? page_size : 1, PACKED, I>,
                               tiles::Window<T, PACKED, I>>;

  Tensors<T> tensors;
  Block<I> block;
  device const uint8_t* summary;
  I end;
  I first_seen_by_all;
  I seen_by_all;

  // A window's blocks start anywhere, so the mask has no summary of them.
  int kind_at(I start) const thread {
    return MASK == mask_none ? int(block_clear)
           : has_window      ? int(block_mixed)
                             : int(summary[start / KEYS]);
  }

  I next_from(I start) const thread {
    while (MASK != mask_none && start < end && kind_at(start) == block_hidden) start += KEYS;
    return start;
  }

  tiles::Window<T, PACKED, I> loader(Whether<false>, device const T* base,
                                     constant HeadStrides& strides, I start, I size) const thread {
    return {base + block.key_offset(strides, start, false), end - start, size, I(strides.token),
            I(strides.feature)};
  }
  Loader loader(Whether<true>, device const T* base, constant HeadStrides& strides, I start,
                I size) const thread {
    return {base + token_offset(strides, I(0), block.kv_head, I(0)),
            strides,
            block.pages,
            uint(block.args.pages - 1),
            uint(start),
            end - start,
            size,
            {}};
  }
  Loader keys(I start) const thread {
    return loader(Whether<is_paged>{}, tensors.k, block.args.k, start, I(block.args.key_size));
  }
  Loader values(I start) const thread {
    return loader(Whether<is_paged>{}, tensors.v, block.args.v, start, I(block.args.value_size));
  }

  // The keys from `next`, if there are any, and the values from `start`.
  template <typename Team, typename Keys, typename Values>
  void fetch_ahead(thread Team& team, Keys for_keys, I next, Values for_values, I start) const
      thread {
    if (next < end) team.fetch(for_keys, keys(next));
    team.fetch(for_values, values(start));
  }
};

// The state of each row that a lane has a share of.
template <typename T, int HELD, int MASK, bool CAPS>
struct Softmax {
  // Where nothing is added to the scores, their scaling joins the exponential's own multiply-add,
  // and `largest` is a power of two.
  enum : int { is_fused = !CAPS && (MASK == mask_none || MASK == mask_boolean) };

  float largest[HELD];
  float weight[HELD];  // this lane's share
  float fade[HELD];    // what the last step left of the weights before it

  static Softmax start() {
    Softmax softmax = {};
#pragma unroll
    for (int r = 0; r < HELD; ++r) softmax.largest[r] = -FLT_MAX;
    return softmax;
  }

  // Weights are multiplied by this power of two, which keeps small ones out of half's denormals.
  static float boost() { return is_same<T, half>::value ? 14.0f : 0.0f; }

  template <typename Scores, typename Blocks, typename I>
  static void hide(thread Scores& scores, thread const Blocks& blocks, I start) {
    constant AttentionArgs& args = blocks.block.args;
#pragma unroll
    for (int r = 0; r < HELD; ++r) {
      const Query<I> query = blocks.block.query(I(scores.row(r)));
      const I first = start + scores.column(0);
      const I seen = blocks.block.seen_by(query) - first;
      const I unseen = Blocks::has_window ? blocks.block.first_seen_by(query) - first : I(0);
      const I in_mask = blocks.block.offset(args.mask, query);
#pragma unroll
      for (int c = 0; c < Scores::columns; ++c) {
        const int step = scores.column(c) - scores.column(0);
        if (MASK != mask_none) {
          const I key = lesser(first + step, blocks.end - 1);
          scores.at(r, c) +=
              mask_term<T>(blocks.tensors.mask, MASK, in_mask + key * I(args.mask.feature));
        }
        if (step >= seen || step < unseen) scores.at(r, c) = -INFINITY;
      }
    }
  }

  // Turns the products with the keys from `start` into weights.
  template <int KEYS, typename Scores, typename Blocks, typename I>
  void weigh(thread Scores& scores, thread const Blocks& blocks, I start) thread {
    const float rate = blocks.block.args.scale * M_LOG2E_F;
#pragma unroll
    for (int r = 0; r < (is_fused ? 0 : HELD); ++r) scores.scale_row(r, blocks.block.args.scale);
#pragma unroll
    for (int i = 0; i < (CAPS ? HELD * Scores::columns : 0); ++i)
      scores.at(i % HELD, i / HELD) = capped(scores.at(i % HELD, i / HELD), blocks.block.args);
    if (start + KEYS > blocks.seen_by_all ||
        (Blocks::has_window && start < blocks.first_seen_by_all) ||
        blocks.kind_at(start) != block_clear)
      hide(scores, blocks, start);
#pragma unroll
    for (int r = 0; r < HELD; ++r) {
      const float own = scores.row_max(r);
      const float top = fmax(largest[r], is_fused ? own * rate - boost() : own);
      fade[r] = is_fused ? exp2(largest[r] - top) : exp_nonpositive(largest[r] - top);
      largest[r] = top;
#pragma unroll
      for (int c = 0; c < Scores::columns; ++c) {
        const float score = scores.at(r, c);
        scores.at(r, c) =
            exp2(is_fused ? fma(score, rate, -top) : fma(score - top, M_LOG2E_F, boost()));
      }
      weight[r] = weight[r] * fade[r] + scores.own_sum(r);
    }
  }

  template <typename Sums>
  void fade_sums(thread Sums& sums) const thread {
#pragma unroll
    for (int r = 0; r < HELD; ++r) sums.scale_row(r, fade[r]);
  }

  template <typename Sums, typename I>
  void write(thread Sums& sums, Tensors<T> tensors, thread const Block<I>& block, uint lane) const
      thread {
    // Past this, the rounding of `largest` could take the weights out of T's range.
    constexpr float max_fused = 4194304.0f;
    constant AttentionArgs& args = block.args;
    uint spoiled = 0;
#pragma unroll
    for (int r = 0; r < HELD; ++r) {
      const I row = I(sums.row(r));
      const float total = Sums::sum_along_row(weight[r]);
      const float top = is_fused ? largest[r] * M_LN2_F : largest[r];
      const float unboosted = is_fused ? 1.0f : exp2(-boost());
      sums.scale_row(r, share_for(tensors, block, row, top, total * unboosted) * unboosted);
      const bool is_huge = is_fused && largest[r] > -FLT_MAX && fabs(largest[r]) > max_fused;
      const bool is_spoiled = !isfinite(sums.row_sum(r) + total) || is_huge;
      if (row < block.rows() && is_spoiled) spoiled |= 1u << sums.row(r) % 32;
      const I count = row < block.rows() && !is_spoiled ? I(args.value_size) : I(0);
      if (block.is_whole()) {
        sums.store_row(r, tensors.out + block.offset(args.out, block.query(row)), count,
                       I(args.out.feature), args.out_packed != 0);
      } else {
        sums.store_row(r, tensors.partials + block.record(row), count + count % 2, I(1), true);
      }
      if (count > 0 && sums.column(0) == 0)
        write_weights(tensors, block, row, top, total * unboosted);
    }
    if (!simd_any(spoiled != 0)) return;
#pragma unroll 1
    for (spoiled = simd_or(spoiled); spoiled != 0; spoiled &= spoiled - 1)
      redo_with_care(tensors, block, I(sums.row(0) / 32 * 32 + int(ctz(spoiled))), lane);
  }
};

template <typename T, int KEY_SIZE, int VALUE_SIZE, int MASK, int OPTIONS, bool PACKED, typename I,
          int UNIT, int SIMDS, int ROWS, int KEYS, int SLOTS, int RESIDENT>
TINSMITH_GROUPS_PER_CORE(RESIDENT)
[[kernel, max_total_threads_per_threadgroup(SIMDS* simd_width)]] void attention_tiles(
    device T* out [[buffer(0)]], device const T* q [[buffer(1)]], device const T* k [[buffer(2)]],
    device const T* v [[buffer(3)]], device const uint8_t* mask [[buffer(4)]],
    device const uint8_t* kv_length [[buffer(5)]], device const uint8_t* q_length [[buffer(6)]],
    device float* partials [[buffer(7)]], device atomic_uint* fault [[buffer(8)]],
    device const int* table [[buffer(9)]], device const int* q_starts [[buffer(10)]],
    device const float* sinks [[buffer(11)]], device float* lse [[buffer(12)]],
    device const uint8_t* summary [[buffer(13)]], constant AttentionArgs& args [[buffer(14)]],
    threadgroup tiles::Page* memory [[threadgroup(0)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  static_assert(32 % ROWS == 0, "the rows to redo are the bits of a word");
  using Team = tiles::Team<T, SIMDS, 1, UNIT>;
  using Queries = tiles::Stage<T, SIMDS * ROWS, KEY_SIZE>;
  using Keys = tiles::Stage<T, KEYS, KEY_SIZE>;
  using Values = tiles::Stage<T, KEYS, VALUE_SIZE>;
  constexpr int slot_pages = int(Keys::pages) + int(Values::pages);

  Block<I> block = Block<I>::numbered(args, flat_group<I>(group, groups), SIMDS * ROWS);
  block.find_sequence(q_starts, fault, SIMDS * ROWS, lane);
  if (block.is_spare()) return;
  block.find_keys(kv_length, q_length, fault, KEYS);
  if (OPTIONS >= with_pages)
    block.find_pages(table, fault, simd * simd_width + lane, Team::threads);
  const Tensors<T> tensors = {out, q, k, v, mask, partials, sinks, lse};
  const I last_row = lesser(block.rows_in_use(), I(SIMDS * ROWS)) - 1;
  const bool has_padding = last_row + 1 < lesser(block.rows(), I(SIMDS * ROWS));
  const KeyBlocks<T, KEYS, MASK, OPTIONS, PACKED, I> blocks = {
      tensors,
      block,
      summary + token_offset(args.summary, block.batch, block.kv_head, block.row_block),
      last_row < 0 ? I(0) : block.seen_by(block.query(last_row)),
      last_row < 0 ? I(0) : block.first_seen_by(block.query(last_row)),
      has_padding ? I(0) : block.seen_by(block.query(I(0)))};

  Team team = Team::of(simd, lane);
  auto softmax = Softmax<T, ROWS / 8, MASK, (OPTIONS & with_softcap) != 0>::start();
  auto scores = tiles::Sum<Team, ROWS, KEYS>::zeros(team);
  auto sums = tiles::Sum<Team, ROWS, VALUE_SIZE>::zeros(team);
  const Queries queries = {memory};
  // With two slots, these are the ones in use and the ones being fetched or still being read.
  threadgroup tiles::Page* slot = memory + Queries::pages;
  threadgroup tiles::Page* other = slot + (SLOTS - 1) * slot_pages;
  I start = blocks.next_from(block.begin);
  if (start < blocks.end) {
    team.fetch(queries, QueryLoader<T, PACKED, I>{q, block});
    team.fetch(Keys{slot}, blocks.keys(start));
  }

  // With one slot, each of the keys and the values is fetched while the other is multiplied.
  while (SLOTS == 1 && start < blocks.end) {
    team.wait();
    team.fetch(Values{slot + Keys::pages}, blocks.values(start));
    team.multiply(scores, queries, transposed(Keys{slot}));
    team.finish(scores);
    softmax.template weigh<KEYS>(scores, blocks, start);
    softmax.fade_sums(sums);
    start = blocks.next_from(start + KEYS);
    team.wait();
    if (start < blocks.end) team.fetch(Keys{slot}, blocks.keys(start));
    team.multiply_add(sums, rounded(scores), Values{slot + Keys::pages});
    team.finish(sums);
  }

  // With two, one step's softmax runs while the values of the step before are multiplied.
  if (SLOTS == 2 && start < blocks.end) {
    // Few rows wait for memory, so they ask first. Many keep the matrix unit busy meanwhile.
    constexpr bool waits_for_memory = SIMDS <= 4;
    I next = blocks.next_from(start + KEYS);
    team.wait();
    team.multiply(scores, queries, transposed(Keys{slot}));
    blocks.fetch_ahead(team, Keys{other}, next, Values{slot + Keys::pages}, start);
    team.finish(scores);
    softmax.template weigh<KEYS>(scores, blocks, start);
    while (next < blocks.end) {
      // At the end of the last turn, the compiler would move this wait above the softmax.
      team.finish(sums);
      const auto weights = rounded(scores);
      start = next;
      threadgroup tiles::Page* const last = slot;
      slot = other;
      other = last;
      next = blocks.next_from(start + KEYS);
      const Values values = {slot + Keys::pages};
      team.wait();
      if (waits_for_memory) blocks.fetch_ahead(team, Keys{other}, next, values, start);
      team.multiply(scores, queries, transposed(Keys{slot}));
      if (!waits_for_memory) blocks.fetch_ahead(team, Keys{other}, next, values, start);
      softmax.fade_sums(sums);
      team.multiply_add(sums, weights, Values{other + Keys::pages});
      team.finish(scores, 1);
      softmax.template weigh<KEYS>(scores, blocks, start);
    }
    team.finish(sums);
    softmax.fade_sums(sums);
    team.wait();
    team.multiply_add(sums, rounded(scores), Values{slot + Keys::pages});
    team.finish(sums);
  }
  softmax.write(sums, tensors, block, lane);
}

// A threadgroup finds what the mask does to one block of `rows` by `keys`. An axis along which the
// mask is broadcast has one block.
template <typename T, typename I, int THREADS>
[[kernel, max_total_threads_per_threadgroup(THREADS)]] void attention_mask_summary(
    device uint8_t* summary [[buffer(0)]], device const uint8_t* mask [[buffer(1)]],
    constant AttentionArgs& args [[buffer(2)]], constant SummaryArgs& shape [[buffer(3)]],
    uint2 group [[threadgroup_position_in_grid]], uint2 groups [[threadgroups_per_grid]],
    uint simd [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  constexpr int simds = THREADS / simd_width;
  constexpr uint shows = 1, changes = 2;
  threadgroup uint findings[simds];

  const I number = flat_group<I>(group, groups);
  I batch = number;
  const I first_key = peel(batch, I(shape.key_blocks)) * I(shape.keys);
  const I first_row = peel(batch, I(shape.row_blocks)) * I(shape.rows);
  const I first_head = peel(batch, I(shape.kv_heads)) * I(args.group_size.value);
  if (batch >= I(shape.batches)) return;
  const I end_key = lesser(first_key + I(shape.keys), I(args.keys));
  const I first_token = quotient(first_row, args.group_size);
  const I last_token = quotient(first_row + I(shape.rows) - 1, args.group_size);
  const I tokens = lesser(last_token + 1, I(args.queries)) - first_token;
  const I heads = args.mask.head == 0 ? I(1) : I(args.group_size.value);

  uint found = 0;
  for (I key = first_key + I(lane); key < end_key; key += simd_width) {
#pragma unroll 4
    for (I line = I(simd); line < (args.mask.token == 0 ? heads : heads * tokens); line += simds) {
      I token = line;
      const I head = heads == 1 ? I(0) : peel(token, args.group_size);
      const I start = token_offset(args.mask, batch, first_head + head, first_token + token);
      const float term = mask_term<T>(mask, args.mask_kind, start + key * I(args.mask.feature));
      found |= (term != -INFINITY ? shows : 0u) | (term != 0.0f ? changes : 0u);
    }
  }
  found = simd_or(found);
  if (lane == 0) findings[simd] = found;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (simd != 0 || lane != 0) return;
  for (int other = 1; other < simds; ++other) found |= findings[other];
  summary[number] = uint8_t(found == shows     ? block_clear
                            : found == changes ? block_hidden
                                               : block_mixed);
}
