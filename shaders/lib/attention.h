// What the attention kernels share. A threadgroup takes a block of one key/value head's rows, and
// one part of its keys. With several parts it writes [batch][head][row][part] records for
// attention_partials: the weighted mean of the values, the largest score, and the sum of the
// weights, which are relative to that score.
#pragma once

#include "args/attention.h"
#include "lib/values.h"
// The formulas are written in those values.
#include "lib/elementwise.h"
#include "lib/indices.h"
#include "lib/locate.h"

template <typename I>
inline I token_offset(constant HeadStrides& strides, I batch, I head, I token) {
  return I(strides.origin) + batch * I(strides.batch) + head * I(strides.head) +
         token * I(strides.token);
}

template <typename I>
inline I record_offset(constant AttentionArgs& args, I row, I part) {
  return (row * I(args.parts.value) + part) * I(record_floats(args.value_size));
}

// One that is out of range is reported, and leaves nothing in use.
template <typename I>
inline I length_in_use(device const uint8_t* lengths, constant Lengths& where, I batch, I most,
                       device atomic_uint* fault) {
  if (where.type.bytes == 0) return most;
  const int64_t length = load_index(lengths, I(where.origin) + batch * I(where.stride), where.type);
  if (length >= 0 && length <= most) return I(length);
  report_bad_index(fault);
  return 0;
}

// What a mask adds to a score.
template <typename T, typename I>
inline float mask_term(device const uint8_t* mask, uint kind, I offset) {
  if (kind == mask_boolean) return mask[offset] != 0 ? 0.0f : -INFINITY;
  return kind == mask_float32 ? load_as<float>(mask, offset) : float(load_as<T>(mask, offset));
}

template <typename I>
struct Query {
  I head;
  I token;
};

template <typename I>
struct Block {
  constant AttentionArgs& args;
  I batch;
  I kv_head;
  I row_block;
  I part;
  I first_row;
  I end_row;
  I sequence;  // whose keys these are
  I queries;   // one past the last in use
  I keys;
  I begin;  // the part's keys
  I end;
  device const int* pages;

  // The last rows come first, since under a causal mask they take longest.
  static Block numbered(constant AttentionArgs& args, I group, int rows) {
    const I head = peel(group, args.together);
    const I row_block = I(args.row_blocks.value) - 1 - peel(group, args.row_blocks);
    const I part = peel(group, args.parts);
    I batch = group * I(args.together.value) + head;
    const I kv_head = peel(batch, args.kv_heads);
    return {args,
            batch,
            kv_head,
            row_block,
            part,
            row_block * rows,
            I(args.group_size.value) * I(args.queries),
            batch,
            I(0),
            I(0),
            I(0),
            I(0),
            nullptr};
  }

  bool is_spare() const thread { return batch >= I(args.batches) || first_row >= end_row; }

  // Sequence s has the blocks of rows from (its first row / rows + s) on, which are enough for it.
  void find_sequence(device const int* starts, device atomic_uint* fault, int rows, uint lane)
      thread {
    if (args.sequences == 0 || batch >= I(args.batches)) return;
    const I heads = I(args.group_size.value);
    bool is_wrong = starts[0] != 0;
    int earlier = 0;
    for (I next = I(lane) + 1; next <= I(args.sequences); next += simd_width) {
      const bool fits =
          starts[next] >= 0 && starts[next] >= starts[next - 1] && starts[next] <= args.queries;
      is_wrong = is_wrong || !fits;
      if (fits && starts[next] * heads / rows + next <= row_block) ++earlier;
    }
    if (simd_any(is_wrong)) {
      report_bad_index(fault);
      end_row = 0;
      return;
    }
    sequence = I(simd_sum(earlier));
    const I top = starts[sequence] * heads;
    first_row = top + (row_block - top / rows - sequence) * rows;
    if (sequence < I(args.sequences)) end_row = starts[sequence + 1] * heads;
  }

