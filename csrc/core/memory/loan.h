// Which of our memory other libraries hold. If it comes back, it is tied to its first owner, and
// not to the library that brought it, so that round trips make no chain of owners.
#pragma once

#include <map>

#include "core/memory/buffer.h"

namespace tinsmith {

// Keeps a buffer alive, and findable by its address, while another library holds it.
class Loan {
 public:
  explicit Loan(BufferRef buffer);
  ~Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  // If a loan covers all of a newly borrowed buffer, that lets go of its own owner.
  static void tie_to_first_owner(Buffer& borrowed);

 private:
  // By the first address and the end.
  using Ledger = std::multimap<std::pair<uintptr_t, uintptr_t>, Buffer*>;
  static Ledger& ledger();

  BufferRef buffer_;
  Ledger::iterator entry_;
};

}  // namespace tinsmith
