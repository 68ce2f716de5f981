// A GPU finds an index out of range only after the call has returned. Each such check gets a
// ticket, and a buffer remembers the tickets that its values rest on, so that those of a failed
// check are never read.
#pragma once

#include <memory>
#include <vector>

#include "core/op.h"
#include "core/streams/program.h"

namespace tinsmith {

class Stream;

// A device has one. Its streams' lock must be held for every call.
class IndexChecks {
 public:
  // The word that `op`'s shader sets when it meets an index out of range.
  Binding flag(Device& device, Op op);
  [[nodiscard]] bool is_flag(const Buffer* buffer) const {
    return buffer != nullptr && buffer == flags_.get();
  }
  // Whether the values that an op writes rest on its check. A `put` only leaves elements as they
  // were.
  static bool spoils_results(Op op) { return op != Op::put && op != Op::put_along_axis; }

  // These two follow the values through what is being queued on `stream`.
  void follow(Stream& stream, Bindings bindings) {
    if (flags_.get() != nullptr) follow_command(stream, bindings);
  }
  void follow(Stream& stream, const Flow& flow, Places places) {
    if (flags_.get() != nullptr) follow_program(stream, flow, places);
  }

  // Reads the flags, and forgets the checks that have finished. It polls their streams.
  void collect();
  [[nodiscard]] bool is_crowded() const { return pending_.size() >= crowd_; }
  // Raises, once, the failures that were collected.
  void raise_new_failures();
  // Whether the values rest on a check that has failed, or may yet.
  bool is_in_doubt(Buffer& buffer) { return !doubts_of(buffer).is_empty(); }
  // Raises if they rest on one that has failed.
  void check_values(const Buffer& buffer) const;

 private:
  static constexpr size_t smallest_crowd = 1024;

  struct Pending {
    uint64_t ticket;
    size_t word;
    std::shared_ptr<Stream> guest;  // null for the device's own stream
    uint64_t serial;
  };

  struct Failure {
    uint64_t ticket;
    Op op;
  };

  void follow_command(Stream& stream, Bindings bindings);
  void follow_program(Stream& stream, const Flow& flow, Places places);
  // Empty if the check spoils no result.
  Tickets issue(Stream& stream, int64_t flag_offset);
  // A buffer's tickets, which it drops here once they have all passed.
  Tickets doubts_of(Buffer& buffer);
  [[nodiscard]] const Failure* failure_among(const Tickets& tickets) const;
  void blame(const Pending& check);

  BufferRef flags_;
  std::array<size_t, op_table.size()> calls_{};
  uint64_t issued_ = 0;
  // These two are in the order of their tickets.
  std::vector<Pending> pending_;
  std::vector<Failure> failures_;
  size_t crowd_ = smallest_crowd;
  std::vector<Op> unreported_;
};

}  // namespace tinsmith
