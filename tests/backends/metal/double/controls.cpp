#include "controls.h"

#include <array>
#include <atomic>
#include <cstdlib>

#include "core/errors.h"

namespace metal_double {
namespace {

// A lock here would order every thread that makes an object, and so hide races from TSan.
constexpr auto unordered = std::memory_order_relaxed;

struct Entry {
  std::atomic<size_t> name_hash;
  std::atomic<long> value;
};

std::array<Entry, 64> table;

std::atomic<long>& entry(const std::string& name) {
  const size_t hash = std::hash<std::string>()(name) | 1;
  for (Entry& candidate : table) {
    size_t found = candidate.name_hash.load(unordered);
    if (found == 0 && candidate.name_hash.compare_exchange_strong(found, hash, unordered))
      found = hash;
    if (found == hash) return candidate.value;
  }
  tinsmith::fail(tinsmith::ErrorKind::device, "the double has no room for the setting ", name);
}

// For a whole suite on another Mac.
[[gnu::constructor]] void read_environment() {
  if (std::getenv("TINSMITH_TEST_M5") == nullptr) return;
  set("family", 1010);
  set("macos", 26);
  set("macos minor", 2);
}

}  // namespace

long value(const std::string& name, long if_unset) {
  const long found = entry(name).load(unordered);
  return found != 0 ? found : if_unset;
}

void set(const std::string& name, long setting) { entry(name).store(setting, unordered); }

void add(const std::string& name, long amount) { entry(name).fetch_add(amount, unordered); }

bool should_fail(const std::string& name) {
  std::atomic<long>& times = entry("fail " + name);
  long left = times.load(unordered);
  while (left > 0 && !times.compare_exchange_weak(left, left - 1, unordered)) {
  }
  return left > 0;
}

void validate(bool holds, const std::string& rule) {
  if (!holds) tinsmith::fail(tinsmith::ErrorKind::device, "Metal validation: ", rule);
}

extern "C" long ts_double_get(const char* name) { return value(name); }

extern "C" void ts_double_set(const char* name, long setting) { set(name, setting); }

}  // namespace metal_double
