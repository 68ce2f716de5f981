#include "backends/sim/ordering.h"

#include <algorithm>

namespace tinsmith::sim {

void Ordering::pass_barrier(unsigned fences) {
  ++now_;
  ++barriers_;
  for (size_t space = 0; space < fenced_.size(); ++space) {
    if ((fences >> space & 1) != 0) fenced_[space] = now_;
  }
}

void Ordering::begin_meeting(size_t simdgroup, unsigned active, bool is_everyone) {
  if (is_everyone) {
    all_met_[simdgroup] = now_;
    return;
  }
  LaneTimes* lanes = &heard_[simdgroup * simd_width];
  LaneTimes pooled{};
  for_each_lane(active, [&](size_t lane) {
    for (size_t other = 0; other < simd_width; ++other)
      pooled[other] = std::max(pooled[other], lanes[lane][other]);
    pooled[lane] = now_;
  });
  for_each_lane(active, [&](size_t lane) { lanes[lane] = pooled; });
}

}  // namespace tinsmith::sim
