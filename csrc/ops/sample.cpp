// Drawing tokens from logits.
#include "args/sample.h"

#include <cmath>

#include "dispatch/compose.h"
#include "dispatch/launch.h"
#include "ops/generate.h"

namespace tinsmith {
namespace {

using SettingTensors = std::array<const Tensor*, sample_settings>;

void run_sample(const Tensor& out, const Tensor& logits, const Tensor& state,
                const SettingTensors& tensors, SampleArgs args) {
  const auto later = [](const Task& task, const Splice*) {
    run_sample(task[0], task[1], task[2],
               {task.optional(3), task.optional(4), task.optional(5), task.optional(6)},
               task.as<SampleArgs>());
  };
  if (is_deferred(Op::sample, args, later,
                  {&out, &logits, &state, tensors[0], tensors[1], tensors[2], tensors[3]}))
    return;
  std::array bindings = {write(out), read(logits), read(state), Binding{},
                         Binding{},  Binding{},    Binding{},   by_value(args)};
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] == nullptr) continue;
    args.settings[i] = {tensors[i]->origin(), tensors[i]->strides[0], 0, 1};
    bindings[3 + i] = read(*tensors[i]);
  }
  Device& device = out.device();
  if (device.is_cpu()) return run_on_cpu(Op::sample, bindings);
  constexpr int64_t min_large_row = 8192;
  launch(device, args.length < min_large_row ? usual_threads / 2 : 1024, bindings,
         [&](int64_t threads) {
           return Plan{{"sample.metal",
                        "sample_tokens",
                        {shader_type(logits.dtype), index_type(device, {&logits}), threads}},
                       threads,
                       args.rows};
         });
}

float checked_setting(Op op, size_t which, const Scalar& given) {
  const bool is_share = which == setting_top_p || which == setting_min_p;
  const bool is_count = which == setting_top_k;
  const double value = given.real;
  if (!(value >= 0) || (is_share && value > 1) || (is_count && value != std::floor(value))) {
    fail(ErrorKind::value, op, ": ", traits(op).parameters[2 + which].name, " is ", given,
         ", but must be ",
         is_share   ? "from 0 to 1"
         : is_count ? "a whole number, 0 or more"
                    : "0 or more");
  }
  return static_cast<float>(std::min(value, 1e38));
}

}  // namespace

Tensor sample(Op op, const Tensor& logits, const Tensor& state, const Value& temperature,
              const Value* top_k, const Value* top_p, const Value* min_p, const Tensor* out) {
  const std::array given = {&temperature, top_k, top_p, min_p};
  const auto tensor_of = [](const Value* value) {
    return value != nullptr ? value->tensor : nullptr;
  };
  Composition call(
      op, out,
      {&logits, &state, temperature.tensor, tensor_of(top_k), tensor_of(top_p), tensor_of(min_p)});
  const DType dtype = CommonDType(op).add("logits", logits).result();
  if (logits.rank() == 0 || logits.shape.back() == 0)
    fail(ErrorKind::value, op, ": logits has shape ", logits.shape,
         ", but needs a last axis that is not empty");
  const Dims shape = logits.shape.first(logits.rank() - 1);
  const Tensor target = call.output(shape, DType::int64);
  check_generator(op, state, target);
  SampleArgs args = {target.size(), logits.shape.back(), {}};
  args.settings[setting_top_p].value = 1;
  std::array<Tensor, sample_settings> held;
  SettingTensors tensors{};
  for (size_t i = 0; i < given.size(); ++i) {
    if (const Tensor* tensor = tensor_of(given[i])) {
      const Tensor each = broadcast_to(call.input(*tensor, DType::float32), shape, "sample",
                                       traits(op).parameters[2 + i].name);
      tensors[i] = &(held[i] = in_shape(each, {args.rows}));
    } else if (given[i] != nullptr) {
      args.settings[i].value = checked_setting(op, i, given[i]->scalar);
    }
  }
  if (call.has_work()) {
    const Tensor rows = packed(call.input(logits, dtype));
    write_packed(target, shape,
                 [&](const Tensor& made) { run_sample(made, rows, state, tensors, args); });
  }
  count_draw(state);
  return call.finish();
}

}  // namespace tinsmith
