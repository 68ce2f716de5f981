#pragma once

#include "args/walk.h"

namespace tinsmith {

enum : int32_t { max_chain_scalars = 64 };

struct ChainArgs {
  int64_t count;  // of elements, or of rows if a kernel takes those
  uint64_t zero;  // which the compiler can't know
  uint64_t scalars[max_chain_scalars];
};

}  // namespace tinsmith
