#pragma once

#include <optional>
#include <vector>

#include "backends/sim/ordering.h"

namespace tinsmith::sim {

constexpr bool is_write(sim_abi::Access kind) {
  return kind == sim_abi::Access::write || kind == sim_abi::Access::atomic_write;
}

// Who has used each byte of one page of memory. Bytes that have only been used together share a
// cell, which keeps a write, and the first and last of the accesses that may overlap each other.
class Shadow {
 public:
  static constexpr size_t page_bytes = 4096;

  // Of the page.
  struct Part {
    size_t offset;
    size_t bytes;
  };
  struct Race {
    size_t offset;
    Record earlier;
  };

  // The rest allocates nothing, but needs a part that this holds for.
  [[nodiscard]] bool is_ready_for(Part part, sim_abi::Access kind) const {
    return !writes_.empty() && ((part.offset | part.bytes) & ((size_t{1} << shift_) - 1)) == 0 &&
           (kind == sim_abi::Access::write || !others_.empty());
  }
  void get_ready_for(Part part, sim_abi::Access kind);

  // The first race that the access makes, if any.
  std::optional<Race> add(Part part, Record access, const Ordering& ordering, Space space);
  // The first byte that the present threadgroup has not written, unless that may be padding.
  [[nodiscard]] std::optional<size_t> find_unwritten(Part part, const Ordering& ordering) const;
  [[nodiscard]] bool is_written(size_t offset) const {
    return !writes_.empty() && !writes_[offset >> shift_].is_empty();
  }
  [[nodiscard]] std::vector<Part> written_parts() const;

 private:
  using Others = std::array<Record, 2>;

  unsigned shift_ = 4;  // a cell has 2^shift bytes
  std::vector<Record> writes_;
  std::vector<Others> others_;
};

}  // namespace tinsmith::sim
