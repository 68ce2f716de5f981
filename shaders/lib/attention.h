// What the attention kernels share: where a query lies, and which keys it sees.
#pragma once

#include "args/attention.h"
#include "lib/indices.h"
#include "lib/locate.h"

template <typename I>
inline I token_offset(constant HeadStrides& strides, I batch, I head, I token) {
  return I(strides.origin) + batch * I(strides.batch) + head * I(strides.head) +
         token * I(strides.token);
}

// A kv_length out of range is reported, and leaves no keys in use.
template <typename I>
inline I keys_in_use(device const uint8_t* lengths, constant AttentionArgs& args, I batch,
                     device atomic_uint* fault) {
  if (args.length_type.bytes == 0) return I(args.keys);
  const int64_t length =
      load_index(lengths, I(args.length_origin) + batch * I(args.length_stride), args.length_type);
  if (length >= 0 && length <= args.keys) return I(length);
  report_bad_index(fault);
  return 0;
}

// One past the last key that a query may see. It can be negative.
template <typename I>
inline I keys_seen(constant AttentionArgs& args, I in_use, I query) {
  return args.causal != 0 ? in_use - (I(args.queries) - 1 - query) : in_use;
}

// For a call that has a mask.
template <typename T, typename I>
inline float with_mask(float score, device const uint8_t* mask, constant AttentionArgs& args,
                       I mask_row, I key) {
  const I offset = mask_row + key * I(args.mask.feature);
  if (args.mask_kind == mask_boolean) return mask[offset] != 0 ? score : -INFINITY;
  if (args.mask_kind == mask_float32) return score + load_as<float>(mask, offset);
  return score + float(load_as<T>(mask, offset));
}

template <typename T, typename I>
inline float masked_score(float product, device const uint8_t* mask, constant AttentionArgs& args,
                          I mask_row, I key, I seen) {
  if (key >= seen) return -INFINITY;
  const float score = product * args.scale;
  return args.mask_kind == mask_none ? score : with_mask<T>(score, mask, args, mask_row, key);
}

// Keeps small weights out of half's denormals.
template <typename T>
inline float weight_boost() {
  return is_same<T, half>::value ? 16384.0f : 1.0f;
}

// A query that sees no key has no weight at all, and gives zeros.
inline float weighted_mean(float sum, float weight) { return weight == 0.0f ? 0.0f : sum / weight; }
