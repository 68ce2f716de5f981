#include "fusion/turn.h"

#include "dispatch/launch.h"
#include "ops/matmul_plan.h"
#include "ops/rope.h"

namespace tinsmith::fusion {
namespace {

constexpr int features = 3;

int head_axis_of(const Task& rope) { return 3 - rope.as<RopeOptions>().token_axis; }

// One head is taken to have the next right after it.
TurnStrides strides_of(const Tensor& tensor, int head_axis) {
  return {broadcast_stride(tensor, 0, 4),
          tensor.shape[head_axis] > 1 ? tensor.strides[head_axis] : tensor.shape[features]};
}

TurnTable strides_of_table(const Tensor& table) {
  return {broadcast_stride(table, 0, 3), broadcast_stride(table, 1, 3),
          broadcast_stride(table, 2, 3)};
}

bool goes_forwards(const Task& task) {
  return std::ranges::all_of(task.operands, [](const Task::Operand& operand) {
    return !operand.is_given() || operand.tensor.origin() == 0;
  });
}

std::optional<TurnArgs> plan_rope(const Task& rope) {
  const auto [token_axis, interleaved] = rope.as<RopeOptions>();
  const Tensor& out = rope[0];
  const Tensor& x = rope[1];
  const int64_t pairs = rope[2].shape.back();
  if (x.shape[token_axis] != 1 || 2 * pairs != x.shape[features] || x.strides[features] != 1 ||
      out.strides[features] != 1 || !goes_forwards(rope))
    return std::nullopt;
  TurnArgs args{};
  args.pairs = make_divisor(pairs);
  args.turned_heads = x.shape[head_axis_of(rope)];
  args.step = interleaved ? 2 : 1;
  args.partner = interleaved ? 1 : pairs;
  args.x = strides_of(x, head_axis_of(rope));
  args.out = strides_of(out, head_axis_of(rope));
  args.cos = strides_of_table(rope[2]);
  args.sin = strides_of_table(rope[3]);
  args.table_rows = rope[2].shape.back(2);
  args.position_type = index_type_of(rope.optional(4));
  if (const Tensor* positions = rope.optional(4))
    args.position_stride = broadcast_stride(*positions, 0, 2);
  return args;
}

// The source must be whole heads of RoPE's result. In place, they may go on past the turned ones.
bool plan_put(TurnArgs& args, const Task& rope, const Task& put) {
  const Tensor& out = rope[0];
  const Tensor& cache = put[0];
  const Tensor& source = put[1];
  const int head_axis = head_axis_of(rope);
  const int token_axis = 3 - head_axis;
  if (put.op != Op::put || put.as<int>() != token_axis || put[2].shape != Dims{1} ||
      cache.rank() != 4 || !goes_forwards(put) || source.dtype != out.dtype)
    return false;
  Dims shape = out.shape;
  shape[head_axis] = cache.shape[head_axis];
  Dims slice = cache.shape;
  slice[token_axis] = 1;
  if (source.shape != shape || slice != shape || source.strides[features] != 1 ||
      cache.strides[features] != 1 || source.address() < out.address())
    return false;
  const TurnStrides strides = strides_of(source, head_axis);
  const auto offset = static_cast<int64_t>(source.address() - out.address());
  const int64_t head_bytes = args.out.head * out.itemsize();
  args.first_cached = offset / head_bytes;
  args.end_cached = args.first_cached + shape[head_axis];
  args.cache = strides_of(cache, head_axis);
  args.cache_places = cache.shape[token_axis];
  args.place_stride = cache.strides[token_axis];
  args.place_type = index_type_of(&put[2]);
  return offset % head_bytes == 0 && args.first_cached < args.turned_heads &&
         strides.batch == args.out.batch &&
         (shape[head_axis] == 1 || strides.head == args.out.head) &&
         (args.end_cached <= args.turned_heads || same_elements(out, rope[1]));
}

// RoPE must take the first heads of the product's one row.
bool follows_product(const Turn& turn, const Tensor& row) {
  const int64_t head_size = turn.x.shape[features];
  return turn.x.shape[0] == 1 && turn.x.address() == row.address() && turn.x.dtype == row.dtype &&
         turn.args.x.head == head_size && row.size() % head_size == 0 &&
         turn.x.size() <= row.size();
}

// Apart from RoPE in place, nothing that is written may meet anything else.
bool lie_apart(const Group& group, const Tensor& heads) {
  const Task& rope = *group.rope;
  std::vector<const Tensor*> others = group.side_inputs();
  others.insert(others.end(), {&rope[2], &rope[3], rope.optional(4),
                               group.put != nullptr ? &(*group.put)[2] : nullptr});
  std::erase(others, nullptr);
  const bool is_in_place = same_elements(rope[0], rope[1]);
  std::vector<const Tensor*> written;
  (is_in_place || group.form == Group::Form::product ? written : others).push_back(&heads);
  if (!is_in_place) written.push_back(&rope[0]);
  if (group.put != nullptr) written.push_back(&(*group.put)[0]);
  for (const Tensor* tensor : written) {
    if (std::ranges::any_of(others,
                            [&](const Tensor* other) { return may_overlap(*tensor, *other); }))
      return false;
    others.push_back(tensor);
  }
  return true;
}

}  // namespace

std::optional<Turn> plan_turn(const Group& group) {
  const Task& rope = *group.rope;
  std::optional<TurnArgs> args = group.device().is_cpu() ? std::nullopt : plan_rope(rope);
  if (!args || (group.put != nullptr && !plan_put(*args, rope, *group.put))) return std::nullopt;
  Turn turn = {*args, rope[1]};
  const int head_axis = head_axis_of(rope);
  int64_t heads = turn.x.shape[head_axis] = std::max(args->turned_heads, args->end_cached);
  turn.x.strides[head_axis] = args->x.head;
  const bool has_product = group.form == Group::Form::product;
  if (has_product) heads = group.count / turn.x.shape[features];
  turn.args.heads = make_divisor(heads);
  turn.args.count = turn.x.shape[0] * heads * args->pairs.value;
  const bool fits = has_product ? takes_pairs(*group.task, args->partner) &&
                                      follows_product(turn, (*group.task)[0]) &&
                                      lie_apart(group, (*group.task)[0])
                                : has_distinct_elements(turn.x) && lie_apart(group, turn.x);
  return fits ? std::optional(std::move(turn)) : std::nullopt;
}

std::array<Binding, 9> turn_bindings(const Group& group, const TurnArgs& args) {
  std::array<Binding, 9> bindings;
  bindings.back() = by_value(args);
  if (group.rope == nullptr) return bindings;
  const Task& rope = *group.rope;
  Stream& stream = group.device().stream();
  const int64_t table_bytes = rope[0].shape[0] * args.pairs.value * rope[2].itemsize();
  std::ranges::copy(std::array{write(rope[0]), picked(read(rope[2]), table_bytes),
                               picked(read(rope[3]), table_bytes), read_optional(rope.optional(4)),
                               stream.fault_flag(Op::rope)},
                    bindings.begin());
  if (const Task* put = group.put) {
    std::ranges::copy(std::array{picked(update((*put)[0]), (*put)[1].bytes()), read((*put)[2]),
                                 stream.fault_flag(Op::put)},
                      bindings.begin() + 5);
  }
  return bindings;
}

}  // namespace tinsmith::fusion
