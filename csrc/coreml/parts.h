// What the layer is made of: shapes as Core ML passes them, its shape rule, and its CPU product.
#pragma once

#import <CoreML/CoreML.h>

#include <string>
#include <vector>

#include "core/errors.h"
#include "tinsmith.h"

namespace tinsmith::coreml {

using Sizes = std::vector<int64_t>;

Sizes sizes_of(NSArray<NSNumber*>* numbers);
NSArray<NSNumber*>* numbers_of(const Sizes& sizes);
std::string describe(const Sizes& shape);

// Nothing broadcasts, since a texture does not say where its images end.
Sizes product_shape(const Sizes& a, const Sizes& b);

// The layer's product on the `cpu` device, in the arrays' own memory.
void multiply_arrays(MLMultiArray* a, MLMultiArray* b, MLMultiArray* out);

// Throws the message of a C function that has failed.
inline void check(ts_status status) {
  if (status != TS_OK) fail(ErrorKind::runtime, ts_last_error());
}

}  // namespace tinsmith::coreml
