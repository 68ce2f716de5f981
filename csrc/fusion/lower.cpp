#include "fusion/lower.h"

#include "dispatch/launch.h"
#include "fusion/cpu_program.h"
#include "fusion/forms.h"
#include "fusion/needless.h"
#include "fusion/schedule.h"
#include "fusion/shader_writer.h"
#include "fusion/turn.h"
#include "ops/matmul_plan.h"
#include "ops/normalize.h"

namespace tinsmith::fusion {
namespace {

const char* index_for(const Group& group) {
  int64_t reach = group.count;
  for (const Access& access : group.accesses()) {
    const Extent extent = access.tensor->extent();
    reach = std::max(reach, extent.highest - extent.lowest);
  }
  return index_type(group.device(), {}, reach);
}

void queue_on_cpu(const Group& group) {
  const CpuProgram program = write_cpu_program(group);
  const bool feeds_reduction = group.form == Group::Form::reduce && program.row_length == 0;
  Splice splice;
  for (const Node& node : group.nodes) {
    if (node.operand == Node::none) continue;
    const Tensor& view = group.operand_of(node);
    splice.bind(node.is(Node::Kind::load) ? read(view) : feeds_reduction ? Binding{} : write(view));
  }
  for (const size_t affine : {size_t{2}, size_t{3}})
    splice.bind(group.form == Group::Form::normalize ? read_optional(group.task->optional(affine))
                                                     : Binding{});
  splice.bind(by_value(program));
  if (feeds_reduction || group.form == Group::Form::product)
    return group.task->run(*group.task, &splice);
  run_on_cpu(Op::chain, splice.bindings);
}

void queue_map(const Group& group, const Splice& splice) {
  int64_t width = pack_bytes;
  for (const Tensor& view : group.operands) {
    if (view.strides.back() != 0) width = std::min(width, pack_width(view.dtype));
  }
  const int64_t threads = usable_threads(group.device());
  try_launch(group.device(),
             {{"chain.metal", "map_chain", {"Chain", width, index_for(group), threads}},
              threads,
              ceil_div(ceil_div(group.count, width), threads),
              &splice},
             {});
}

void queue_rows(const Group& group, RowOrder order, const Splice& splice) {
  const int64_t threads =
      std::max(order.lanes, std::min(usual_threads / 2, usable_threads(group.device())));
  try_launch(group.device(),
             {{"chain.metal",
               "reduce_chain",
               {"Chain", order.width, group.row_length, order.lanes, index_for(group), threads}},
              threads,
              ceil_div(group.rows, threads / order.lanes),
              &splice},
             {});
}

void queue_row_product(const Group& group, RowProduct plan, const Splice& splice) {
  const Task& product = *group.task;
  const Task* norm = group.norm;
  const std::optional<Turn> turn = group.rope != nullptr ? plan_turn(group) : std::nullopt;
  const TurnArgs turn_args = turn ? turn->args : TurnArgs{};
  const NormalizeArgs norm_args = norm != nullptr ? args_of_normalization(*norm) : NormalizeArgs{};
  const HeldRow held =
      (norm != nullptr ? held_row_of(*norm) : std::nullopt).value_or(HeldRow{0, 1, 0});
  const Tensor* weight = norm != nullptr ? norm->optional(2) : nullptr;
  const Tensor* bias = norm != nullptr ? norm->optional(3) : nullptr;
  const Tensor& row = norm != nullptr ? (*norm)[1] : product[plan.row];
  const int64_t pairing = turn ? turned_columns : group.gap > 0 ? gated_columns : one_column;
  plan.args.columns = make_divisor(turn ? turn_args.partner : group.gap);

  std::vector<Binding> bindings = {splice.source.empty() ? write(product[0]) : Binding{},
                                   read(row),
                                   read(product[3 - plan.row]),
                                   read_optional(product.optional(3)),
                                   by_value(plan.args),
                                   read_optional(weight),
                                   read_optional(bias),
                                   by_value(norm_args)};
  std::ranges::copy(turn_bindings(group, turn_args), std::back_inserter(bindings));
  const auto type_of = [&](const Tensor* tensor) {
    return shader_type((tensor != nullptr ? *tensor : row).dtype);
  };
  const int64_t columns = pairing == one_column ? 1 : 2;
  int64_t teams = plan.args.n / columns;
  if (plan.args.packing != 0) {
    plan.loads = plan.args.columns.value > 1 ? columns : 1;
    teams = ceil_div(plan.args.n, plan.loads * panel_rows);
  }
  try_launch(
      group.device(),
      {{"row_product.metal",
        "row_product",
        {type_of(&product[0]), type_of(&row), plan.args.packing, plan.by_quads ? "true" : "false",
         plan.loads, traits(norm != nullptr ? norm->op : Op::rms_norm).functor,
         type_of(weight != nullptr ? weight : bias), held.items, held.lanes, pairing,
         type_of(turn ? &(*group.rope)[2] : nullptr), index_for(group), plan.threads}},
       plan.threads,
       ceil_div(teams, plan.threads / plan.args.lanes),
       &splice},
      bindings);
}

void queue_turn(const Group& group, const Turn& turn) {
  std::vector<Binding> bindings = {read(turn.x)};
  std::ranges::copy(turn_bindings(group, turn.args), std::back_inserter(bindings));
  launch_threads(
      group.device(), turn.args.count, bindings,
      {"rope.metal",
       "rope_and_put",
       {shader_type(turn.x.dtype), shader_type((*group.rope)[2].dtype), index_for(group)}},
      usual_threads / 2);
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): a group is made only if it has these plans
void queue(const Group& group) {
  const std::string ops = group.ops();
  const OpScope scope(ops.c_str());
  if (!group.is_fused) return group.task->run(*group.task, nullptr);
  if (group.device().is_cpu()) return queue_on_cpu(group);
  if (group.form == Group::Form::turn) return queue_turn(group, *plan_turn(group));

  ChainArgs args = {group.holds_rows() ? group.rows : group.count, 0, {}};
  const bool is_bare = group.is_bare_product();
  const Splice splice = is_bare ? Splice() : write_shader(group, args);
  if (group.form == Group::Form::map) return queue_map(group, splice);
  if (group.holds_rows()) return queue_rows(group, *order_of_stages(group), splice);
  const bool is_product = group.form == Group::Form::product;
  if (const auto row = is_product ? as_row_product(*group.task) : std::nullopt)
    return queue_row_product(group, *row, splice);
  group.task->run(*group.task, is_bare ? nullptr : &splice);
}
// NOLINTEND(bugprone-unchecked-optional-access)

// Lowering tells which pipelines are missing. Once they are there, it may turn out to need others.
void queue_all(Recorder& recorder, const std::vector<Group>& groups) {
  do {
    recorder.start_lowering();
    std::ranges::for_each(groups, queue);
  } while (recorder.compile_missing());
}

}  // namespace

void lower(Recorder& recorder, std::span<const Task> tasks, const Memories& memories) {
  std::vector<Task> needed(tasks.begin(), tasks.end());
  drop_copies(needed, memories);
  try {
    queue_all(recorder, schedule(needed, memories));
  } catch (const TooFewThreads&) {
    queue_all(recorder, {needed.begin(), needed.end()});
  }
}

}  // namespace tinsmith::fusion
