// Stacks that one thread can switch between, with no system call.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "backends/sim/mapping.h"

namespace tinsmith::sim {

// A suspended flow of control: its stack pointer, under which its registers are saved.
using Context = void*;

// Suspends the caller into `from`, and goes on with `to`.
extern "C" void tinsmith_switch_context(Context* from, Context to);

inline constexpr unsigned max_fibres = 1024;

template <typename Visit>
void for_each_lane(unsigned lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<size_t>(std::countr_zero(lanes)));
}

// Up to `max_fibres` stacks, known by number. Each lies above pages that can't be touched.
class Stacks {
 public:
  static constexpr size_t usable_bytes = size_t{256} << 10;

  // Given an address, they lie together, there if possible. Else each is mapped when first needed.
  explicit Stacks(uintptr_t wanted_address);

  unsigned take();
  void give_back(unsigned stack) { free_.push_back(stack); }
  void reclaim_all();

  // A context that calls `body`, which must never return.
  Context start(unsigned stack, void (*body)());

  // Of those that lie together.
  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {mappings_.front().data(), mappings_.front().size()};
  }
  [[nodiscard]] bool is_overflow(unsigned stack, const void* address) const;

 private:
  [[nodiscard]] std::byte* bottom_of(unsigned stack) const;

  unsigned per_mapping_;
  std::vector<Mapping> mappings_;
  unsigned opened_ = 0;
  std::vector<unsigned> free_;
};

}  // namespace tinsmith::sim
