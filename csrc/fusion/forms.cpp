#include "fusion/forms.h"

#include "args/chain.h"
#include "dispatch/launch.h"
#include "fusion/flat_views.h"

namespace tinsmith::fusion {
namespace {

// A stage's kernel repeats the chain for each element that a thread holds, and must still compile
// quickly.
constexpr int64_t max_maps = 48;
constexpr int64_t max_maps_round_stages = 24;
constexpr int64_t max_stages = 4;
constexpr size_t max_product_operands = 8;
constexpr int64_t max_held_chunks = 16;
static_assert(max_operands + max_maps + max_stages + max_chain_scalars <= max_nodes);

// From these lengths on, the CPU's kernels take each row on its own. Up to those, they take it
// whole, or it stays in the cache.
constexpr int64_t min_reduced_row = 16;
constexpr int64_t min_normalized_row = 40;
constexpr int64_t max_reduced_row = int64_t{1} << 15;
constexpr int64_t max_normalized_row = int64_t{1} << 18;
constexpr int64_t min_computed_run = 64;

bool is_small_enough(const Group& group) {
  const bool is_map = group.form == Group::Form::map;
  return group.count_of(Node::Kind::map) <= (is_map ? max_maps : max_maps_round_stages) &&
         group.count_of(Node::Kind::stage) <= max_stages &&
         group.count_of(Node::Kind::scalar) <= max_chain_scalars &&
         group.operands.size() <=
             (group.form == Group::Form::product ? max_product_operands : max_operands);
}

// A thread may overwrite only what it alone has read.
bool has_no_race(const Group& group) {
  const bool holds_rows = group.holds_rows();
  const std::vector<const Tensor*> side_inputs = group.side_inputs();
  for (const Node& store : group.nodes) {
    if (!store.is(Node::Kind::store)) continue;
    const Tensor& written = group.operand_of(store);
    for (const Node& other : group.nodes) {
      if (&other == &store || other.operand == Node::none ||
          !may_meet(written, group.operand_of(other)))
        continue;
      if (other.is(Node::Kind::store) || other.level != store.level ||
          !is_same_view(written, group.operand_of(other)) ||
          (holds_rows && store.level == Level::row))
        return false;
    }
    for (const Tensor* input : side_inputs) {
      const bool is_own_addend = group.form == Group::Form::product &&
                                 input == group.task->optional(3) &&
                                 is_same_view(written, flat_view(*input, (*group.task)[0]));
      if (may_overlap(written, *input) && !is_own_addend) return false;
    }
  }
  return true;
}

// The reduction may ask for a value twice, and writes its result itself.
bool only_feeds_reduction(const Group& group) {
  const auto is_beside = [&](const Node& node) {
    if (node.is(Node::Kind::store)) return node.task != group.task;
    return node.is(Node::Kind::map) && node.level == Level::row;
  };
  const ReduceArgs walks = walks_of_reduction(*group.task);
  const Axis<2>& reduced = walks.reduced.axes[0];
  return !group.holds_rows() && std::ranges::none_of(group.nodes, is_beside) &&
         (reduced.strides[0] == 1 ? reduced : walks.kept.axes[0]).size.value >= min_computed_run;
}

}  // namespace

std::optional<RowOrder> order_of_stages(const Group& group) {
  std::optional<DType> ordered;
  for (const Node& node : group.nodes) {
    const bool adds = node.op == Op::sum || node.op == Op::mean || node.op == Op::prod;
    if (!node.is(Node::Kind::stage) || !adds) continue;
    const DType dtype = group.node(node.inputs[0]).dtype;
    if (!is_float(dtype)) continue;
    if (ordered && size_of(*ordered) != size_of(dtype)) return std::nullopt;
    ordered = dtype;
  }
  const DType dtype = ordered.value_or((*group.task)[1].dtype);
  if (group.row_length < pack_width(dtype)) return std::nullopt;
  const std::optional<RowOrder> order =
      order_along_rows(group.device(), dtype, group.rows, group.row_length);
  const bool fits = order && group.row_length <= max_held_chunks * order->lanes * order->width;
  return fits ? order : std::nullopt;
}

bool goes_row_by_row(const Group& group) {
  const bool reduces = group.form == Group::Form::reduce;
  return group.row_length >= (reduces ? min_reduced_row : min_normalized_row) &&
         group.row_length <= (reduces ? max_reduced_row : max_normalized_row);
}

bool is_runnable(const Group& group) {
  if (!is_small_enough(group) || !has_no_race(group)) return false;
  if (!group.device().is_cpu()) return !group.holds_rows() || order_of_stages(group);
  return group.form == Group::Form::map || group.form == Group::Form::product ||
         goes_row_by_row(group) ||
         (group.form == Group::Form::reduce && only_feeds_reduction(group));
}

}  // namespace tinsmith::fusion
