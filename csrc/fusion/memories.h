#pragma once

#include <unordered_map>
#include <unordered_set>

#include "core/streams/task.h"

namespace tinsmith::fusion {

// Stands for a buffer, and for all those that share addresses with it.
using Memory = const Buffer*;

// Who can see the memory that a function's tasks use.
class Memories {
 public:
  Memories(std::span<const Task> tasks, std::span<const Tensor> parameters,
           std::span<const Tensor> results);

  [[nodiscard]] Memory of(const Tensor& tensor) const;
  [[nodiscard]] bool is_parameter(Memory memory) const { return parameters_.contains(memory); }
  // It is there before a replay, so that one which fails part way leaves its mark.
  [[nodiscard]] bool is_outside(Memory memory) const {
    return !memory->is_placeholder || is_parameter(memory);
  }
  [[nodiscard]] bool is_kept(Memory memory) const {
    return is_outside(memory) || results_.contains(memory);
  }
  // Whether a write leaves nothing of an intermediate's old values.
  [[nodiscard]] bool replaces(const Tensor& tensor, Use use) const {
    return use == Use::write && !is_kept(of(tensor)) && tensor.bytes() == tensor.buffer->size;
  }

 private:
  std::unordered_map<const Buffer*, Memory> shared_;
  std::unordered_set<Memory> parameters_;
  std::unordered_set<Memory> results_;
};

}  // namespace tinsmith::fusion
