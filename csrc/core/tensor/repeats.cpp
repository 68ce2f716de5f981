#include "core/tensor/repeats.h"

#include <vector>

#include "core/errors.h"

namespace tinsmith {
namespace {

// Looks for a move along the axes, coarsest first, that comes back to where it began.
class RoundTrip {
 public:
  RoundTrip(const Dims& shape, const Dims& strides) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] > 1) legs_.push_back({std::abs(strides[axis]), shape[axis] - 1});
    }
    std::ranges::sort(legs_, std::greater(), &Leg::stride);
    for (size_t i = legs_.size(); i > 1; --i)
      legs_[i - 2].finer_reach = legs_[i - 1].finer_reach + legs_[i - 1].stride * legs_[i - 1].most;
  }

  bool may_exist() { return !legs_.empty() && (legs_.back().stride == 0 || returns(0, 0, false)); }

 private:
  struct Leg {
    int64_t stride;
    int64_t most;
    int64_t finer_reach = 0;
  };

  bool returns(size_t index, int64_t offset, bool has_moved) {
    if (index == legs_.size()) return has_moved && offset == 0;
    const auto [stride, most, finer_reach] = legs_[index];
    // A trip may be reversed, so its first move can be forwards.
    const int64_t first = has_moved ? std::max(-most, -((finer_reach + offset) / stride)) : 0;
    const int64_t last = std::min(most, (finer_reach - offset) / stride);
    for (int64_t steps = first; steps <= last; ++steps) {
      if (--tries_left_ < 0 || returns(index + 1, offset + steps * stride, has_moved || steps != 0))
        return true;
    }
    return false;
  }

  std::vector<Leg> legs_;
  int64_t tries_left_ = int64_t{1} << 22;
};

}  // namespace

std::optional<int> repeating_axis(const Dims& shape, const Dims& strides) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (strides[axis] == 0 && shape[axis] > 1 && shape.product() > 0) return axis;
  }
  return std::nullopt;
}

bool may_repeat_elements(const Dims& shape, const Dims& strides) {
  return shape.product() > 0 && RoundTrip(shape, strides).may_exist();
}

void refuse_repeats(std::string_view what, const Dims& shape, const Dims& strides) {
  if (const std::optional<int> axis = repeating_axis(shape, strides))
    fail(ErrorKind::value, what, " repeats its elements: axis ", *axis, " has stride 0");
  fail(ErrorKind::value, what, " may repeat its elements: its strides ", strides,
       " overlap over the shape ", shape);
}

}  // namespace tinsmith
