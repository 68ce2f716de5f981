#include "core/hooks.h"

namespace tinsmith {

// Never destroyed, like all shared state here: other threads may outlive main().
Hooks& hooks() {
  static auto* const instance = new Hooks;
  return *instance;
}

}  // namespace tinsmith
