#pragma once

#include <optional>

#include "core/tensor/tensor.h"

namespace tinsmith {

// They have been checked, and q, k, v and out have one dtype.
struct Attention {
  const Tensor& out;
  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  const Tensor* mask;
  const Tensor* kv_length;
  const Tensor* q_length;
  bool causal;
  std::optional<double> scale;
};

// Picks a kernel for the shapes, and queues it.
void run_attention(const Attention& attention);

}  // namespace tinsmith
