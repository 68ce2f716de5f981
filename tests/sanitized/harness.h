// What the sanitized tests share.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "controls.h"
#include "core/errors.h"
#include "dispatch/ops.h"

namespace tinsmith::sanitized {

using Table = std::map<std::string, void (*)()>;
using Floats = std::vector<float>;

#define SCENARIO(name) {#name, name}

// These must pass.
const Table& scenarios();
// So must these, which tests/capi/ adds.
Table& api_scenarios();
// A sanitizer must stop each of these.
const Table& planted_faults();

Device& metal();
Tensor upload(const Floats& values);
Floats to_floats(const Tensor& tensor);
// Metal wraps whole pages, and the double reads all of what a shader is bound to.
struct alignas(16384) HostPage {
  explicit HostPage(float value) { values.fill(value); }
  std::array<float, 4096> values;
};
// Wraps host memory with no copy.
Tensor wrap(float* data, int64_t count, std::function<void()> release);

inline Tensor plus(const Tensor& a, const Tensor& b) { return map(Op::add, {&a}, {&b}, nullptr); }

void expect(bool holds, const char* what);
// Whether the body raises an error of this kind.
bool raises(ErrorKind kind, const std::function<void()>& body);
// Runs the body on several threads at once, and gives each its number.
void on_threads(int count, const std::function<void(int)>& body);

}  // namespace tinsmith::sanitized
