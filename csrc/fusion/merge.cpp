#include "fusion/merge.h"

#include "core/tensor/views.h"
#include "fusion/flat_views.h"
#include "fusion/forms.h"
#include "fusion/turn.h"
#include "ops/matmul_plan.h"
#include "ops/normalize.h"

namespace tinsmith::fusion {
namespace {

Group without_nodes(const Group& group) {
  Group empty = group;
  empty.nodes.clear();
  empty.operands.clear();
  empty.is_fused = true;
  return empty;
}

// Copies the nodes of `part`, with `value_of` giving each load's value, or none to give up.
template <typename ValueOf>
bool append(Group& group, const Group& part, std::optional<Level> level, const ValueOf& value_of) {
  std::vector<int> moved;
  moved.reserve(part.nodes.size());
  for (Node node : part.nodes) {
    node.level = level.value_or(node.level);
    for (int& input : node.inputs)
      input = input != Node::none ? moved[static_cast<size_t>(input)] : input;
    if (node.is(Node::Kind::load)) {
      moved.push_back(value_of(static_cast<int>(moved.size()), part.operand_of(node), node.level));
    } else if (node.is(Node::Kind::store)) {
      moved.push_back(group.add_store(node.inputs[0], part.operand_of(node), node.task));
    } else {
      moved.push_back(group.add(node));
    }
    if (moved.back() == Node::none) return false;
  }
  return true;
}

// What a load finds after the stores among the first `earlier` nodes.
int value_after(Group& group, size_t earlier, const Tensor& view, Level level) {
  for (size_t index = 0; index < earlier; ++index) {
    const Node store = group.nodes[index];
    if (!store.is(Node::Kind::store) || !may_meet(view, group.operand_of(store))) continue;
    const Tensor& written = group.operand_of(store);
    if (store.level == level) return is_same_view(view, written) ? store.inputs[0] : Node::none;
    if (level == Level::row || group.row_length == 0 ||
        !is_same_view(view, repeated_along_rows(written, group.row_length)))
      return Node::none;
    Node spread = {Node::Kind::map, view.dtype, Op::copy, view.dtype};
    spread.inputs[0] = store.inputs[0];
    return group.add(spread);
  }
  return group.add_load(view, level);
}

bool is_bare_row_product(const Group& group) {
  return group.is_bare_product() && as_row_product(*group.task);
}

// The product with an element for each pair of columns, if `gate` reads one of each.
std::optional<Group> in_pairs(const Group& product, const Group& gate) {
  if (gate.count * 2 != product.count || !is_bare_row_product(product)) return std::nullopt;
  const Tensor& whole = product.operands.front();
  const auto read = std::ranges::find_if(
      gate.operands, [&](const Tensor& operand) { return may_overlap(operand, whole); });
  if (read == gate.operands.end()) return std::nullopt;
  const int64_t step = read->strides.back() == 2 ? 2 : 1;
  Group paired = without_nodes(product);
  paired.count = gate.count;
  paired.gap = step == 2 ? 1 : gate.count;
  if (!takes_pairs(*product.task, paired.gap)) return std::nullopt;
  for (const int64_t start : {int64_t{0}, paired.gap}) {
    paired.add_store(paired.add(product.nodes.front()),
                     flat_view(slice(whole, 0, start, gate.count, step)), product.task);
  }
  return paired;
}

std::optional<Group> with_turn(const Group& first, const Task& task) {
  Group group = first;
  group.is_fused = true;
  if (first.form == Group::Form::single && first.task->kind == Task::Kind::rope) {
    group.form = Group::Form::turn;
    group.rope = first.task;
  }
  if (task.kind == Task::Kind::put && group.rope != nullptr && group.put == nullptr) {
    group.put = &task;
  } else if (task.kind == Task::Kind::rope && first.has_chain() && is_bare_row_product(first)) {
    group.rope = &task;
  } else {
    return std::nullopt;
  }
  return plan_turn(group) ? std::optional(std::move(group)) : std::nullopt;
}

// The level at which the nodes of `guest` join those of `host`; or nothing, if they keep their own.
bool find_level(const Group& host, const Group& guest, std::optional<Level>& level) {
  if (guest.form != Group::Form::map) {
    return host.form == Group::Form::reduce && guest.form == Group::Form::reduce &&
           host.count == guest.count && host.row_length == guest.row_length && host.row_length > 0;
  }
  level = guest.count == host.count ? Level::element : Level::row;
  return guest.count == host.count || guest.count == host.rows;
}

bool stores_into(const Group& group, const Tensor& tensor) {
  return std::ranges::any_of(group.nodes, [&](const Node& node) {
    return node.is(Node::Kind::store) && may_overlap(group.operand_of(node), tensor);
  });
}

}  // namespace

std::optional<Group> merged(const Group& first, const Group& second,
                            const std::function<bool(const Node&)>& is_needed) {
  if (second.form == Group::Form::single) return with_turn(first, *second.task);
  if (!first.has_chain() || !second.has_chain()) return std::nullopt;
  if (const std::optional<Group> paired = in_pairs(first, second))
    return merged(*paired, second, is_needed);
  const bool first_is_host = second.form == Group::Form::map;
  std::optional<Level> level;
  if (!find_level(first_is_host ? first : second, first_is_host ? second : first, level) ||
      std::ranges::any_of(second.side_inputs(),
                          [&](const Tensor* input) { return stores_into(first, *input); }))
    return std::nullopt;

  Group group = without_nodes(first_is_host ? first : second);
  append(group, first, first_is_host ? std::nullopt : level,
         [&](int, const Tensor& view, Level at) { return group.add_load(view, at); });
  const size_t earlier = group.nodes.size();
  if (!append(
          group, second, first_is_host ? level : std::nullopt,
          [&](int, const Tensor& view, Level at) { return value_after(group, earlier, view, at); }))
    return std::nullopt;
  group.keep_stores([&](const Node& store) {
    const auto replaces_it = [&](const Node& later) {
      return later.is(Node::Kind::store) &&
             is_same_view(group.operand_of(later), group.operand_of(store));
    };
    return std::none_of(&store + 1, std::to_address(group.nodes.cend()), replaces_it) &&
           is_needed(store);
  });
  return is_runnable(group) ? std::optional(std::move(group)) : std::nullopt;
}

std::optional<Group> chain_behind(const Group& producer, const Node& store) {
  Group chain = producer;
  // Turned into a load, a stage is dropped unless the store needs it.
  for (Node& node : chain.nodes) {
    if (node.is(Node::Kind::stage) || producer.spreads_row(node)) node = {Node::Kind::load};
  }
  chain.keep_stores([&](const Node& node) { return node.operand == store.operand; });
  const bool needs_stage = std::ranges::any_of(chain.nodes, [](const Node& node) {
    return node.is(Node::Kind::load) && node.operand == Node::none;
  });
  return needs_stage ? std::nullopt : std::optional(std::move(chain));
}

std::optional<Group> with_inlined(const Group& consumer, int load, const Group& chain) {
  const Tensor& picked = consumer.operand_of(consumer.node(load));
  const Node& store = chain.nodes.back();
  Group group = without_nodes(consumer);
  if (!append(group, chain, Level::element, [&](int, const Tensor& view, Level at) {
        const std::optional<Tensor> places = same_places(picked, chain.operand_of(store), view);
        return places ? group.add_load(*places, at) : Node::none;
      }))
    return std::nullopt;
  const int value = group.nodes.back().inputs[0];
  group.nodes.pop_back();
  group.operands.pop_back();
  append(group, consumer, Level::element, [&](int index, const Tensor& view, Level at) {
    return index == load ? value : group.add_load(view, at);
  });
  return is_runnable(group) ? std::optional(std::move(group)) : std::nullopt;
}

std::optional<Group> with_norm(const Group& product, const Task& norm) {
  // It is held in threadgroup memory, of which a core should have room for several.
  constexpr int64_t max_row_bytes = int64_t{16} << 10;
  const std::optional<RowProduct> plan = as_row_product(*product.task);
  if (!plan || (norm.op != Op::rms_norm && norm.op != Op::layer_norm)) return std::nullopt;
  const Tensor& row = norm[0];
  if (!is_same_view(flat_view((*product.task)[plan->row]), flat_view(row)) ||
      row.size() != row.shape.back() || row.bytes() > max_row_bytes || !held_row_of(norm))
    return std::nullopt;
  Group group = product;
  group.is_fused = true;
  group.norm = &norm;
  group.normed_operand = plan->row;
  return is_runnable(group) ? std::optional(std::move(group)) : std::nullopt;
}

}  // namespace tinsmith::fusion
