#include "controls.h"

#include <map>
#include <mutex>

#include "core/errors.h"

namespace metal_double {
namespace {

struct Table {
  std::mutex mutex;
  std::map<std::string, long> entries;
};

Table& shared_table() {
  static auto* const table = new Table;
  return *table;
}

template <typename Use>
auto with_table(const Use& use) {
  const std::scoped_lock lock(shared_table().mutex);
  return use(shared_table().entries);
}

}  // namespace

long value(const std::string& name, long if_unset) {
  const long found = with_table([&](auto& table) { return table[name]; });
  return found != 0 ? found : if_unset;
}

void add(const std::string& name, long amount) {
  with_table([&](auto& table) { table[name] += amount; });
}

bool should_fail(const std::string& name) {
  return with_table([&](auto& table) {
    long& times = table["fail " + name];
    return times > 0 && times-- > 0;
  });
}

void validate(bool holds, const std::string& rule) {
  if (!holds) tinsmith::fail(tinsmith::ErrorKind::device, "Metal validation: ", rule);
}

extern "C" long ts_double_get(const char* name) { return value(name); }

extern "C" void ts_double_set(const char* name, long setting) {
  with_table([&](auto& table) { table[name] = setting; });
}

}  // namespace metal_double
