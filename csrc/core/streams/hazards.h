#pragma once

#include <algorithm>
#include <vector>

#include "core/tensor/tensor.h"

namespace tinsmith {

// The memory of the dispatches that may run side by side. It goes by addresses, since a graph's
// arena is one buffer, and two buffers may wrap the same host memory.
class Hazards {
 public:
  // Whether a dispatch reads what one of them writes, or writes what one of them uses.
  [[nodiscard]] bool meet(Bindings bindings) const {
    return std::ranges::any_of(bindings, [&](const Binding& binding) {
      if (binding.buffer == nullptr) return false;
      const auto meets = [range = range_of(binding)](const AddressRange& other) {
        return range.meets(other);
      };
      return std::ranges::any_of(written_, meets) ||
             (binding.written && std::ranges::any_of(read_, meets));
    });
  }

  void add(Bindings bindings) {
    for (const Binding& binding : bindings) {
      if (binding.buffer != nullptr && !binding.is_flag)
        (binding.written ? written_ : read_).push_back(range_of(binding));
    }
  }

  void clear() {
    read_.clear();
    written_.clear();
  }

 private:
  static AddressRange range_of(const Binding& binding) {
    return {binding.address(), binding.address() + static_cast<uintptr_t>(binding.length)};
  }

  std::vector<AddressRange> read_;
  std::vector<AddressRange> written_;
};

}  // namespace tinsmith
