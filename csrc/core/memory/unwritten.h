#pragma once

#include <cstdint>
#include <map>

namespace tinsmith {

// The addresses in a buffer that nothing has written yet.
class Unwritten {
 public:
  Unwritten(uintptr_t begin, uintptr_t end) : starts_{{end, begin}} {}

  [[nodiscard]] bool is_empty() const { return starts_.empty(); }

  [[nodiscard]] bool meets(uintptr_t begin, uintptr_t end) const {
    const auto run = starts_.upper_bound(begin);
    return run != starts_.end() && run->second < end;
  }

  void remove(uintptr_t begin, uintptr_t end) {
    for (auto run = starts_.upper_bound(begin); run != starts_.end() && run->second < end;) {
      if (run->second < begin) starts_.emplace(begin, run->second);
      run->second = end;
      run = run->first <= end ? starts_.erase(run) : starts_.end();
    }
  }

 private:
  std::map<uintptr_t, uintptr_t> starts_;  // of each run, by its end
};

}  // namespace tinsmith
