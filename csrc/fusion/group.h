// The tasks that one plan runs. All its loads see memory as it was before any of its stores.
#pragma once

#include <functional>
#include <optional>

#include "core/streams/task.h"
#include "fusion/node.h"

namespace tinsmith::fusion {

struct Access {
  const Tensor* tensor;
  Use use;
};

struct Group {
  // A `single` is a task that no chain can surround, and a `turn` is RoPE with a `put`. The others
  // have nodes, and are named after their stages.
  enum class Form : uint8_t { single, turn, map, reduce, normalize, product };

  explicit Group(const Task& task);

  [[nodiscard]] Device& device() const { return (*task)[0].device(); }
  [[nodiscard]] bool has_chain() const { return form >= Form::map && rope == nullptr; }
  [[nodiscard]] const Node& node(int index) const { return nodes[static_cast<size_t>(index)]; }
  [[nodiscard]] const Tensor& operand_of(const Node& node) const {
    return operands[static_cast<size_t>(node.operand)];
  }
  [[nodiscard]] int64_t count_of(Node::Kind kind) const;
  [[nodiscard]] bool spreads_row(const Node& node) const;
  // Whether it has several reductions, or elements that use their row's result.
  [[nodiscard]] bool holds_rows() const;
  // A product whose results are stored as they are, and nothing else.
  [[nodiscard]] bool is_bare_product() const {
    return form == Form::product && nodes.size() == 2 && nodes.back().task == task;
  }
  // What its stages read beside the chain's values.
  [[nodiscard]] std::vector<const Tensor*> side_inputs() const;
  [[nodiscard]] std::vector<Access> accesses() const;
  // Marks the nodes that those marked are computed from. It goes no further at one that `is_known`.
  void mark_sources(std::vector<bool>& marked,
                    const std::function<bool(int)>& is_known = nullptr) const;
  // As "multiply+add".
  [[nodiscard]] std::string ops() const;

  // These give the node's index. An equal load is shared.
  int add(const Node& node);
  int add_load(const Tensor& view, Level level);
  int add_store(int value, const Tensor& view, const Task* writer);
  // Drops the other stores, and all that only they need.
  void keep_stores(const std::function<bool(const Node&)>& is_kept);

  Form form = Form::single;
  const Task* task;  // one with a stage, if any has
  bool is_fused = false;
  int64_t count = 0;       // of elements
  int64_t rows = 0;        // the results of each reduction
  int64_t row_length = 0;  // if the stages go along contiguous rows
  std::vector<Node> nodes;
  std::vector<Tensor> operands;  // flat views

  // Of a product of one row: the norm that gives the row, and the columns between a gate's two.
  const Task* norm = nullptr;
  size_t normed_operand = 0;
  int64_t gap = 0;
  const Task* rope = nullptr;
  const Task* put = nullptr;
};

}  // namespace tinsmith::fusion
