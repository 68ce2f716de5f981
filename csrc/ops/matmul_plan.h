#pragma once

#include "args/matmul.h"
#include "args/quantized.h"
#include "core/streams/task.h"

namespace tinsmith {

// Each tensor has two axes or more, and all but `out` broadcast to `out`'s batch axes.
struct Product {
  const Tensor& out;
  const Tensor& a;
  const Tensor& b;
  const Tensor* c;  // null where beta is zero
  Factor alpha;
  Factor beta;
  // Of a convolution, whose `a` is [batch][row][column][group][channel], and whose batch is the
  // groups.
  const Patches* patches = nullptr;
  // If not zero, `b` is panels of quantised weights, and the rows of `a` are whole aligned packs.
  int32_t packing = 0;
  // If given, `b` has a matrix for each expert, and each batch of the contiguous `out` names its
  // own.
  const Tensor* picks = nullptr;
};

// Picks a kernel for the shapes and strides, and queues it.
void run_product(const Product& product, const Splice* splice = nullptr);

// The rest is for fusion. A task's operands are those of a Product.

// Whether the plan ends in one of our shaders.
bool takes_epilogue(const Task& product);

// The plan for one row of floats against weights that run along k, all in whole packs.
struct RowProduct {
  MatmulArgs args;
  size_t row;  // which of the task's operands that is; the weights are the other factor
  int64_t loads;
  int64_t threads;
  bool by_quads = false;
};

std::optional<RowProduct> as_row_product(const Task& product);
// Whether a team of such a plan can take two columns this far apart.
bool takes_pairs(const Task& product, int64_t gap);

}  // namespace tinsmith
