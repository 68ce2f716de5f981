#include "graph/arena.h"

#include <map>
#include <set>

#include "core/memory/buffer.h"
#include "core/tensor/dims.h"

namespace tinsmith {
namespace {

// Hands out the smallest gap that fits, and grows only when none does.
class Gaps {
 public:
  [[nodiscard]] int64_t end() const { return end_; }

  int64_t take(int64_t bytes) {
    const auto best = by_size_.lower_bound({bytes, 0});
    if (best != by_size_.end()) {
      const auto [size, offset] = *best;
      remove(offset);
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    const int64_t offset = join_gap_before(end_);
    end_ = offset + bytes;
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (by_offset_.contains(end)) end += remove(end);
    offset = join_gap_before(offset);
    add(offset, end - offset);
  }

 private:
  void add(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t size = by_offset_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  // Removes the gap that ends at `offset`, if there is one, and returns where it starts.
  int64_t join_gap_before(int64_t offset) {
    const auto next = by_offset_.lower_bound(offset);
    if (next == by_offset_.begin()) return offset;
    const auto [start, size] = *std::prev(next);
    return start + size == offset ? offset - remove(start) : offset;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

int64_t padded(const Lifetime& lifetime) { return round_up(lifetime.bytes, buffer_alignment); }

}  // namespace

int64_t plan_arena(std::span<Lifetime> lifetimes) {
  Gaps gaps;
  std::multimap<size_t, const Lifetime*> alive;  // by last step
  for (Lifetime& lifetime : lifetimes) {
    for (; !alive.empty() && alive.begin()->first < lifetime.first; alive.erase(alive.begin())) {
      const Lifetime& ended = *alive.begin()->second;
      gaps.give_back(ended.offset, padded(ended));
    }
    lifetime.offset = gaps.take(padded(lifetime));
    alive.emplace(lifetime.last, &lifetime);
  }
  return gaps.end();
}

}  // namespace tinsmith
