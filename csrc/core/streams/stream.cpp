#include "core/streams/stream.h"

#include <vector>

#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/device.h"
#include "core/streams/kernel_log.h"
#include "core/streams/profiler.h"
#include "core/streams/recorder.h"

namespace tinsmith {
namespace {

// Past this, a loop that wraps and drops foreign memory waits for the device to catch up.
constexpr int64_t max_retired_bytes = int64_t{1} << 30;

// A replay this long is worth letting other threads run.
constexpr size_t min_blocking_steps = 32;

void destroy(Buffer* buffer) {
  Device& device = *buffer->device;
  if (buffer->lent_to != 0 && !device.own_stream().is_ordered_with(buffer->lent_to))
    device.wait_for_other_streams();
  if (buffer->release_owner) buffer->release_owner();
  delete buffer;
}

}  // namespace

[[gnu::always_inline]] inline void Stream::stamp(Buffer& buffer, bool written) {
  if (buffer.is_placeholder) fail_placeholder();
  if (mode_ == Mode::immediate) return;
  if (is_guest() || !buffer.guest_uses.empty()) return stamp_among_streams(buffer, written);
  buffer.note_use(submitted_, written);
}

void Stream::refuse_if_capturing() const {
  if (is_capturing())
    fail(ErrorKind::runtime, "the CUDA stream is capturing, so nothing can wait for its work");
}

bool Stream::has_finished(uint64_t serial) {
  if (serial > finished_) finished_ = std::max(finished_, poll(submitted_));
  return serial <= finished_;
}

uint64_t Stream::finished_serial() {
  const auto lock = lock_device();
  has_finished(submitted_);
  return finished_;
}

std::unique_lock<std::mutex> Stream::begin(Bindings bindings) {
  device_.check_process();
  std::unique_lock lock(own_.mutex_, std::defer_lock);
  if (mode_ == Mode::queued) {
    if (is_guest()) check_ready();
    lock.lock();
    if (own_.index_checks_.is_crowded()) own_.index_checks_.collect();
    ++submitted_;
  }
  for (const Binding& binding : bindings) {
    if (binding.buffer != nullptr) stamp(*binding.buffer, binding.written);
  }
  return lock;
}

std::unique_lock<std::mutex> Stream::begin_command(const Command& command) {
  auto lock = begin(command.bindings);
  if (command.pipeline.workspace != nullptr) stamp(*command.pipeline.workspace, true);
  if (command.pipeline.lifeline != nullptr) stamp(*command.pipeline.lifeline, false);
  own_.index_checks_.follow(*this, command.bindings);
  return lock;
}

void Stream::end_command() {
  settle();
  if (own_.has_retired_.load(std::memory_order_relaxed)) own_.release_finished();
}

void Stream::use(Buffer& buffer, bool written) {
  const Blocking blocking(encode_blocks());
  auto lock = begin({});
  stamp(buffer, written);
  if (written) buffer.unwritten = nullptr;
  encode_use();
  lock = {};
  settle();
}

void Stream::submit(const Command& command) {
  if (!is_observed() || !divert(command)) {
    const Blocking blocking(encode_blocks());
    const auto lock = begin_command(command);
    encode(command);
  }
  end_command();
}

bool Stream::divert(const Command& command) {
  if (Recorder* recorder = Recorder::current()) {
    recorder->record(device_, command);
    return true;
  }
  if (!is_profiling()) return false;
  const Blocking blocking(mode_ == Mode::queued);
  const auto lock = begin_command(command);
  const double seconds = run_timed(command);
  add_to_profile(device_, command, seconds, last_counts());
  return true;
}

double Stream::run_timed(const Command& command) {
  const double start = seconds_now();
  encode(command);
  return seconds_now() - start;
}

void Stream::run(Program& program, Places places) {
  const bool is_long = mode_ == Mode::immediate && program.steps.size() >= min_blocking_steps;
  for (size_t next = 0; next < program.steps.size(); end_command()) {
    const Blocking blocking(is_long || encode_blocks());
    const auto lock = begin({});
    for (const Place& place : places) stamp(*place.buffer, false);
    for (const BufferRef& buffer : program.fixed_buffers) stamp(*buffer, false);
    for (const int region : program.written_regions)
      stamp(*places[static_cast<size_t>(region)].buffer, true);
    for (Buffer* buffer : program.written_buffers) stamp(*buffer, true);
    own_.index_checks_.follow(*this, program.flow, places);
    next = encode_program(program, places, next);
  }
  print_log();
}

size_t Stream::encode_program(Program& program, Places places, size_t) {
  Step::Storage storage;
  for (const Step& step : program.steps) encode(step.command(places, storage));
  return program.steps.size();
}

void Stream::encode_upload(const Binding&, const void*, int64_t) {
  fail(ErrorKind::runtime, "this stream of ", device_, " takes no uploads");
}

// A transfer that waits does so before it takes the lock, which other threads need to queue work.
void Stream::upload(const Binding& target, const void* source, int64_t bytes) {
  const bool is_large = bytes > staged_upload_bytes;
  const Blocking blocking(is_large || encode_blocks());
  if (is_large) wait();
  auto lock = begin({});
  encode_upload(target, source, bytes);
  target.buffer->note_use(submitted_, true);
  lock = {};
  settle();
}

void Stream::download(void* target, const Binding& source, int64_t bytes) {
  device_.stream().refuse_if_capturing();
  {
    const Blocking blocking;
    wait();
    const auto lock = begin({&source, 1});
    encode_download(target, source, bytes);
  }
  synchronize();
  check_values(*source.buffer);
}

void Stream::synchronize() {
  if (mode_ == Mode::immediate) return print_log();
  wait();
  device_.collect_log();
  print_log();
  own_.release_finished();
  own_.raise_faults();
}

void Stream::check_values(const Buffer& buffer) {
  if (mode_ == Mode::immediate) return;
  const auto lock = lock_device();
  own_.index_checks_.check_values(buffer);
}

bool Stream::is_in_doubt(Buffer& buffer) {
  if (mode_ == Mode::immediate) return false;
  const auto lock = lock_device();
  return own_.index_checks_.is_in_doubt(buffer);
}

void Stream::raise_at_next_wait(Error error) {
  if (mode_ == Mode::immediate || device_.is_inherited()) return;
  const auto lock = lock_device();
  own_.kept_errors_.push_back(std::move(error));
}

void Stream::wait() {
  const Blocking blocking;
  device_.check_process();
  auto lock = lock_device();
  const uint64_t serial = submitted_;
  lock.unlock();
  wait_until_idle();
  lock.lock();
  finished_ = std::max(finished_, serial);
}

void Stream::retire(Buffer* buffer) noexcept {
  if (buffer->last_use != 0 && buffer->release_owner) {
    const std::scoped_lock lock(mutex_);
    if (buffer->last_use > finished_) {
      retired_.push_back(buffer);
      retired_bytes_ += buffer->size;
      has_retired_ = true;
      return;
    }
  }
  destroy(buffer);
}

void Stream::release_finished() {
  if (!has_retired_) return;
  std::unique_lock lock(mutex_);
  if (!retired_.empty()) finished_ = std::max(finished_, poll(submitted_));
  if (retired_bytes_ > max_retired_bytes) {
    lock.unlock();
    wait();
    lock.lock();
  }
  std::vector<Buffer*> finished;
  while (!retired_.empty() && retired_.front()->last_use <= finished_) {
    finished.push_back(retired_.front());
    retired_bytes_ -= retired_.front()->size;
    retired_.pop_front();
  }
  const std::vector<Buffer*> unparked = unpark_finished();
  has_retired_ = !retired_.empty() || !parked_.empty();
  // An owner's release may run any code, ops included.
  lock.unlock();
  for (Buffer* buffer : finished) destroy(buffer);
  for (Buffer* buffer : unparked) dispose(buffer);
}

Binding Stream::fault_flag(Op op) {
  if (is_guest()) check_ready();
  const auto lock = lock_device();
  return own_.index_checks_.flag(device_, op);
}

void Stream::raise_faults() {
  const std::scoped_lock lock(mutex_);
  index_checks_.collect();
  if (kept_errors_.empty()) return index_checks_.raise_new_failures();
  const Error kept = std::move(kept_errors_.front());
  kept_errors_.pop_front();
  fail(kept.kind(), kept.what());
}

}  // namespace tinsmith
