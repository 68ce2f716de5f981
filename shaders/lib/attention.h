// What the attention kernels share. A threadgroup takes a block of one key/value head's rows, and
// one part of its keys. With several parts it writes [batch][head][row][part] records for
// attention_partials: the weighted mean of the values, the largest score, and the sum of the
// weights, which are relative to that score.
#pragma once

#include "args/attention.h"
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
  I queries;  // in use
  I keys;
  I begin;  // the part's keys
  I end;

  // The last rows come first, since under a causal mask they take longest.
  static Block numbered(constant AttentionArgs& args, I group, int rows) {
    const I head = peel(group, args.together);
    const I row_block = I(args.row_blocks.value) - 1 - peel(group, args.row_blocks);
    const I part = peel(group, args.parts);
    I batch = group * I(args.together.value) + head;
    const I kv_head = peel(batch, args.kv_heads);
    return {args, batch, kv_head, row_block, part, row_block * rows, I(0), I(0), I(0), I(0)};
  }

  bool is_spare() const thread { return batch >= I(args.batches); }

  // Parts are a multiple of `step` keys long.
  void find_keys(device const uint8_t* kv_length, device const uint8_t* q_length,
                 device atomic_uint* fault, int step) thread {
    keys = length_in_use(kv_length, args.kv_length, batch, I(args.keys), fault);
    queries = length_in_use(q_length, args.q_length, batch, I(args.queries), fault);
    if (args.causal != 0 && args.kv_length.type.bytes != 0 && args.q_length.type.bytes == 0 &&
        needs_q_length(keys, queries))
      report_bad_index(fault);
    const I length = ceil_div(quotient(keys + I(args.parts.value) - 1, args.parts), I(step)) * step;
    begin = part * length;
    end = lesser(begin + length, keys);
  }

  I head_rows() const thread { return I(args.group_size.value) * I(args.queries); }
  I rows() const thread { return head_rows() - first_row; }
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
  I key_offset(constant HeadStrides& strides, I key) const thread {
    return token_offset(strides, batch, kv_head, key);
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
};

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
  if (block.is_whole()) return;
  device float* ending =
      tensors.partials + (block.record(row) + I(record_floats(block.args.value_size)) - 2);
  ending[0] = largest;
  ending[1] = weight;
}

// A query that sees no key has no weight at all, and gives zeros.
inline float share_of_each(float weight) { return weight == 0.0f ? 0.0f : 1.0f / weight; }

// False for a key that the query does not see, which is then not read.
template <typename T, typename I>
inline bool careful_score(Tensors<T> tensors, thread const Block<I>& block, Query<I> query, I key,
                          thread float& score) {
  constant AttentionArgs& args = block.args;
  score = -INFINITY;
  if (key >= block.seen_by(query)) return false;
  const I in_mask = block.offset(args.mask, query) + key * I(args.mask.feature);
  const float term =
      args.mask_kind == mask_none ? 0.0f : mask_term<T>(tensors.mask, args.mask_kind, in_mask);
  if (term == -INFINITY) return false;
  device const T* q = tensors.q + block.offset(args.q, query);
  device const T* k = tensors.k + block.key_offset(args.k, key);
  float product = 0.0f;
#pragma unroll 1
  for (I i = 0; i < I(args.key_size); ++i)
    product += float(q[i * I(args.q.feature)]) * float(k[i * I(args.k.feature)]);
  score = product * args.scale + term;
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
  const float share = share_of_each(weight);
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
        device const T* v = tensors.v + block.key_offset(args.v, first + I(other));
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
