#pragma once

#include "backends/cuda/driver.h"

namespace tinsmith::cuda {

// Times what is queued on a stream between `start` and `stop`. The context must be current.
class Stopwatch {
 public:
  explicit Stopwatch(Handle stream);

  void start() const;
  // Waits, and returns seconds.
  [[nodiscard]] double stop() const;

 private:
  Handle stream_;
  Handle pause_ = nullptr;
  Handle started_ = nullptr;
  Handle stopped_ = nullptr;
};

}  // namespace tinsmith::cuda
