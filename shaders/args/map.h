#pragma once

#include "args/walk.h"

namespace tinsmith {

enum : int32_t { map_inputs = 3 };

// Of a SIMD-group that turns blocks, the lanes that lie along the output's fastest axis.
enum : int32_t { turned_lanes_down = 4 };

// Scalars that stand in for inputs, as the bits of the input's compute type.
struct Immediates {
  uint64_t bits[map_inputs];
  uint64_t mask;  // bit i: input i is a scalar
};

struct DenseMapArgs {
  int64_t count;
  Immediates immediates;
};

struct MapArgs {
  Walk<1 + map_inputs> walk;  // the output, then the inputs
  Immediates immediates;
  uint32_t phases[1 + map_inputs];  // elements from a 16-byte boundary to each binding
  int64_t dtype;                    // for the CPU: the DType whose compute type the functor takes
};

// `along` is the output's fastest axis and `across` the input's.
struct TransposeArgs {
  Walk<2> batch;  // output, input
  Axis<2> along;
  Axis<2> across;
  Divisor tiles_along;
  Divisor tiles_across;
};

}  // namespace tinsmith
