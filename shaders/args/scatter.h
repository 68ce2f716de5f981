#pragma once

#include "args/walk.h"

namespace tinsmith {

// The target is contiguous [outer][places][inner], and the source [outer][count][inner].
struct ScatterArgs {
  int64_t outer;
  int64_t places;
  int64_t count;
  int64_t inner;
  uint32_t lanes;  // threads that share one sum
};

}  // namespace tinsmith
