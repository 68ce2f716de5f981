// Each op's function reaches that op, with each argument in its place. tests/ops/ has the accuracy.
#include <cmath>

#include "bench.h"

namespace tinsmith::sanitized {
namespace {

// Each element-wise op's function is made the same way, so one of each form stands for the rest.
void elementwise_ops() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({1}, {1.5});
  b.gives(with_each_null(ts_gelu, b.stream, x, b.out()), {1.3997892});
  b.gives(with_each_null(ts_gelu_tanh, b.stream, x, b.out()), {1.3995716});
  b.gives(with_each_null(ts_copy, b.stream, x, b.out()), {1.5});
  ts_tensor* left = b.tensor({3}, {1, 2, 3});
  b.gives(with_each_null(ts_nextafter, b.stream, b.tensor({1}, {1}, TS_BFLOAT16),
                         b.tensor({1}, {2}, TS_BFLOAT16), b.out()),
          {1.0078125});
  ts_tensor* right = b.scalar(2);
  b.gives(with_each_null(ts_subtract, b.stream, left, right, b.out()), {-1, 0, 1});
  b.gives(with_each_null(ts_greater, b.stream, left, right, b.out()), {0, 0, 1});
  ts_tensor* flags = b.tensor({3}, {1, 1, 0}, TS_BOOL);
  b.gives(with_each_null(ts_where, b.stream, flags, left, right, b.out()), {1, 2, 2});
  b.gives(with_each_null(ts_clip, b.stream, left, nullptr, nullptr, b.out()), {1, 2, 3});
  b.gives(ts_clip(b.stream, left, x, right, b.out()), {1.5, 2, 2});
}

void reductions() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({2, 2}, {1, 4, 3, 2});
  const int64_t rows = -1;
  const std::array ops = {ts_sum, ts_prod, ts_mean, ts_min, ts_max, ts_argmin, ts_argmax};
  const Floats results[] = {{5, 5}, {4, 6}, {2.5, 2.5}, {1, 2}, {4, 3}, {0, 1}, {1, 0}};
  for (size_t i = 0; i < ops.size(); ++i)
    b.gives(with_each_null(ops[i], b.stream, x, &rows, 1, false, b.out()), results[i]);
  b.gives(ts_sum(b.stream, x, &rows, 0, false, b.out()), {1, 4, 3, 2});
  b.gives(ts_sum(b.stream, x, nullptr, 0, true, b.out()), {10});
  ts_layout layout = {.struct_size = sizeof(layout)};
  ok(ts_tensor_layout(b.last(), &layout));
  expect(layout.rank == 2, "the axes to be kept");
}

void movement_ops() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({2, 2}, {1, 2, 3, 4});
  ts_tensor* picks = b.tensor({1}, {-1}, TS_INT32);
  ts_tensor* each = b.tensor({2, 1}, {1, 0}, TS_INT64);
  ts_tensor* nine = b.scalar(9);
  ts_tensor* both[] = {x, x};
  b.gives(with_each_null(ts_concat, b.stream, both, 2, 1, b.out()), {1, 2, 1, 2, 3, 4, 3, 4});
  b.gives(with_each_null(ts_take, b.stream, x, picks, 1, b.out()), {2, 4});
  b.gives(with_each_null(ts_take_along_axis, b.stream, x, each, 1, b.out()), {2, 3});
  ok(with_each_null(ts_put_along_axis, b.stream, x, each, nine, 1));
  b.holds(x, {1, 9, 9, 4});
  ok(with_each_null(ts_put, b.stream, x, picks, nine, 0));
  b.holds(x, {1, 9, 9, 9});
  const int64_t two = 2, one = 1;
  ok(with_each_null(ts_copy_nd, b.stream, b.tensor({4}, {5, 6, 7, 8}), x, &two, &two, &one, 1, 1,
                    2));
  b.holds(x, {1, 9, 6, 8});
}

