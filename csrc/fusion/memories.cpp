#include "fusion/memories.h"

#include <set>

namespace tinsmith::fusion {

Memories::Memories(std::span<const Task> tasks, std::span<const Tensor> parameters,
                   std::span<const Tensor> results) {
  for (const Tensor& parameter : parameters) parameters_.insert(parameter.buffer.get());
  for (const Tensor& result : results) results_.insert(result.buffer.get());
  std::set<std::pair<uintptr_t, const Buffer*>> by_address;
  for (const Task& task : tasks) {
    for (const Task::Operand& operand : task.operands) {
      const Buffer* buffer = operand.tensor.buffer.get();
      if (buffer != nullptr && !buffer->is_placeholder)
        by_address.emplace(buffer->memory.address, buffer);
    }
  }
  Memory first = nullptr;
  uintptr_t end = 0;
  for (const auto& [address, buffer] : by_address) {
    if (address >= end) first = buffer;
    end = std::max(end, address_range(*buffer).end);
    shared_.emplace(buffer, first);
  }
}

Memory Memories::of(const Tensor& tensor) const {
  const Buffer* buffer = tensor.buffer.get();
  return buffer->is_placeholder ? buffer : shared_.at(buffer);
}

}  // namespace tinsmith::fusion
