#include "backends/sim/ordering.h"

#include <algorithm>
#include <utility>

namespace tinsmith::sim {

void Ordering::start_threadgroup() {
  group_start_ = ++now_;
  releases_.resize(published_);
  seen_ = 0;
  if (std::exchange(has_acquired_, false)) acquired_.fill(0);
}

void Ordering::pass_fence(unsigned member, unsigned fences, bool reaches_device) {
  releases_.push_back({group_start_, now_++, member, fences, reaches_device, fenced_,
                       all_met_[member / simd_width]});
  acquired_[member] = seen_;
  has_acquired_ = true;
}

bool Ordering::precedes_by_fences(Record earlier, unsigned member, Space space) const {
  const auto index = static_cast<size_t>(space);
  for (auto each = std::ranges::lower_bound(releases_, earlier.time(), {}, &Release::time);
       each != releases_.end() && each->group_start <= earlier.time(); ++each) {
    const bool is_past_barrier = each->group_start == group_start_ && each->time < barrier_time_;
    if (!is_past_barrier && std::cmp_greater_equal(each - releases_.begin(), acquired_[member]))
      break;
    const bool has_met = each->member / simd_width == earlier.member() / simd_width &&
                         earlier.time() <= each->all_met;
    if ((each->fences >> index & 1) != 0 &&
        (each->reaches_device || is_of_this_threadgroup(earlier)) &&
        (each->member == earlier.member() || earlier.time() < each->fenced[index] || has_met))
      return true;
  }
  return false;
}

void Ordering::pass_barrier(unsigned fences, sim_abi::Site site) {
  barrier_time_ = ++now_;
  barrier_site_ = site;
  if (has_acquired_ && fences != 0) acquired_.fill(std::ranges::max(acquired_));
  ++barriers_;
  for (size_t space = 0; space < fenced_.size(); ++space) {
    if ((fences >> space & 1) != 0) fenced_[space] = now_;
  }
}

void Ordering::begin_meeting(size_t simdgroup, unsigned active, bool is_everyone) {
  if (has_acquired_) {
    size_t* own = &acquired_[simdgroup * simd_width];
    size_t most = 0;
    for_each_lane(active, [&](size_t lane) { most = std::max(most, own[lane]); });
    for_each_lane(active, [&](size_t lane) { own[lane] = most; });
  }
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
