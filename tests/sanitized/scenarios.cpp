#include <atomic>
#include <cmath>
#include <deque>
#include <mutex>
#include <thread>

#include "backends/cpu/thread_pool.h"
#include "core/streams/devices.h"
#include "core/streams/profiler.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "graph/graph.h"
#include "harness.h"
#include "ops/map.h"

namespace tinsmith::sanitized {
namespace {

constexpr int threads = 4;
constexpr int64_t elements = 7;
// Several command buffers' worth.
constexpr int steps = 120;

Floats all(float value, int64_t count = elements) {
  return Floats(static_cast<size_t>(count), value);
}

Tensor ones(const Dims& shape) { return full(shape, Scalar::of_real(1), DType::float32, metal()); }

bool is_all(const Tensor& tensor, float value) {
  return std::ranges::all_of(to_floats(tensor),
                             [=](float found) { return std::abs(found - value) < 1e-3F; });
}

// Each thread starts elsewhere, and so uses pipelines that others compiled, or the CPU's workers.
void run_every_family(Device& device, int64_t rows, int64_t tokens) {
  const auto filled = [&](const Dims& shape, int value = 1, DType dtype = DType::float32) {
    return full(shape, Scalar::of_integer(value), dtype, device);
  };
  const Tensor x = filled({rows, 32});
  const Tensor heads = filled({1, 2, tokens, 32});
  const Tensor indices = filled({rows}, -1, DType::int32);
  const Tensor turned = swap_axes(x, 0, 1);
  const Tensor cosines = filled({tokens, 16});
  const std::array halves = {&x, &x};
  const auto height = static_cast<float>(rows);
  const Dims down = {0};
  const std::vector<std::function<bool()>> checks = {
      [&] { return is_all(contiguous(turned), 1); },
      [&] { return is_all(plus(slice(x, 1, 31, 32, -1), x), 2); },
      [&] { return is_all(concat(Op::concat, halves, 1, nullptr), 1); },
      [&] { return is_all(take(Op::take, x, indices, 0, nullptr), 1); },
      [&] { return is_all(reduce(Op::sum, x, &down, false, nullptr), height); },
      [&] { return is_all(softmax(Op::softmax, x, 1, nullptr), 1.0F / 32); },
      [&] { return is_all(norm(Op::rms_norm, x, nullptr, nullptr, 0, nullptr), 1); },
      [&] { return is_all(matmul(Op::matmul, turned, x, nullptr), height); },
      [&] {
        return is_all(attention(Op::attention, heads, heads, heads, nullptr, true, {}, nullptr,
                                nullptr, {}, {}, nullptr, nullptr, nullptr, nullptr),
                      1);
      },
      [&] {
        const Tensor got = rope(Op::rope, heads, cosines, cosines, false, false, nullptr, nullptr);
        return to_floats(got).back() == 2;
      },
      [&] {
        const Tensor target = filled({2, 32}, 0);
        put(Op::put, target, indices, x, 0);
        return to_floats(target).back() == 1;
      }};
  on_threads(threads, [&](int number) {
    for (size_t step = 0; step < checks.size(); ++step) {
      const size_t at = (step + checks.size() * number / threads) % checks.size();
      expect(checks[at](), text("check ", at, " to hold").c_str());
    }
  });
}

void every_family_from_several_threads() { run_every_family(metal(), 40, 9); }

void every_family_on_the_cpus_workers() {
  cpu::set_thread_count(threads);
  run_every_family(cpu_device(), 4100, 70);
}

// No upload may land in a buffer that another thread's queued work has yet to read.
void uploads_into_recycled_buffers() {
  on_threads(threads, [](int number) {
    Tensor total = upload(all(0));
    for (int step = 1; step <= steps; ++step) {
      total = plus(total, upload(all(static_cast<float>(number))));
      if (step % (30 + number) == 0)
        expect(to_floats(total) == all(static_cast<float>(step * number)), "a running total");
    }
  });
}

void tensors_die_on_other_threads_while_the_cache_is_cleared() {
  std::mutex mutex;
  std::deque<std::pair<Tensor, float>> handed;
  const Tensor one = ones({elements});
  on_threads(threads, [&](int number) {
    for (int step = 0; step < steps; ++step) {
      const auto value = static_cast<float>(number * steps + step);
      Tensor made = plus(upload(all(value)), one);
      std::unique_lock lock(mutex);
      handed.emplace_back(std::move(made), value + 1);
      if (handed.size() <= threads) continue;
      const auto [taken, expected] = std::move(handed.front());
      handed.pop_front();
      lock.unlock();
      if (step % 25 == 0) expect(to_floats(taken) == all(expected), "another thread's result");
      if (step % 10 == number) metal().buffers().trim(0);
    }
  });
}

void wrapped_memory_outlives_its_work() {
  static thread_local bool is_caller = false;
  std::atomic<int> released = 0;
  on_threads(threads, [&](int) {
    is_caller = true;
    Tensor total = upload(all(0));
    for (int step = 0; step < steps; ++step) {
      auto* owner = new HostPage(1);
      total = plus(total, wrap(owner->values.data() + step, elements, [owner, &released] {
                     expect(is_caller, "an owner to be released on a calling thread");
                     delete owner;
                     ++released;
                   }));
    }
    expect(to_floats(total) == all(steps), "the sum of the wrapped arrays");
  });
  is_caller = true;
  metal().stream().synchronize();
  expect(released == threads * steps, "every owner to be released");
}

void a_failure_is_raised_on_one_thread() {
  const Tensor one = ones({elements});
  metal().stream().synchronize();
  metal_double::set("fail execution", 1);
  std::atomic<int> raised = 0;
  on_threads(threads, [&](int) {
    for (int step = 0; step < steps; ++step) plus(one, one);
    raised += raises(ErrorKind::device, [] { metal().stream().synchronize(); }) ? 1 : 0;
  });
  expect(raised == 1, "one error");
  expect(is_all(plus(one, one), 2), "the device to go on working");
}

void nil_unwinds_cleanly() {
  const Tensor one = ones({elements});
  for (const char* what : {"fail command buffer", "fail encoder"}) {
    metal().stream().synchronize();
    metal_double::set(what, 3);
    std::atomic<int> raised = 0;
    on_threads(threads, [&](int) {
      while (raises(ErrorKind::device, [&] { expect(is_all(plus(one, one), 2), "a sum"); }))
        ++raised;
    });
    expect(raised == 3, "an error for each nil");
  }
  metal().buffers().trim(0);
  metal_double::set("fail buffer", 2);
  expect(raises(ErrorKind::memory, [] { ones({12345}); }), "no memory");
}

void threads_share_a_graph_while_profiles_come_and_go() {
  const Tensor one = ones({elements});
  Graph graph(std::array{&one}, [&](const Graph::Tensors& x) {
    // No chain can go on into a product, so that there is an arena to share.
    const Tensor column = unsqueeze(plus(plus(x[0], one), one), 1);
    const Tensor unit = slice(one, 0, 0, 1);
    return Graph::Tensors{plus(matmul(Op::matmul, column, unit, nullptr), x[0])};
  });
  expect(graph.launches() == 2 && graph.arena_bytes() > 0, "two fused launches and an arena");
  on_threads(threads, [&](int number) {
    for (int step = 0; step < steps / 4; ++step) {
      if (number == 0 && step % 4 == 0) start_profile();
      const Tensor x = slice(upload(all(static_cast<float>(number), 2 * elements)), 0, 0, elements,
                             1 + step % 2);
      expect(is_all(graph.replay(std::array{&x}).at(0), static_cast<float>(2 * number + 2)),
             "a replay");
      if (number == 0 && step % 4 == 0)
        expect(stop_profile().size() >= 2, "its kernels in the profile");
    }
  });
}

void a_bad_index_is_raised_at_the_wait() {
  const Tensor past_the_end = full({1}, Scalar::of_integer(elements), DType::int32, metal());
  take(Op::take, ones({elements}), past_the_end, 0, nullptr);
  expect(raises(ErrorKind::index, [] { metal().stream().synchronize(); }), "an index error");
}

void a_completion_handler_follows_its_work() {
  const bool is_beside = metal_double::value("gpu thread") != 0;
  const std::string complaint = ts_double_misuse("handler");
  expect(is_beside ? complaint.empty() : complaint.ends_with("on the waiting thread"),
         "the handler on the thread that ran the work");
}

void a_call_has_several_results() {
  const Tensor x = upload({1, 2});
  const Tensor y = upload({3, 4});
  const auto swap_of = [&](const Tensor* first, const Tensor* second) {
    Call call(Op::copy, std::array{first, second}, std::array{&x, &y});
    const std::array targets = {&call.output(x.shape, x.dtype), &call.output(x.shape, x.dtype)};
    const std::array sources = {&call.input(y, y.dtype), &call.input(x, x.dtype)};
    for (size_t i = 0; i < 2; ++i) copy_into(*sources[i], *targets[i]);
    return std::array{to_floats(call.finish(0)), to_floats(call.finish(1))};
  };
  expect(swap_of(nullptr, nullptr) == std::array{Floats{3, 4}, Floats{1, 2}}, "two new results");
  expect(swap_of(&x, &y) == std::array{Floats{3, 4}, Floats{1, 2}}, "the inputs to be read first");
  expect(swap_of(nullptr, &y) == std::array{Floats{1, 2}, Floats{3, 4}}, "one out of two");
  expect(raises(ErrorKind::value, [&] { swap_of(&x, &x); }), "outs that overlap to be refused");
}

}  // namespace

const Table& scenarios() {
  static const Table table = {
      SCENARIO(every_family_from_several_threads),
      SCENARIO(every_family_on_the_cpus_workers),
      SCENARIO(a_call_has_several_results),
      SCENARIO(uploads_into_recycled_buffers),
      SCENARIO(tensors_die_on_other_threads_while_the_cache_is_cleared),
      SCENARIO(wrapped_memory_outlives_its_work),
      SCENARIO(a_failure_is_raised_on_one_thread),
      SCENARIO(nil_unwinds_cleanly),
      SCENARIO(threads_share_a_graph_while_profiles_come_and_go),
      SCENARIO(a_bad_index_is_raised_at_the_wait),
      SCENARIO(a_completion_handler_follows_its_work),
  };
  return table;
}

}  // namespace tinsmith::sanitized
