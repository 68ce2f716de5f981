// Usage: host_asan|host_tsan late|beside [capi|planted fault]
// The double runs work late, when something waits, or beside the host, on a thread of its own.
#include "harness.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <thread>

#include "core/streams/devices.h"
#include "core/system.h"
#include "dispatch/transfer.h"

namespace tinsmith::sanitized {

Table& api_scenarios() {
  static Table table;
  return table;
}

Device& metal() { return open_device("metal"); }

Tensor upload(const Floats& values) {
  const Tensor host = empty({std::ssize(values)}, DType::float32, cpu_device());
  std::memcpy(host.host_data(), values.data(), values.size() * sizeof(float));
  return to_device(host, metal());
}

Floats to_floats(const Tensor& tensor) {
  const Tensor host = to_device(tensor, cpu_device());
  const auto* first = reinterpret_cast<const float*>(host.host_data());
  return {first, first + host.size()};
}

Tensor wrap(float* data, int64_t count, std::function<void()> release) {
  const Memory memory = describe_host_memory(reinterpret_cast<std::byte*>(data));
  return share_with(
      borrow_tensor(cpu_device(), memory, {count}, {1}, DType::float32, std::move(release)),
      metal());
}

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected %s\n", what);
  std::abort();
}

bool raises(ErrorKind kind, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.kind() != kind) throw;
    return true;
  }
  return false;
}

void on_threads(int count, const std::function<void(int)>& body) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      body(number);
    });
  }
}

}  // namespace tinsmith::sanitized

int main(int count, char** arguments) {
  using namespace tinsmith::sanitized;
  expect(count == 2 || count == 3, "late or beside, and perhaps capi or a planted fault");
  metal_double::set("gpu thread", std::string_view(arguments[1]) == "beside" ? 1 : 0);
  // Before any thread starts: of two that opened it at once, one would leak its own.
  metal(), tinsmith::cpu_device();
  const bool is_api = count == 3 && std::string_view(arguments[2]) == "capi";
  if (count == 3 && !is_api) {
    planted_faults().at(arguments[2])();
    return 0;
  }
  for (const auto& [name, scenario] : is_api ? api_scenarios() : scenarios()) {
    scenario();
    std::printf("passed: %s\n", name.c_str());
  }
}
