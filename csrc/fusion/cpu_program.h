// A group as the CPU's `chain` kernel takes it: the last of its bindings, after those of its
// operands and of a norm's weight and bias. The kernel runs each node's own loop on a block of
// elements that stays in the cache.
#pragma once

#include "args/normalize.h"
#include "fusion/node.h"

namespace tinsmith::fusion {

struct Group;

struct CpuProgram {
  // Where a node's values go.
  struct Place {
    int room = Node::none;   // of the thread's scratch
    int store = Node::none;  // whose memory it may write at once
    int readers = 0;
    bool feeds_stage = false;
    bool is_read_too = false;  // of a store: the group loads the same memory
  };

  int64_t count;
  int64_t row_length;  // zero unless it runs its stages
  int64_t itemsize;    // the largest
  size_t size;
  size_t maps;
  int rooms;
  std::array<Node, max_nodes> nodes;
  std::array<Place, max_nodes> places;
  std::array<Walk<1>, max_operands> walks;
  NormalizeArgs norm;
};

CpuProgram write_cpu_program(const Group& group);

}  // namespace tinsmith::fusion
