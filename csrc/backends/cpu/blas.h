// Large float32 products through the platform's BLAS, which is loaded on first use.
#pragma once

#include <string>

#include "core/streams/command.h"

namespace tinsmith::cpu {

// The bindings are (out, a, b, c, MatmulArgs).
bool blas_takes(Bindings bindings);
// Does nothing, and returns false, if the library could run out of memory.
bool try_blas_gemm(Bindings bindings);
std::string blas_description();

}  // namespace tinsmith::cpu