  // Parts are a multiple of `step` keys long.
  void find_keys(device const uint8_t* kv_length, device const uint8_t* q_length,
                 device atomic_uint* fault, int step) thread {
    if (args.sequences != 0 && sequence == I(args.sequences)) return;
    keys = length_in_use(kv_length, args.kv_length, sequence, I(args.keys), fault);
    queries =
        length_in_use(q_length, args.q_length, batch, quotient(end_row, args.group_size), fault);
    if (args.causal != 0 && args.kv_length.type.bytes != 0 && args.q_length.type.bytes == 0 &&
        args.sequences == 0 && needs_q_length(keys, queries))
      report_bad_index(fault);
    const I first = lesser(first_seen_by(query(I(0))), keys);
    const I length =
        ceil_div(quotient(keys - first + I(args.parts.value) - 1, args.parts), I(step)) * step;
    begin = first + part * length;
    end = lesser(begin + length, keys);
  }

  // The threads check the part's pages between them.
  void find_pages(device const int* table, device atomic_uint* fault, uint member, int threads)
      thread {
    if (begin >= end) return;
    pages = table + sequence * I(args.table_width);
    for (I at = quotient(begin, args.page_size) + I(member);
         at <= quotient(end - 1, args.page_size); at += threads) {
      if (pages[at] < 0 || pages[at] >= args.pages) report_bad_index(fault);
    }
  }

  I head_rows() const thread { return I(args.group_size.value) * I(args.queries); }
  I rows() const thread { return end_row - first_row; }
  I rows_in_use() const thread { return I(args.group_size.value) * queries - first_row; }

  // A row past the end repeats the last one.
  Query<I> query(I row) const thread {
    I token = lesser(first_row + row, head_rows() - 1);
    const I head = peel(token, args.group_size);
    return {kv_head * I(args.group_size.value) + head, token};
  }

  I offset(constant HeadStrides& strides, Query<I> of) const thread {
    return token_offset(strides, batch, of.head, of.token);
  }
  I key_offset(constant HeadStrides& strides, I key, bool is_paged) const thread {
    if (!is_paged) return token_offset(strides, sequence, kv_head, key);
    const I place = peel(key, args.page_size);
    return token_offset(strides, I(min(uint(pages[key]), uint(args.pages - 1))), kv_head, place);
  }

  I first_seen_by(Query<I> of) const thread {
    const I first = keys - (queries - 1 - of.token) - I(args.window);
    return args.window != 0 && first > 0 ? first : I(0);
  }

  // One past the last of the part's keys that a query may see. It can be less than `begin`.
  I seen_by(Query<I> of) const thread {
    if (of.token >= queries) return 0;
    return args.causal != 0 ? lesser(keys - (queries - 1 - of.token), end) : end;
  }

  bool is_whole() const thread { return args.parts.value == 1; }
  I record(I row) const thread {
    return record_offset(
        args, (batch * I(args.kv_heads.value) + kv_head) * head_rows() + first_row + row, part);
  }
};

template <typename T>
struct Tensors {
  device T* out;
  device const T* q;
  device const T* k;
  device const T* v;
  device const uint8_t* mask;
  device float* partials;
  device const float* sinks;
  device float* lse;
};

// A query that sees no key has no weight at all, and gives zeros.
inline float share_of_each(float weight) { return weight == 0.0f ? 0.0f : 1.0f / weight; }

// The same for all of a query's keys, beside its head's sink. `weight` is relative to `largest`.
template <typename I>
inline float share_beside_sink(constant AttentionArgs& args, device const float* sinks, I head,
                               float largest, float weight) {
  if (args.has_sinks == 0 || weight == 0.0f) return share_of_each(weight);
  return 1.0f / (weight + precise::exp(sinks[head] - largest));
}

template <typename I>
inline void write_lse(constant AttentionArgs& args, device float* lse, device const float* sinks,
                      I batch, Query<I> query, float largest, float weight) {
  if (args.has_lse == 0) return;
  const float own = largest + precise::log(weight);
  const I heads = I(args.kv_heads.value) * I(args.group_size.value);
  lse[(batch * heads + query.head) * I(args.queries) + query.token] =
      args.has_sinks != 0 ? LogAddExp::apply(own, sinks[query.head]) : own;
}

template <typename T, typename I>
inline float share_for(Tensors<T> tensors, thread const Block<I>& block, I row, float largest,
                       float weight) {
  if (!block.is_whole() || block.args.has_sinks == 0) return share_of_each(weight);
  return share_beside_sink(block.args, tensors.sinks, block.query(row).head, largest, weight);
}

inline float capped(float score, constant AttentionArgs& args) {
  return args.softcap * precise::tanh(score * args.softcap_inverse);
}

