#include "backends/sim/coverage.h"

#include <atomic>
#include <mutex>

#include "core/errors.h"
#include "core/fork.h"
#include "core/streams/devices.h"

namespace tinsmith::sim {
namespace {

struct CoverageBook {
  ForkSafeMutex mutex;
  Coverage lines;
};

CoverageBook& coverage_book() {
  static auto* const book = new CoverageBook;
  return *book;
}

std::atomic<bool> is_coverage_wanted = false;

}  // namespace

bool wants_coverage() { return is_coverage_wanted; }

void add_coverage(const ShaderSource& shader, const Reached& reached) {
  // Fusion writes many shaders with one entry.
  const std::string pipeline = text(shader.entry, " ", std::hash<std::string>{}(shader.text));
  const std::scoped_lock lock(coverage_book().mutex);
  std::set<std::string>& lines = coverage_book().lines[pipeline];
  for (const auto& [file, line] : reached) lines.insert(text(file, ":", line));
}

Coverage take_coverage() {
  is_coverage_wanted = true;
  const std::scoped_lock lock(coverage_book().mutex);
  return std::exchange(coverage_book().lines, {});
}

}  // namespace tinsmith::sim
