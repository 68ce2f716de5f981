#include "core/tensor/restride.h"

#include <algorithm>
#include <vector>

namespace tinsmith {
namespace {

// Elements that are evenly spaced in both tensors, counted upwards in `from`.
struct EvenRun {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;
};

// The coarsest comes first.
std::vector<EvenRun> even_runs(const Tensor& from, const Tensor& to) {
  std::vector<EvenRun> axes;
  for (int axis = 0; axis < from.rank(); ++axis) {
    const int64_t sign = from.strides[axis] < 0 ? -1 : 1;
    if (from.shape[axis] > 1)
      axes.push_back({from.shape[axis], sign * from.strides[axis], sign * to.strides[axis]});
  }
  std::ranges::sort(axes, std::greater(), &EvenRun::from_stride);
  std::vector<EvenRun> runs;
  for (EvenRun axis : axes) {
    if (!runs.empty() && runs.back().from_stride == axis.size * axis.from_stride &&
        runs.back().to_stride == axis.size * axis.to_stride) {
      axis.size *= runs.back().size;
      runs.pop_back();
    }
    runs.push_back(axis);
  }
  return runs;
}

}  // namespace

std::optional<Tensor> restrided(const Tensor& view, const Tensor& from, const Tensor& to) {
  Tensor moved = view;
  moved.buffer = to.buffer;
  moved.byte_offset = to.byte_offset;
  if (view.size() == 0) return moved;
  const int64_t itemsize = from.itemsize();
  if (view.itemsize() != itemsize) return std::nullopt;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from.strides[axis] < 0)
      moved.byte_offset += (from.shape[axis] - 1) * to.strides[axis] * to.itemsize();
  }

  // The view's first element, and its neighbour along each axis, are split into an index for each
  // run. If no corner of the view then leaves a run, each of its axes is a straight line in both.
  int64_t first = (view.byte_offset - from.byte_offset) / itemsize + from.origin();
  Dims neighbours = view.strides;
  for (int axis = 0; axis < view.rank(); ++axis) {
    neighbours[axis] += first;
    if (view.shape[axis] > 1) moved.strides[axis] = 0;
  }
  for (const EvenRun& run : even_runs(from, to)) {
    const int64_t index = first / run.from_stride;
    first %= run.from_stride;
    Extent reached = {index, index};
    for (int axis = 0; axis < view.rank(); ++axis) {
      if (view.shape[axis] == 1) continue;
      const int64_t step = neighbours[axis] / run.from_stride - index;
      neighbours[axis] %= run.from_stride;
      (step < 0 ? reached.lowest : reached.highest) += step * (view.shape[axis] - 1);
      moved.strides[axis] += step * run.to_stride;
    }
    if (reached.lowest < 0 || reached.highest >= run.size) return std::nullopt;
    moved.byte_offset += index * run.to_stride * to.itemsize();
  }
  return moved;
}

}  // namespace tinsmith
