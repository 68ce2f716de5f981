#include "fusion/flat_views.h"

#include <numeric>

#include "core/tensor/restride.h"
#include "dispatch/launch.h"

namespace tinsmith::fusion {
namespace {

// Cuts each axis of `view` that steps over multiples of `period`, where it can.
bool cut_at(Tensor& view, int64_t period) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    const int64_t step = std::abs(view.strides[axis]);
    if (step == 0 || step >= period || period % step != 0) continue;
    const int64_t inner = period / step;
    if (view.shape[axis] <= inner || view.shape[axis] % inner != 0) continue;
    if (view.rank() == max_rank) return false;
    view.shape.insert(axis + 1, inner);
    view.strides.insert(axis + 1, view.strides[axis]);
    view.shape[axis] /= inner;
    view.strides[axis++] *= inner;
  }
  return true;
}

}  // namespace

Tensor flat_view(const Tensor& tensor) {
  Tensor flat = {tensor.buffer, tensor.byte_offset, {}, {}, tensor.dtype};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t size = tensor.shape[axis];
    const int last = flat.rank() - 1;
    if (size == 1) continue;
    if (last >= 0 && flat.strides[last] == size * tensor.strides[axis]) {
      flat.shape[last] *= size;
      flat.strides[last] = tensor.strides[axis];
    } else {
      flat.shape.push_back(size);
      flat.strides.push_back(tensor.strides[axis]);
    }
  }
  if (flat.rank() == 0) flat.shape = flat.strides = {1};
  return flat;
}

Tensor flat_view(const Tensor& tensor, const Tensor& leader) {
  std::vector<int> axes(static_cast<size_t>(leader.rank()));
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, std::greater(),
                    [&](int axis) { return std::pair(std::abs(leader.strides[axis]), -axis); });
  Tensor ordered = {tensor.buffer, tensor.byte_offset, {}, {}, tensor.dtype};
  for (const int axis : axes) {
    ordered.shape.push_back(leader.shape[axis]);
    ordered.strides.push_back(broadcast_stride(tensor, axis, leader.rank()));
  }
  return flat_view(ordered);
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.address() == b.address() && a.dtype == b.dtype && a.shape == b.shape &&
         a.strides == b.strides;
}

bool may_meet(const Tensor& a, const Tensor& b) {
  if (!may_overlap(a, b)) return false;
  if (a.itemsize() != b.itemsize()) return true;
  // Each is runs of neighbours, which start a multiple of `period` apart.
  int64_t period = 0;
  const auto run_of = [&](const Tensor& view) {
    const bool has_runs = view.strides.back() == 1;
    for (const int64_t stride : view.strides.first(view.rank() - (has_runs ? 1 : 0)))
      period = std::gcd(period, stride);
    return has_runs ? view.shape.back() : 1;
  };
  const int64_t run_of_a = run_of(a);
  const int64_t run_of_b = run_of(b);
  if (period == 0) return true;
  const int64_t distance = static_cast<int64_t>(b.address() - a.address()) / a.itemsize();
  const int64_t lag = (distance % period + period) % period;
  return lag < run_of_a || lag + run_of_b > period;
}

Tensor repeated_along_rows(Tensor flat, int64_t times) {
  if (flat.rank() == max_rank) return flat;
  flat.shape.push_back(times);
  flat.strides.push_back(0);
  return flat_view(flat);
}

std::optional<Tensor> same_places(const Tensor& picked, const Tensor& whole,
                                  const Tensor& operand) {
  Tensor from = whole;
  from.shape = operand.shape;
  from.strides = contiguous_strides(operand.shape);
  Tensor view = picked;
  for (const int64_t period : from.strides) {
    if (!cut_at(view, period)) return std::nullopt;
  }
  std::optional<Tensor> moved = restrided(view, from, operand);
  if (!moved) return std::nullopt;
  moved->dtype = operand.dtype;
  return flat_view(*moved);
}

}  // namespace tinsmith::fusion
