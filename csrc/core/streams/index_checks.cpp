#include "core/streams/index_checks.h"

#include <algorithm>
#include <cstring>

#include "core/errors.h"
#include "core/streams/device.h"
#include "core/streams/guest_stream.h"
#include "core/streams/recorder.h"

namespace tinsmith {
namespace {

// The flags are rows of one word for each op. An op's calls take the rows in turn, so that a
// failure is blamed on the call that had it. Graphs share the first, since a replay's are fixed.
constexpr size_t flag_rows = 65;
constexpr int64_t flag_bytes = sizeof(uint32_t);

size_t flag_word_at(int64_t offset) { return static_cast<size_t>(offset / flag_bytes); }
Op op_of_flag(size_t word) { return static_cast<Op>(word % op_table.size()); }

bool flag_spoils_results(size_t word) { return IndexChecks::spoils_results(op_of_flag(word)); }

const char* hint_for(Op op) {
  return op == Op::attention ? ". With causal, a kv_length from 1 to Tq - 1 needs a q_length; "
                               "q_starts must rise from 0"
                             : "";
}

}  // namespace

Binding IndexChecks::flag(Device& device, Op op) {
  if (flags_.get() == nullptr) {
    constexpr int64_t bytes = flag_rows * op_table.size() * flag_bytes;
    const Memory memory = device.allocate_host_visible(bytes);
    if (memory.host == nullptr) fail(ErrorKind::memory, device, " is out of memory");
    std::memset(memory.host, 0, bytes);
    flags_ = BufferRef(new Buffer(device, memory, bytes));
  }
  const auto column = static_cast<size_t>(op);
  const size_t row = Recorder::current() != nullptr ? 0 : 1 + calls_[column]++ % (flag_rows - 1);
  return {.buffer = flags_.get(),
          .offset = static_cast<int64_t>(row * op_table.size() + column) * flag_bytes,
          .dtype = DType::uint32,
          .written = true,
          .is_flag = true,
          .length = flag_bytes};
}

Tickets IndexChecks::issue(Stream& stream, int64_t flag_offset) {
  const size_t word = flag_word_at(flag_offset);
  std::shared_ptr<Stream> guest;
  if (stream.is_guest()) guest = static_cast<GuestStream&>(stream).shared_from_this();
  pending_.push_back({++issued_, word, std::move(guest), stream.submitted_});
  return flag_spoils_results(word) ? Tickets{issued_, issued_} : Tickets{};
}

Tickets IndexChecks::doubts_of(Buffer& buffer) {
  Tickets& tickets = buffer.rests_on;
  if (tickets.is_empty()) return tickets;
  const bool have_finished = pending_.empty() || tickets.last < pending_.front().ticket;
  if (have_finished && failure_among(tickets) == nullptr) tickets = {};
  return tickets;
}

void IndexChecks::follow_command(Stream& stream, Bindings bindings) {
  Tickets tickets;
  for (const Binding& binding : bindings) {
    if (is_flag(binding.buffer)) {
      tickets.add(issue(stream, binding.offset));
    } else if (binding.buffer != nullptr && binding.is_source()) {
      tickets.add(doubts_of(*binding.buffer));
    }
  }
  for (const Binding& binding : bindings) {
    if (binding.buffer == nullptr || !binding.written || is_flag(binding.buffer)) continue;
    Buffer& buffer = *binding.buffer;
    buffer.rests_on = binding.replaced_bytes() == buffer.size ? Tickets{} : doubts_of(buffer);
    buffer.rests_on.add(tickets);
  }
}

void IndexChecks::follow_program(Stream& stream, const Flow& flow, Places places) {
  const auto buffer_of = [&](const Flow::End& end) -> Buffer& {
    return end.buffer != nullptr ? *end.buffer : *places[static_cast<size_t>(end.region)].buffer;
  };
  Tickets own;
  for (const int64_t offset : flow.flag_offsets) own.add(issue(stream, offset));
  // First, since a later step may read such a target through another argument.
  for (const Flow::Target& target : flow.targets) {
    if (!target.rests_on_a_check) continue;
    doubts_of(buffer_of(target));
    buffer_of(target).rests_on.add(own);
  }
  Tickets inherited;
  for (const Flow::End& source : flow.sources) inherited.add(doubts_of(buffer_of(source)));
  for (const Flow::Target& target : flow.targets) {
    if (target.replaced_bytes == buffer_of(target).size) buffer_of(target).rests_on = {};
  }
  for (const Flow::Target& target : flow.targets) {
    Buffer& buffer = buffer_of(target);
    doubts_of(buffer);
    buffer.rests_on.add(inherited);
    if (target.rests_on_a_check) buffer.rests_on.add(own);
  }
}

void IndexChecks::collect() {
  if (pending_.empty()) return;
  // A check may be forgotten only if its flag was read after it had finished.
  const Stream* busy = nullptr;
  for (Pending& check : pending_) {
    Stream& stream = check.guest != nullptr ? *check.guest : flags_->device->own_stream();
    if (&stream != busy && stream.has_finished(check.serial)) {
      check.serial = 0;
    } else {
      busy = &stream;
    }
  }
  auto* flags = reinterpret_cast<volatile uint32_t*>(flags_->memory.host);
  for (const Pending& check : pending_) {
    if (flags[check.word] == 0) continue;
    flags[check.word] = 0;
    for (const Pending& suspect : pending_) {
      if (suspect.word == check.word) blame(suspect);
    }
  }
  std::erase_if(pending_, [](const Pending& check) { return check.serial == 0; });
  crowd_ = std::max(smallest_crowd, 2 * pending_.size());
}

void IndexChecks::blame(const Pending& check) {
  const Op op = op_of_flag(check.word);
  if (std::ranges::count(unreported_, op) == 0) unreported_.push_back(op);
  if (!flag_spoils_results(check.word)) return;
  failures_.insert(std::ranges::upper_bound(failures_, check.ticket, {}, &Failure::ticket),
                   {check.ticket, op});
}

const IndexChecks::Failure* IndexChecks::failure_among(const Tickets& tickets) const {
  const auto found = std::ranges::lower_bound(failures_, tickets.first, {}, &Failure::ticket);
  return found != failures_.end() && found->ticket <= tickets.last ? &*found : nullptr;
}

void IndexChecks::raise_new_failures() {
  if (unreported_.empty()) return;
  const std::vector<Op> ops = std::exchange(unreported_, {});
  std::string hints;
  for (const Op op : ops) hints += hint_for(op);
  fail(ErrorKind::index, joined(ops), ": an index held on ", *flags_->device,
       " was out of range in a call since the last wait; nothing outside the tensor was touched",
       hints);
}

void IndexChecks::check_values(const Buffer& buffer) const {
  const Failure* failure = failure_among(buffer.rests_on);
  if (failure == nullptr) return;
  fail(ErrorKind::index, failure->op, ": an index held on ", *flags_->device,
       " was out of range, and this tensor's memory holds values computed from that call; it can "
       "be read again once one op has overwritten all of it, as `t[...] = 0` does",
       hint_for(failure->op));
}

}  // namespace tinsmith
