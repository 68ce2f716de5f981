// Whether two indices of a view lead to one element, so that writes to it would race.
#pragma once

#include <optional>
#include <string_view>

#include "core/tensor/tensor.h"

namespace tinsmith {

// An axis whose stride is 0, if elements repeat along one.
std::optional<int> repeating_axis(const Dims& shape, const Dims& strides);

// Exact, but for strides so interleaved that the search gives up, which count as repeating.
bool may_repeat_elements(const Dims& shape, const Dims& strides);

inline bool may_repeat_elements(const Tensor& tensor) {
  return !has_distinct_elements(tensor) && may_repeat_elements(tensor.shape, tensor.strides);
}

[[noreturn]] void refuse_repeats(std::string_view what, const Dims& shape, const Dims& strides);

}  // namespace tinsmith
