#pragma once

#include <mutex>

namespace tinsmith {

// How many forks lie between the first process and this one.
int fork_depth();

// A mutex that is held across fork(), so that a child finds what it guards whole and unlocked.
// It must live for ever, and no other lock may be taken under it.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
};

}  // namespace tinsmith
