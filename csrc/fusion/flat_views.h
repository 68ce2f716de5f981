// The operands of a fused launch share one flat index, which goes through each in row-major order.
// A flat view has the fewest axes that can say so, and so two that agree are equal.
#pragma once

#include <optional>

#include "core/tensor/tensor.h"

namespace tinsmith::fusion {

Tensor flat_view(const Tensor& tensor);
// Broadcast to the shape of `leader`, in the order in which that one's elements lie in memory.
Tensor flat_view(const Tensor& tensor, const Tensor& leader);

bool is_same_view(const Tensor& a, const Tensor& b);
// False too for those that interleave as two halves of each row do, or even and odd elements.
bool may_meet(const Tensor& a, const Tensor& b);
inline bool is_dense(const Tensor& flat) { return flat.rank() == 1 && flat.strides[0] == 1; }

// With each element `times` times in a row.
Tensor repeated_along_rows(Tensor flat, int64_t times);

// `picked` is a view into `whole`, which is dense and shares its index with `operand`. This gives
// the same places of `operand`, if any strides can.
std::optional<Tensor> same_places(const Tensor& picked, const Tensor& whole, const Tensor& operand);

}  // namespace tinsmith::fusion
