#pragma once

#include <deque>

#include "backends/sim/dispatch.h"
#include "backends/sim/mapping.h"
#include "backends/sim/region.h"

namespace tinsmith::sim {

// The regions of one checked run, each in a window of its own, so that an address that strays from
// one falls in no other.
class AddressSpace {
 public:
  // For the threads' stacks. The regions take those after it.
  static constexpr size_t stack_window = 0;

  // `windows` keeps the smaller mappings from run to run. A shifted space has each region a
  // different distance from where it is otherwise.
  AddressSpace(const Dispatch& dispatch, std::vector<Mapping>& windows, bool is_shifted);
  ~AddressSpace();
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  // The dispatch's, leading to the copies.
  [[nodiscard]] std::span<const Argument> arguments() const { return arguments_; }
  void* add_variable(const std::string& name, size_t bytes, size_t element_bytes);
  void copy_back() const;
  // Of what that would copy.
  [[nodiscard]] uint64_t digest() const;

  Region* region_holding(uintptr_t address, size_t bytes) {
    Region* likely = by_window_[(address >> window_shift) % by_window_.size()];
    return likely != nullptr && holds(likely->range(), address, bytes) ? likely
                                                                       : search(address, bytes);
  }
  // The region that an address most likely came from. Where the same access has been seen in a
  // space that was not shifted, how far it has moved tells for certain.
  [[nodiscard]] const Region* origin_of(uintptr_t address,
                                        std::optional<uintptr_t> unshifted = {}) const;

 private:
  Region& add_region(size_t bytes, std::byte* original, Space space);
  Region* search(uintptr_t address, size_t bytes);

  std::vector<Mapping>& windows_;
  bool is_shifted_;
  bool may_hide_accesses_;
  std::vector<Argument> arguments_;
  std::deque<Region> regions_;
  std::array<Region*, 128> by_window_{};
};

}  // namespace tinsmith::sim
