#pragma once

#include <algorithm>
#include <vector>

#include "core/tensor/tensor.h"

namespace tinsmith {

// Says quickly whether a range meets any of many.
class AddressSet {
 public:
  AddressSet() = default;
  explicit AddressSet(std::vector<AddressRange> ranges) : ranges_(std::move(ranges)) {
    std::ranges::sort(ranges_, {}, &AddressRange::begin);
    uintptr_t end = 0;
    for (AddressRange& range : ranges_) end = range.end = std::max(end, range.end);
  }

  [[nodiscard]] bool meets(AddressRange range) const {
    const auto past = std::ranges::lower_bound(ranges_, range.end, {}, &AddressRange::begin);
    return past != ranges_.begin() && std::prev(past)->end > range.begin;
  }

 private:
  // Each ends where the furthest so far does.
  std::vector<AddressRange> ranges_;
};

}  // namespace tinsmith
