#pragma once

#include <optional>

#include "core/tensor/tensor.h"

namespace tinsmith {

struct AttentionOptions {
  bool causal;
  std::optional<double> scale;
  int64_t window;  // zero for none
  double softcap;  // likewise
};

// They have been checked, and q, k, v and out have one dtype. The last four are contiguous: two of
// int32, and two of float32.
struct Attention {
  const Tensor& out;
  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  const Tensor* mask;
  const Tensor* kv_length;
  const Tensor* q_length;
  const Tensor* block_table;
  const Tensor* q_starts;
  const Tensor* sinks;
  const Tensor* lse;
};

// Picks a kernel for the shapes, and queues it.
void run_attention(const Attention& attention, const AttentionOptions& options);

}  // namespace tinsmith
