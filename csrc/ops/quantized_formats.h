#pragma once

#include <string_view>

#include "args/quantized.h"
#include "dispatch/ops.h"

namespace tinsmith {

struct QuantizedFormat {
  BlockFormat source;
  int32_t packing;
  int64_t given_bytes;  // of a chunk of one row, as its file has it. For affine ones, of its codes.
};

// From a name such as "q4_k", or "affine4_64_float16": bits, group size, and the scales' dtype.
QuantizedFormat format_named(Op op, std::string_view name);

// The shape of weights [..., rows, depth] once they are packed. It refuses a depth of no whole
// chunks.
Dims packed_shape(Op op, const Dims& shape, std::string_view format);

// The reverse, for a tensor that is said to be packed.
Dims unpacked_shape(Op op, const Tensor& w, std::string_view format, int64_t rows);

}  // namespace tinsmith
