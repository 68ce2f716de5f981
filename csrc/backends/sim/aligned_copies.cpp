#include <set>
#include <sstream>

#include "backends/sim/compiler.h"
#include "core/errors.h"

namespace tinsmith::sim {
namespace {

// It calls a function of sim_hooks.h.
constexpr std::string_view check_definition = R"(
declare hidden void @tinsmith_misaligned(ptr, i64) cold noreturn nounwind
define internal void @tinsmith_expect_aligned(ptr %pointer, i64 %alignment) alwaysinline {
  %address = ptrtoint ptr %pointer to i64
  %rest = urem i64 %address, %alignment
  %fits = icmp eq i64 %rest, 0
  br i1 %fits, label %aligned, label %misaligned
aligned:
  ret void
misaligned:
  call void @tinsmith_misaligned(ptr %pointer, i64 %alignment)
  unreachable
}
)";

// For a line such as "call void @llvm.memcpy.p0.p0.i64(ptr align 16 %1, ptr align 16 %2, ...".
std::string checks_of(const std::string& copy, const std::set<std::string>& variables) {
  constexpr std::string_view mark = "ptr align ";
  std::string checks;
  for (size_t at = copy.find(mark); at != std::string::npos; at = copy.find(mark, at + 1)) {
    const size_t begin = at + mark.size();
    std::string alignment;
    std::string pointer;
    std::istringstream(copy.substr(begin, copy.find(',', at) - begin)) >> alignment >> pointer;
    if (pointer.starts_with('%') && !variables.contains(pointer))
      checks +=
          text("  call void @tinsmith_expect_aligned(ptr ", pointer, ", i64 ", alignment, ")\n");
  }
  return checks;
}

}  // namespace

std::string with_copies_checked(const std::string& assembly) {
  std::string checked;
  std::set<std::string> variables;  // the function's own, which are aligned
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("define ")) variables.clear();
    if (const size_t end = line.find(" = alloca "); end != std::string::npos)
      variables.insert(line.substr(2, end - 2));
    if (line.starts_with("  call void @llvm.memcpy.")) checked += checks_of(line, variables);
    checked.append(line).append("\n");
  }
  return checked.append(check_definition);
}

}  // namespace tinsmith::sim