void layers() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({2, 2}, {1, 7, 1, -1});
  ts_tensor* weight = b.tensor({2}, {2, 3});
  ts_tensor* bias = b.tensor({2}, {10, 20});
  b.gives(with_each_null(ts_softmax, b.stream, x, 0, b.out()), {0.5, 0.9996646, 0.5, 0.0003354});
  b.gives(with_each_null(ts_log_softmax, b.stream, weight, 0, b.out()), {-1.3132617, -0.3132617});
  b.gives(with_each_null(ts_rms_norm, b.stream, x, nullptr, 0, b.out()), {0.2, 1.4, 1, -1});
  b.gives(ts_rms_norm(b.stream, x, weight, 0, b.out()), {0.4, 4.2, 2, -3});
  b.gives(with_each_null(ts_layer_norm, b.stream, x, nullptr, nullptr, 0, b.out()), {-1, 1, 1, -1});
  b.gives(ts_layer_norm(b.stream, x, weight, bias, 0, b.out()), {8, 23, 12, 17});
  b.gives(with_each_null(ts_matmul, b.stream, x, weight, b.out()), {23, -1});
  b.gives(with_each_null(ts_addmm, b.stream, bias, x, weight, 2, 3, b.out()), {76, 58});
  b.gives(with_each_null(ts_linear, b.stream, weight, x, nullptr, b.out()), {23, -1});
  b.gives(ts_linear(b.stream, weight, x, bias, b.out()), {33, 19});
}

