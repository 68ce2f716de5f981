#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "args/walk.h"
#include "backends/sim/fibre.h"
#include "msl/prelude/sim_abi.h"

namespace tinsmith::sim {

// In the order of the bits of mem_flags.
enum class Space : uint8_t { device, threadgroup, texture };

// One access: when, by which thread of the threadgroup that ran then, and of what kind.
class Record {
 public:
  Record() = default;
  Record(uint64_t time, unsigned member, sim_abi::Access kind)
      : bits_(time << 12 | member << 2 | static_cast<unsigned>(kind)) {}

  [[nodiscard]] bool is_empty() const { return bits_ == 0; }
  [[nodiscard]] uint64_t time() const { return bits_ >> 12; }
  [[nodiscard]] unsigned member() const { return bits_ >> 2 & (max_fibres - 1); }
  [[nodiscard]] sim_abi::Access kind() const { return static_cast<sim_abi::Access>(bits_ & 3); }
  bool operator==(const Record&) const = default;

 private:
  static_assert(max_fibres == 1 << 10);

  uint64_t bits_ = 0;
};

// Which earlier accesses a GPU, too, would have finished by now. Time moves on at each threadgroup,
// barrier and meeting.
class Ordering {
 public:
  [[nodiscard]] uint64_t now() const { return now_; }
  [[nodiscard]] int64_t barriers() const { return barriers_; }
  void start_launch() {
    releases_.clear();
    published_ = 0;
  }
  void start_threadgroup();
  void pass_barrier(unsigned fences, sim_abi::Site site);
  // A fence releases what its thread has done to whoever passes a fence after an atomic read, once
  // its own threadgroup has made an atomic write. Which words those are is not looked at. In its
  // own threadgroup, any barrier will do.
  void pass_fence(unsigned member, unsigned fences, bool reaches_device);
  void note_atomic_write() { published_ = releases_.size(); }
  void note_atomic_read() { seen_ = published_; }
  // The last barrier that this threadgroup has passed since then, whatever its flags.
  [[nodiscard]] std::optional<sim_abi::Site> barrier_since(Record earlier) const {
    const bool is_between = is_of_this_threadgroup(earlier) && earlier.time() < barrier_time_;
    return is_between ? std::optional(barrier_site_) : std::nullopt;
  }
  // What is accessed between these two, the lanes access together.
  void begin_meeting(size_t simdgroup, unsigned active, bool is_everyone);
  void end_meeting() { ++now_; }

  [[nodiscard]] bool is_of_this_threadgroup(Record record) const {
    return record.time() >= group_start_;
  }

  [[nodiscard]] bool precedes(Record earlier, unsigned member, Space space) const {
    return precedes_by_barriers(earlier, member, space) ||
           (!releases_.empty() && precedes_by_fences(earlier, member, space));
  }

 private:
  using LaneTimes = std::array<uint64_t, simd_width>;

  struct Release {
    uint64_t group_start;
    uint64_t time;
    unsigned member;
    unsigned fences;
    bool reaches_device;
    // What its thread had heard of the others.
    std::array<uint64_t, 3> fenced;
    uint64_t all_met;
  };

  [[nodiscard]] bool precedes_by_fences(Record earlier, unsigned member, Space space) const;

  [[nodiscard]] bool precedes_by_barriers(Record earlier, unsigned member, Space space) const {
    // Each threadgroup gets new threadgroup memory.
    if (!is_of_this_threadgroup(earlier)) return space == Space::threadgroup || earlier.is_empty();
    if (earlier.time() < fenced_[static_cast<size_t>(space)]) return true;
    if (earlier.member() == member) return true;
    const unsigned simdgroup = member / simd_width;
    return earlier.member() / simd_width == simdgroup &&
           (earlier.time() <= all_met_[simdgroup] ||
            earlier.time() <= heard_[member][earlier.member() % simd_width]);
  }

  uint64_t now_ = 0;
  uint64_t group_start_ = 0;
  int64_t barriers_ = 0;
  std::array<uint64_t, 3> fenced_{};
  std::array<uint64_t, max_fibres / simd_width> all_met_{};
  // When each thread last heard of each lane beside it, at first or second hand.
  std::array<LaneTimes, max_fibres> heard_{};
  uint64_t barrier_time_ = 0;
  sim_abi::Site barrier_site_{};
  // In the order of time. The rest count from the first of them.
  std::vector<Release> releases_;
  size_t published_ = 0;
  size_t seen_ = 0;  // by this threadgroup
  std::array<size_t, max_fibres> acquired_{};
  bool has_acquired_ = false;  // any thread of this threadgroup
};

}  // namespace tinsmith::sim
