// Generated code that takes the place of a kernel's input and result (shaders/lib/splice.h).
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "core/streams/command.h"

namespace tinsmith {

struct Splice {
  // Of a plan with two launches, each may use only one.
  enum Side : uint8_t { input_side = 1, result_side = 2, both_sides = 3 };

  std::string source;  // none on the CPU, where the last binding holds the code
  std::vector<Binding> bindings;
  std::vector<Side> sides;  // for each binding

  void bind(const Binding& binding, Side side = both_sides) {
    bindings.push_back(binding);
    sides.push_back(side);
  }
};

// A spliced plan keeps the order of sums that the op has on its own, so it can't be made again with
// fewer threads. This is thrown if its pipeline turns out to need that.
struct TooFewThreads : std::exception {};

}  // namespace tinsmith
