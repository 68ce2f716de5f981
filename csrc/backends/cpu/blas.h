// Large float32 products through the platform's BLAS, which is loaded on first use.
#pragma once

#include <string>

#include "core/command.h"

namespace tinsmith::cpu {

// The bindings are (out, a, b, c, MatmulArgs).
bool blas_takes(Bindings bindings);
void blas_gemm(Bindings bindings);
std::string blas_description();

}  // namespace tinsmith::cpu
