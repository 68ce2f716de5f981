// What a capture keeps of each op: its checked operands, and the way to plan and queue it.
#pragma once

#include <any>
#include <vector>

#include "core/op.h"
#include "core/streams/op_scope.h"
#include "core/tensor/tensor.h"

namespace tinsmith {

struct Splice;

enum class Use : uint8_t { read, write, update };

struct Task {
  // A command is queued as it was given, and may fail part way through a replay.
  enum class Kind : uint8_t { map, reduce, normalize, product, rope, put, other, command };

  struct Operand {
    Tensor tensor;  // without a buffer if it is absent
    Use use = Use::read;

    [[nodiscard]] bool is_given() const { return tensor.buffer.get() != nullptr; }
  };

  Kind kind;
  Op op;
  std::any options;
  void (*run)(const Task& task, const Splice* splice);
  bool checks_indices = false;
  // The first is the result, unless it is a command.
  std::vector<Operand> operands;
  OpCall call;

  const Tensor& operator[](size_t index) const { return operands[index].tensor; }
  [[nodiscard]] const Tensor* optional(size_t index) const {
    return operands[index].is_given() ? &operands[index].tensor : nullptr;
  }
  template <typename Options>
  [[nodiscard]] const Options& as() const {
    return std::any_cast<const Options&>(options);
  }
};

}  // namespace tinsmith