void rope_and_attention() {
  Bench b(device_named("cpu"));
  // Row 0 of the tables turns nothing, and row 1 makes a quarter turn.
  ts_tensor* x = b.tensor({1, 1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  ts_tensor* cos = b.tensor({2, 2}, {1, 1, 0, 0});
  ts_tensor* sin = b.tensor({2, 2}, {0, 0, 1, 1});
  b.gives(with_each_null(ts_rope, b.stream, x, cos, sin, nullptr, b.out()),
          {1, 2, 3, 4, -7, -8, 5, 6});
  const ts_rope_options turned = {sizeof(turned), true, true, b.tensor({1}, {1}, TS_INT32)};
  b.gives(ts_rope(b.stream, x, cos, sin, &turned, b.out()), {-2, 1, -4, 3, -6, 5, -8, 7});

  ts_tensor* q = b.tensor({1, 1, 2, 1}, {1, 1});
  ts_tensor* k = b.tensor({1, 1, 2, 1}, {0, std::log(3.0F)});
  ts_tensor* v = b.tensor({1, 1, 2, 1}, {0, 4});
  b.gives(with_each_null(ts_attention, b.stream, q, k, v, nullptr, b.out()), {3, 3});
  const auto attend = [&](ts_attention_options options, const Floats& values,
                          Line line = Line::current()) {
    options.struct_size = sizeof(options);
    b.gives(ts_attention(b.stream, q, k, v, &options, b.out()), values, line);
  };
  attend({.causal = true}, {0, 3});
  attend({.has_scale = true, .scale = 0}, {2, 2});
  attend({.mask = b.tensor({2}, {0, 1}, TS_BOOL)}, {4, 4});
  attend({.kv_length = b.tensor({}, {1}, TS_INT32)}, {0, 0});
  attend({.q_length = b.tensor({}, {0}, TS_INT32)}, {0, 0});
  attend({.causal = true, .window = 1}, {0, 4});
  attend({.softcap = 1e-20}, {2, 2});
  attend({.sinks = b.tensor({1}, {std::log(4.0F)})}, {1.5, 1.5});
  attend(
      {.kv_length = b.tensor({}, {3}, TS_INT32), .block_table = b.tensor({1, 2}, {0, 0}, TS_INT32)},
      {2.4, 2.4});
  attend({.q_starts = b.tensor({2}, {0, 1}, TS_INT32)}, {3, 0});
}

void scalars_adapt() {
  Bench b(device_named("cpu"));
  ts_tensor* small = b.tensor({1}, {3}, TS_INT8);
  ok(with_each_null(ts_scalar_int, -5, b.out()));
  ts_tensor* negative = b.last();
  b.gives(ts_add(b.stream, small, negative, b.out()), {-2});
  ok(with_each_null(ts_scalar_bool, true, b.out()));
  ts_tensor* yes = b.last();
  b.gives(ts_add(b.stream, small, yes, b.out()), {4});
  ok(with_each_null(ts_scalar_uint, UINT64_MAX, b.out()));
  ts_tensor* huge = b.last();
  refused(ts_add(b.stream, small, huge, b.out()), TS_ERROR_OVERFLOW, "18446744073709551615");
  ok(with_each_null(ts_scalar_float, 0.5, b.out()));
  ts_tensor* half = b.last();
  // Reading checks that the result is on the stream's device, and not on the default one.
  b.gives(ts_multiply(b.stream, half, negative, b.out()), {-2.5});
  refused(ts_exp(b.stream, small, &half), TS_ERROR_TYPE, "*out is a scalar");
  refused(ts_unsqueeze(half, 0, b.out()), TS_ERROR_TYPE, "x is a scalar");
}

void an_op_writes_into_its_out_or_leaves_it() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({3}, {1, 2, 3});
  ok(ts_slice(x, 0, 2, 3, -1, b.out()));
  ts_tensor* reversed = b.last();
  ok(ts_negative(b.stream, x, &reversed));
  expect(reversed == b.last(), "the same handle");
  b.holds(x, {-3, -2, -1});

  ts_tensor* longer = b.tensor({4}, {0, 0, 0, 7});
  ts_tensor* halves = b.tensor({3}, {0, 0, 0}, TS_FLOAT16);
  ts_tensor* doubles = b.tensor({3}, {0, 0, 0}, TS_FLOAT64);
  ts_tensor* result = nullptr;
  refused(ts_exp(b.stream, x, &longer), TS_ERROR_VALUE, "out has shape (4,)");
  refused(ts_exp(b.stream, x, &halves), TS_ERROR_TYPE, "out is float16");
  refused(ts_add(b.stream, b.tensor({1}, {0}, TS_INT8), b.tensor({1}, {0}, TS_UINT64), &result),
          TS_ERROR_TYPE, "y is uint64");
  refused(ts_exp(b.stream, doubles, &result), TS_ERROR_TYPE, "storage only");
  refused(ts_add(b.stream, x, longer, &result), TS_ERROR_VALUE, "don't broadcast");
  refused(ts_softmax(b.stream, x, INT64_MIN, &result), TS_ERROR_AXIS, "out of range");
  refused(ts_take(b.stream, x, b.tensor({1}, {3}, TS_INT32), 0, &result), TS_ERROR_INDEX, "take");
  refused(ts_rms_norm(b.stream, x, nullptr, NAN, &result), TS_ERROR_VALUE, "eps");
  refused(ts_concat(b.stream, nullptr, 0, 0, &result), TS_ERROR_VALUE, "empty");
  ts_tensor* with_a_gap[] = {x, nullptr};
  refused(ts_concat(b.stream, with_a_gap, 2, 0, &result), TS_ERROR_VALUE, "one of tensors is NULL");
  const Bench elsewhere(device_named("metal"));
  refused(ts_exp(elsewhere.stream, x, &result), TS_ERROR_VALUE,
          "x is on cpu, but the stream is of metal");
  expect(result == nullptr, "no result");
  b.holds(longer, {0, 0, 0, 7});
}

void structs_of_other_versions() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({1, 1, 1, 1}, {2});
  struct {
    ts_attention_options known;
    int64_t added;
  } newer = {{sizeof(newer)}, 0};
  b.gives(ts_attention(b.stream, x, x, x, &newer.known, b.out()), {2});
  newer.added = 1;
  refused(ts_attention(b.stream, x, x, x, &newer.known, b.out()), TS_ERROR_VALUE, "sets a field");
  for (const size_t size : {size_t{0}, sizeof(size_t), SIZE_MAX}) {
    newer.known.struct_size = size;
    refused(ts_attention(b.stream, x, x, x, &newer.known, b.out()), TS_ERROR_VALUE, "struct_size");
  }
  struct {
    ts_layout known;
    int64_t added;
  } layout = {{sizeof(layout)}, 5};
  ok(ts_tensor_layout(x, &layout.known));
  expect(layout.known.struct_size == sizeof(layout) && layout.known.rank == 4 && layout.added == 5,
         "only the known fields to be filled in");
}

const ApiScenarios op_scenarios({
    SCENARIO(elementwise_ops),
    SCENARIO(reductions),
    SCENARIO(movement_ops),
    SCENARIO(layers),
    SCENARIO(rope_and_attention),
    SCENARIO(scalars_adapt),
    SCENARIO(an_op_writes_into_its_out_or_leaves_it),
    SCENARIO(structs_of_other_versions),
});

}  // namespace
}  // namespace tinsmith::sanitized