template <typename T, typename I>
inline void write_mean(Tensors<T> tensors, thread const Block<I>& block, I row, I feature,
                       float mean) {
  if (feature >= I(block.args.value_size)) return;
  if (block.is_whole()) {
    const I token = block.offset(block.args.out, block.query(row));
    tensors.out[token + feature * I(block.args.out.feature)] = T(mean);
  } else {
    tensors.partials[block.record(row) + feature] = mean;
  }
}

template <typename T, typename I>
inline void write_weights(Tensors<T> tensors, thread const Block<I>& block, I row, float largest,
                          float weight) {
  if (block.is_whole())
    return write_lse(block.args, tensors.lse, tensors.sinks, block.batch, block.query(row), largest,
                     weight);
  device float* ending =
      tensors.partials + (block.record(row) + I(record_floats(block.args.value_size)) - 2);
  ending[0] = largest;
  ending[1] = weight;
}

// False for a key that the query does not see, which is then not read.
template <typename T, typename I>
inline bool careful_score(Tensors<T> tensors, thread const Block<I>& block, Query<I> query, I key,
                          thread float& score) {
  constant AttentionArgs& args = block.args;
  score = -INFINITY;
  if (key >= block.seen_by(query) || key < block.first_seen_by(query)) return false;
  const I in_mask = block.offset(args.mask, query) + key * I(args.mask.feature);
  const float term =
      args.mask_kind == mask_none ? 0.0f : mask_term<T>(tensors.mask, args.mask_kind, in_mask);
  if (term == -INFINITY) return false;
  device const T* q = tensors.q + block.offset(args.q, query);
  device const T* k = tensors.k + block.key_offset(args.k, key, args.page_size.value != 0);
  float product = 0.0f;
#pragma unroll 1
  for (I i = 0; i < I(args.key_size); ++i)
    product += float(q[i * I(args.q.feature)]) * float(k[i * I(args.k.feature)]);
  score = (args.softcap != 0.0f ? capped(product * args.scale, args) : product * args.scale) + term;
  return true;
}

// A SIMD-group redoes a row that did not come out finite. Here a hidden key adds nothing, whatever
// it holds, and the weights add up to one before they meet the values, so no sum overflows.
template <typename T, typename I>
inline void redo_with_care(Tensors<T> tensors, thread const Block<I>& block, I row, uint lane) {
  constexpr int held = 4;
  constant AttentionArgs& args = block.args;
  const Query<I> query = block.query(row);
  I end = block.seen_by(query);
  float largest = -FLT_MAX;
  float weight = 0.0f;
#pragma unroll 1
  for (I first = block.begin; first < end; first += simd_width) {
    float score = 0.0f;
    careful_score(tensors, block, query, first + I(lane), score);
    const float top = simd_max(fmax(largest, score));
    weight = weight * exp_nonpositive(largest - top) + simd_sum(exp_nonpositive(score - top));
    largest = top;
    if (isnan(weight)) end = 0;
  }
  if (lane == 0) write_weights(tensors, block, row, largest, weight);
  const float share = share_for(tensors, block, row, largest, weight);
#pragma unroll 1
  for (I feature = I(lane); feature - I(lane) < I(args.value_size); feature += held * simd_width) {
    float means[held] = {};
#pragma unroll 1
    for (I first = block.begin; first < end; first += simd_width) {
      float score = 0.0f;
      const bool is_seen = careful_score(tensors, block, query, first + I(lane), score);
      const float own = is_seen ? exp_nonpositive(score - largest) * share : -1.0f;
      float sums[held] = {};
#pragma unroll 1
      for (ushort other = 0; other < simd_width; ++other) {
        const float factor = simd_shuffle(own, other);
        if (factor < 0.0f) continue;
        device const T* v =
            tensors.v + block.key_offset(args.v, first + I(other), args.page_size.value != 0);
#pragma unroll
        for (int i = 0; i < held; ++i) {
          const I at = lesser(feature + i * simd_width, I(args.value_size) - 1);
          sums[i] += factor * float(v[at * I(args.v.feature)]);
        }
      }
#pragma unroll
      for (int i = 0; i < held; ++i) means[i] += sums[i];
    }
#pragma unroll
    for (int i = 0; i < held; ++i)
      write_mean(tensors, block, row, feature + i * simd_width, isnan(weight) ? weight : means[i]);
  }
}
