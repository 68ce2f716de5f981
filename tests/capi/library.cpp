// As ops.cpp, for the ops that arrange, scan, sort, draw, slide windows and quantise.
#include <algorithm>
#include <cmath>

#include "bench.h"

namespace tinsmith::sanitized {
namespace {

constexpr int64_t zero = 0;
constexpr int64_t one = 1;
constexpr int64_t two = 2;

void arranging_ops() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({2}, {1, 2});
  ts_tensor* square = b.tensor({2, 2}, {1, 2, 3, 4});
  ts_tensor* counts = b.tensor({2}, {2, 1}, TS_INT64);
  ts_tensor* both[] = {x, x};
  b.gives(with_each_null(ts_stack, b.stream, both, 2, 1, b.out()), {1, 1, 2, 2});
  b.gives(with_each_null(ts_tile, b.stream, x, &two, 1, b.out()), {1, 2, 1, 2});
  b.gives(with_each_null(ts_repeat, b.stream, x, counts, 0, b.out()), {1, 1, 2});
  b.gives(ts_roll(b.stream, square, &one, 1, &zero, 1, b.out()), {3, 4, 1, 2});
  b.gives(with_each_null(ts_pad, b.stream, x, &one, 1, &two, 1, "constant", 7, b.out()),
          {7, 1, 2, 7, 7});
  b.gives(with_each_null(ts_tril, b.stream, square, 0, b.out()), {1, 0, 3, 4});
  b.gives(with_each_null(ts_triu, b.stream, square, 1, b.out()), {0, 2, 0, 0});
  b.gives(ts_bincount(b.stream, counts, x, 4, b.out()), {0, 2, 1, 0});
  ok(with_each_null(ts_scatter_add, b.stream, x, b.tensor({2}, {1, 1}, TS_INT32), b.scalar(3), 0));
  b.holds(x, {1, 8});
}

void statistics_and_scans() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({2, 2}, {0, 4, 2, 3});
  b.gives(with_each_null(ts_var, b.stream, x, &one, 1, 1, false, b.out()), {8, 0.5});
  b.gives(ts_std(b.stream, x, &one, 1, 0, false, b.out()), {2, 0.5});
  b.gives(ts_logsumexp(b.stream, x, &one, 1, false, b.out()), {4.0181499, 3.3132617});
  b.gives(ts_all(b.stream, x, &one, 1, false, b.out()), {0, 1});
  b.gives(ts_any(b.stream, x, &one, 1, false, b.out()), {1, 1});
  b.gives(ts_count_nonzero(b.stream, x, &one, 1, false, b.out()), {1, 2});
  b.gives(with_each_null(ts_cumulative_sum, b.stream, x, 1, true, b.out()), {0, 0, 4, 0, 2, 5});
  b.gives(ts_cumulative_prod(b.stream, x, 1, false, b.out()), {0, 0, 2, 6});
  b.gives(ts_cumsum(b.stream, x, 0, b.out()), {0, 4, 2, 7});
  b.gives(ts_cumprod(b.stream, x, 0, b.out()), {0, 4, 0, 12});
  b.gives(with_each_null(ts_diff, b.stream, x, 1, 1, nullptr, nullptr, b.out()), {4, 1});
  b.gives(with_each_null(ts_vecdot, b.stream, x, x, 1, b.out()), {16, 13});
  b.gives(ts_tensordot(b.stream, x, x, &zero, 1, &one, 1, b.out()), {8, 6, 12, 17});
  b.gives(with_each_null(ts_einsum, b.stream, "ii->i", &x, 1, b.out()), {0, 3});
}

template <typename Call>
void gives_several(Bench& b, const Call& call, const std::vector<Floats>& expected) {
  std::vector<ts_tensor*> results(expected.size());
  ok(call(results.data()));
  for (size_t i = 0; i < results.size(); ++i) b.holds(*b.out() = results[i], expected[i]);
}

void sorts_and_sets() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({4}, {5, 0, 5, 7});
  ts_tensor* fives = b.tensor({1}, {5});
  b.gives(with_each_null(ts_argsort, b.stream, x, 0, true, true, b.out()), {3, 0, 2, 1});
  b.gives(with_each_null(ts_sort, b.stream, x, 0, false, true, b.out()), {0, 5, 5, 7});
  ts_tensor* sorted = b.last();
  b.gives(with_each_null(ts_searchsorted, b.stream, sorted, fives, true, nullptr, b.out()), {3});
  b.gives(with_each_null(ts_isin, b.stream, x, fives, true, b.out()), {0, 1, 0, 1});
  b.gives(with_each_null(ts_nonzero, b.stream, x, b.out()), {0, 2, 3});
  b.gives(with_each_null(ts_unique_values, b.stream, x, b.out()), {0, 5, 7});
  gives_several(b, [&](ts_tensor** out) { return ts_topk(b.stream, x, 2, 0, true, out); },
                {{7, 5}, {3, 0}});
  gives_several(b, [&](ts_tensor** out) { return ts_unique_counts(b.stream, x, out); },
                {{0, 5, 7}, {1, 2, 1}});
  gives_several(b, [&](ts_tensor** out) { return ts_unique_inverse(b.stream, x, out); },
                {{0, 5, 7}, {1, 0, 1, 2}});
  gives_several(b, [&](ts_tensor** out) { return ts_unique_all(b.stream, x, out); },
                {{0, 5, 7}, {1, 0, 3}, {1, 0, 1, 2}, {1, 2, 1}});
}

