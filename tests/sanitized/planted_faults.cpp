#include <thread>

#include "core/tensor/views.h"
#include "harness.h"

namespace tinsmith::sanitized {
namespace {

void free_wrapped_memory_early() {
  auto owner = std::make_unique<HostPage>(0);
  const Tensor wrapped = wrap(owner->values.data(), 8, [] {});
  const Tensor sum = plus(wrapped, wrapped);
  owner.reset();
  to_floats(sum);
}

// On a thread that ends, so that no stale pointer on a stack keeps the objects.
void leave_out_a_pool() { std::thread(ts_double_autorelease_without_pool).join(); }

void overflow_a_stride() { slice(empty({2, 4}, DType::float32, metal()), 0, 0, 2, INT64_MAX); }

void change_limits_during_an_op() {
  const Tensor x = upload({1, 2});
  std::jthread other([&] {
    plus(x, x);
    metal_double::set("planned", 1);
  });
  while (metal_double::value("planned") == 0) std::this_thread::yield();
  metal().limits().max_groups /= 2;
}

}  // namespace

const Table& planted_faults() {
  static const Table table = {
      {"early free", free_wrapped_memory_early},
      {"no pool", leave_out_a_pool},
      {"overflow", overflow_a_stride},
      {"unlocked limits", change_limits_during_an_op},
      {"read beside the GPU", [] { ts_double_misuse("read beside the GPU"); }},
      {"write beside the GPU", [] { ts_double_misuse("write beside the GPU"); }},
  };
  return table;
}

}  // namespace tinsmith::sanitized
