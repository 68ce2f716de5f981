#pragma once

#include "args/matmul.h"
#include "core/tensor/tensor.h"

namespace tinsmith {

// Each tensor has two axes or more, and all but `out` broadcast to `out`'s batch axes.
struct Product {
  const Tensor& out;
  const Tensor& a;
  const Tensor& b;
  const Tensor* c;  // null where beta is zero
  Factor alpha;
  Factor beta;
};

// Picks a kernel for the shapes and strides, and queues it.
void run_product(const Product& product);

}  // namespace tinsmith