void fills() {
  Bench b(device_named("cpu"));
  ts_tensor* whole = b.tensor({3}, {0, 0, 0}, TS_INT32);
  ts_tensor* real = b.tensor({3}, {0, 0, 0});
  ts_tensor* state = b.tensor({2}, {7, 0}, TS_UINT64);
  const auto lies_in = [&](const ts_tensor* drawn, float low, float high) {
    const auto [least, most] = std::ranges::minmax(b.read(drawn));
    expect(low <= least && least < most && most <= high, "several values in the range");
  };
  ok(with_each_null(ts_fill_range, b.stream, whole, 5, -2));
  b.holds(whole, {5, 3, 1});
  ok(with_each_null(ts_fill_uniform, b.stream, real, state, 10, 11));
  lies_in(real, 10, 11);
  ok(with_each_null(ts_fill_normal, b.stream, real, state, 100, 1));
  lies_in(real, 90, 110);
  ok(with_each_null(ts_fill_integers, b.stream, whole, state, 1000, 2000));
  lies_in(whole, 1000, 2000);
  b.holds(state, {7, 3});
}

void layers_of_images() {
  Bench b(device_named("cpu"));
  ts_tensor* bias = b.tensor({1}, {100});
  for (const bool is_flat : {true, false}) {
    ts_tensor* x = b.tensor(is_flat ? Shape{1, 1, 4} : Shape{1, 1, 1, 4}, {1, 2, 3, 4});
    ts_tensor* w = b.tensor(is_flat ? Shape{1, 1, 2} : Shape{1, 1, 1, 2}, {1, 10});
    const Shape pair = is_flat ? Shape{2} : Shape{1, 2};
    b.gives((is_flat ? ts_conv1d : ts_conv2d)(b.stream, x, w, bias, &two, 1, &zero, 1, &one, 1, 1,
                                              false, b.out()),
            {121, 143});
    b.gives((is_flat ? ts_conv_transpose1d : ts_conv_transpose2d)(
                b.stream, x, w, nullptr, &two, 1, &zero, 1, &zero, 1, 1, &one, 1, false, b.out()),
            {1, 10, 2, 20, 3, 30, 4, 40});
    b.gives((is_flat ? ts_max_pool1d : ts_max_pool2d)(b.stream, x, pair.data(), pair.size(), &one,
                                                      1, &zero, 1, &one, 1, false, false, b.out()),
            {2, 3, 4});
    b.gives((is_flat ? ts_avg_pool1d : ts_avg_pool2d)(b.stream, x, pair.data(), pair.size(),
                                                      nullptr, 0, &zero, 1, false, true, nullptr, 0,
                                                      false, b.out()),
            {1.5, 3.5});
  }
  ts_tensor* x = b.tensor({1, 1, 1, 2}, {1, 5});
  const int64_t size[] = {1, 3};
  b.gives(ts_group_norm(b.stream, x, 1, nullptr, bias, 0, false, b.out()), {99, 101});
  b.gives(with_each_null(ts_interpolate, b.stream, x, size, 2, true, true, 0, 0, false, b.out()),
          {1, 3, 5});
}

void language_models() {
  Bench b(device_named("cpu"));
  ts_tensor* x = b.tensor({1, 32}, Floats(32, 2));
  ts_tensor* first = b.tensor({1, 1}, {0}, TS_INT32);
  ts_tensor* dense = b.tensor({1, 1, 32}, Floats(32, -8));
  b.gives(with_each_null(ts_expert_linear, b.stream, x, dense, first, b.out()), {-512});
  ok(with_each_null(ts_quantize, b.stream, dense, "q4_0", b.out()));
  ts_tensor* experts = b.last();
  b.gives(ts_quantized_expert_linear(b.stream, x, experts, "q4_0", 1, first, b.out()), {-512});

  Floats block(34, 3);
  block[0] = 0;
  block[1] = 0x3c;  // a scale of 1
  ok(with_each_null(ts_pack_blocks, b.stream, b.tensor({1, 34}, block, TS_UINT8), "q8_0", b.out()));
  ts_tensor* packed = b.last();
  b.gives(with_each_null(ts_quantized_linear, b.stream, x, packed, "q8_0", 1, nullptr, b.out()),
          {192});
  ts_tensor* half = b.tensor({1, 1}, {0.5});
  ok(ts_pack_affine(b.stream, b.tensor({1, 2}, {0, 0}, TS_UINT32), half, half, 2, 32, b.out()));
  packed = b.last();
  b.gives(ts_dequantize(b.stream, packed, "affine2_32_float32", 1, nullptr, b.out()),
          Floats(32, 0.5));

  ts_tensor* state = b.tensor({2}, {7, 0}, TS_UINT64);
  b.gives(ts_sample(b.stream, b.tensor({3}, {0, 1, 0}), state, b.scalar(2), b.scalar(1), nullptr,
                    nullptr, b.out()),
          {1});
  ts_tensor* head = b.tensor({1, 1, 1, 1}, {3});
  gives_several(b,
                [&](ts_tensor** out) {
                  return ts_attention_with_lse(b.stream, head, head, head, nullptr, out);
                },
                {{3}, {9}});
}

const ApiScenarios library_scenarios({
    SCENARIO(arranging_ops),
    SCENARIO(statistics_and_scans),
    SCENARIO(sorts_and_sets),
    SCENARIO(fills),
    SCENARIO(layers_of_images),
    SCENARIO(language_models),
});

}  // namespace
}  // namespace tinsmith::sanitized
