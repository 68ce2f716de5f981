#pragma once

#include <optional>

#include "core/tensor/tensor.h"

namespace tinsmith {

// `view` picks elements of `from`, which are distinct. This picks the same ones of `to`, which has
// the same shape and other strides, if any strides can.
std::optional<Tensor> restrided(const Tensor& view, const Tensor& from, const Tensor& to);

}  // namespace tinsmith
