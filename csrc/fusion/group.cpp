#include "fusion/group.h"

#include <set>

#include "core/errors.h"
#include "dispatch/launch.h"
#include "fusion/flat_views.h"
#include "ops/map.h"
#include "ops/matmul_plan.h"
#include "ops/normalize.h"
#include "ops/reduce.h"

namespace tinsmith::fusion {
namespace {

// A large copy that turns its input, or moves short runs on the CPU, has a faster kernel of its
// own.
bool is_special_copy(const Task& task) {
  constexpr int64_t min_elements = int64_t{1} << 16;
  constexpr int64_t min_cpu_run = 32;
  if (task.op != Op::copy || task.optional(1) == nullptr || task[0].size() < min_elements)
    return false;
  const Tensor input = flat_view(task[1], task[0]);
  const int64_t stride = input.strides.back();
  if (task[0].device().is_cpu() && input.shape.back() < min_cpu_run && stride != 0) return true;
  return stride != 0 && stride != 1;
}

void describe_map(Group& group, const Task& task) {
  const auto& options = task.as<MapOptions>();
  const Tensor& out = task[0];
  Node result = {Node::Kind::map, out.dtype, task.op, options.dtype};
  result.task = &task;
  for (size_t i = 0; i < options.arity; ++i) {
    if (const Tensor* tensor = task.optional(1 + i)) {
      result.inputs[i] = group.add_load(flat_view(*tensor, out), Level::element);
      continue;
    }
    const bool is_moved = task.op == Op::copy || (task.op == Op::where && i > 0);
    Node scalar = {Node::Kind::scalar,
                   is_moved ? out.dtype : compute_dtype(options.inputs[i].dtype)};
    scalar.bits = options.inputs[i].bits;
    result.inputs[i] = group.add(scalar);
  }
  group.form = Group::Form::map;
  group.count = out.size();
  group.add_store(group.add(result), flat_view(out, out), &task);
}

// A kernel's offsets into such a tensor are flat indices, and its chunks start at multiples.
bool can_be_spliced(const Tensor& tensor) {
  return is_dense(flat_view(tensor, tensor)) &&
         (tensor.device().is_cpu() || tensor.address() % pack_bytes == 0);
}

void add_stage(Group& group, const Task& task, Group::Form form, Level level) {
  const bool has_input = form != Group::Form::product;
  Node stage = {Node::Kind::stage, task[0].dtype, task.op};
  stage.level = level;
  stage.task = &task;
  if (has_input) stage.inputs[0] = group.add_load(flat_view(task[1], task[1]), Level::element);
  group.form = form;
  group.count = task[has_input ? 1 : 0].size();
  group.add_store(group.add(stage), flat_view(task[0], task[0]), &task);
}

void describe_reduction(Group& group, const Task& task) {
  // How these two round depends on how many values a kernel has at hand together.
  if (task.op == Op::var || task.op == Op::logsumexp || !can_be_spliced(task[1]) ||
      !is_dense(flat_view(task[0], task[0])) || task[0].size() == task[1].size())
    return;
  add_stage(group, task, Group::Form::reduce, Level::row);
  group.rows = task[0].size();
  const ReduceArgs walks = walks_of_reduction(task);
  if (walks.reduced.rank == 1 && walks.reduced.axes[0].strides[0] == 1 && walks.kept.rank == 1)
    group.row_length = walks.reduced.count;
}

void describe_normalization(Group& group, const Task& task) {
  if (!can_be_spliced(task[0]) || !can_be_spliced(task[1]) || !same_strides(task[0], task[1]))
    return;
  add_stage(group, task, Group::Form::normalize, Level::element);
  const NormalizeArgs args = args_of_normalization(task);
  if (args.in_stride == 1) group.row_length = args.length;
}

}  // namespace

Group::Group(const Task& task) : task(&task) {
  const bool lacks_a_type = std::ranges::any_of(task.operands, [](const Task::Operand& operand) {
    return operand.is_given() && operand.tensor.dtype == DType::bfloat16 &&
           !operand.tensor.device().limits().has_bfloat;
  });
  if (lacks_a_type) return;
  if (task.kind == Task::Kind::map && !is_special_copy(task)) describe_map(*this, task);
  if (task.kind == Task::Kind::reduce) describe_reduction(*this, task);
  if (task.kind == Task::Kind::normalize) describe_normalization(*this, task);
  if (task.kind == Task::Kind::product && task[0].is_contiguous() && takes_epilogue(task))
    add_stage(*this, task, Form::product, Level::element);
}

int64_t Group::count_of(Node::Kind kind) const {
  return std::ranges::count(nodes, kind, &Node::kind);
}

bool Group::spreads_row(const Node& node) const {
  return node.is(Node::Kind::map) && node.level == Level::element &&
         this->node(node.inputs[0]).level == Level::row;
}

bool Group::holds_rows() const {
  return form == Form::reduce &&
         (count_of(Node::Kind::stage) > 1 ||
          std::ranges::any_of(nodes, [&](const Node& node) { return spreads_row(node); }));
}

std::vector<const Tensor*> Group::side_inputs() const {
  std::vector<const Tensor*> inputs;
  const auto add_from = [&](const Task& reader, size_t first, size_t left_out) {
    for (size_t i = first; i < reader.operands.size(); ++i) {
      if (i != left_out && reader.operands[i].is_given()) inputs.push_back(&reader[i]);
    }
  };
  if (form == Form::normalize) add_from(*task, 2, 0);
  if (form == Form::product) add_from(*task, 1, normed_operand);
  if (norm != nullptr) add_from(*norm, 1, 0);
  return inputs;
}

std::vector<Access> Group::accesses() const {
  std::vector<Access> all;
  for (const Task* whole : {form == Form::single ? task : nullptr, rope, put}) {
    if (whole == nullptr) continue;
    for (const Task::Operand& operand : whole->operands) {
      if (operand.is_given()) all.push_back({&operand.tensor, operand.use});
    }
  }
  for (const Node& node : nodes) {
    if (node.operand != Node::none)
      all.push_back({&operand_of(node), node.is(Node::Kind::load) ? Use::read : Use::write});
  }
  for (const Tensor* tensor : side_inputs()) all.push_back({tensor, Use::read});
  return all;
}

void Group::mark_sources(std::vector<bool>& marked,
                         const std::function<bool(int)>& is_known) const {
  for (size_t index = nodes.size(); index-- > 0;) {
    if (!marked[index] || (is_known && is_known(static_cast<int>(index)))) continue;
    for (const int input : nodes[index].inputs) {
      if (input != Node::none) marked[static_cast<size_t>(input)] = true;
    }
  }
}

std::string Group::ops() const {
  if (!is_fused) return task->call.op;
  std::set<const Task*> tasks = {norm, rope, put};
  for (const Node& node : nodes) tasks.insert(node.task);
  tasks.erase(nullptr);
  std::string names;
  std::optional<uint64_t> serial;
  for (const Task* each : tasks) {
    if (std::exchange(serial, each->call.serial) != each->call.serial)
      names += text(names.empty() ? "" : "+", each->call.op);
  }
  return names;
}

int Group::add(const Node& node) {
  nodes.push_back(node);
  return static_cast<int>(nodes.size()) - 1;
}

int Group::add_load(const Tensor& view, Level level) {
  const auto found = std::ranges::find_if(nodes, [&](const Node& node) {
    return node.is(Node::Kind::load) && node.level == level && is_same_view(operand_of(node), view);
  });
  if (found != nodes.end()) return static_cast<int>(found - nodes.begin());
  Node load = {Node::Kind::load, view.dtype};
  load.level = level;
  load.operand = static_cast<int>(operands.size());
  operands.push_back(view);
  return add(load);
}

int Group::add_store(int value, const Tensor& view, const Task* writer) {
  Node store = {Node::Kind::store, view.dtype};
  store.level = node(value).level;
  store.inputs[0] = value;
  store.operand = static_cast<int>(operands.size());
  store.task = writer;
  operands.push_back(view);
  return add(store);
}

void Group::keep_stores(const std::function<bool(const Node&)>& is_kept) {
  std::vector<bool> marked(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = nodes[index];
    marked[index] = node.is(Node::Kind::stage) || (node.is(Node::Kind::store) && is_kept(node));
  }
  mark_sources(marked);
  std::vector<Node> old_nodes = std::exchange(nodes, {});
  std::vector<Tensor> old_operands = std::exchange(operands, {});
  std::vector<int> moved(old_nodes.size(), Node::none);
  for (size_t index = 0; index < old_nodes.size(); ++index) {
    if (!marked[index]) continue;
    Node& node = old_nodes[index];
    for (int& input : node.inputs)
      input = input != Node::none ? moved[static_cast<size_t>(input)] : input;
    if (node.operand != Node::none) {
      operands.push_back(std::move(old_operands[static_cast<size_t>(node.operand)]));
      node.operand = static_cast<int>(operands.size()) - 1;
    }
    moved[index] = add(node);
  }
}

}  // namespace tinsmith::fusion
