#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tinsmith {

// Bytes that are needed from one step to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  int64_t offset = 0;
};

// Gives each an offset, such that those that are alive together lie apart, and returns the bytes
// that they take in all. They must be in the order of their first steps.
int64_t plan_arena(std::span<Lifetime> lifetimes);

}  // namespace tinsmith
