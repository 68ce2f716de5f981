#include "core/streams/op_scope.h"

namespace tinsmith {
namespace {

thread_local const char* current_op = nullptr;
thread_local uint64_t calls = 0;

}  // namespace

std::atomic<int> observer_count = 0;

OpCall current_op_call() {
  return current_op != nullptr ? OpCall{current_op, calls} : OpCall{.serial = ++calls};
}

bool OpScope::enter(const char* op) {
  if (current_op != nullptr) return false;
  current_op = op;
  ++calls;
  return true;
}

void OpScope::leave() { current_op = nullptr; }

}  // namespace tinsmith
