// One value of a fused launch, or the storing of one. A node's inputs come before it.
#pragma once

#include <array>
#include <cstdint>

#include "core/op.h"
#include "core/tensor/dtype.h"

namespace tinsmith {

struct Task;

namespace fusion {

// With a kernel's own, these stay within Metal's 31 buffers.
inline constexpr size_t max_operands = 20;
inline constexpr size_t max_nodes = 136;

// Whether there is a value for each element, or for each result of the reductions.
enum class Level : uint8_t { element, row };

struct Node {
  // A stage is the result of a reduction, a softmax, a norm or a product.
  enum class Kind : uint8_t { load, scalar, map, stage, store };
  static constexpr int none = -1;

  Kind kind = Kind::scalar;
  DType dtype = DType::uint8;  // in which the op would store it
  Op op = Op::copy;
  DType operand_dtype = DType::uint8;  // of a map: it takes the inputs in this one's compute type
  Level level = Level::element;
  // Only a copy takes a row's value to its elements.
  std::array<int, 3> inputs = {none, none, none};
  int operand = none;  // of a load or a store
  uint64_t bits = 0;   // of a scalar
  const Task* task = nullptr;

  [[nodiscard]] bool is(Kind wanted) const { return kind == wanted; }
};

}  // namespace fusion
}  // namespace tinsmith
