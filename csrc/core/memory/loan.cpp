#include "core/memory/loan.h"

#include "core/fork.h"

namespace tinsmith {
namespace {

// Like the ledger it is never destroyed, since a loan may end while the process exits.
ForkSafeMutex& ledger_mutex() {
  static auto* mutex = new ForkSafeMutex;
  return *mutex;
}

uintptr_t end_address(const Buffer& buffer) {
  return buffer.memory.address + static_cast<uintptr_t>(buffer.size);
}

}  // namespace

Loan::Ledger& Loan::ledger() {
  static auto* entries = new Ledger;
  return *entries;
}

Loan::Loan(BufferRef buffer) : buffer_(std::move(buffer)) {
  Buffer* first = buffer_->first_owner;
  const std::scoped_lock lock(ledger_mutex());
  entry_ = ledger().emplace(std::pair(first->memory.address, end_address(*first)), first);
}

Loan::~Loan() {
  const std::scoped_lock lock(ledger_mutex());
  ledger().erase(entry_);
}

void Loan::tie_to_first_owner(Buffer& borrowed) {
  if (borrowed.size == 0) {
    borrowed.release_owner = nullptr;
    return;
  }
  BufferRef first;
  {
    // Only the nearest is tried. If a smaller loan hides the right one, this buffer becomes a first
    // owner itself, and is found next time.
    const std::scoped_lock lock(ledger_mutex());
    const auto after = ledger().upper_bound({borrowed.memory.address, UINTPTR_MAX});
    if (after == ledger().begin()) return;
    Buffer* nearest = std::prev(after)->second;
    const bool is_same_space = nearest->device == borrowed.device ||
                               (nearest->memory.host != nullptr && borrowed.memory.host != nullptr);
    if (!is_same_space || end_address(*nearest) < end_address(borrowed)) return;
    first = BufferRef(nearest);
  }
  borrowed.first_owner = first.get();
  borrowed.release_owner = [first] {};
}

}  // namespace tinsmith
