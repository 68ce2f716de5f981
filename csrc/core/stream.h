#pragma once

#include <deque>
#include <mutex>

#include "core/command.h"
#include "core/op.h"
#include "core/program.h"

namespace tinsmith {

// A device's queue of work, which runs in order. Any thread may call it.
// Each command and transfer gets a serial number, and stamps it on the buffers that it uses.
class Stream {
 public:
  // An immediate stream has finished each command by the time it returns, and needs no lock.
  enum class Mode : uint8_t { immediate, queued };

  // A caller whose own caller may swallow the error leaves it to be raised again.
  enum class Faults : uint8_t { raise_once, raise_and_keep };

  Stream(Device& device, Mode mode) : device_(device), mode_(mode) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // During a capture this records the command, and during a profile it waits for it.
  void submit(const Command& command);
  // Queues all of a program's steps as one piece of work.
  void run(Program& program, Places places);
  // Fills a buffer from the cache, from its start. The caller may change `source` on return.
  void upload(const Binding& target, const void* source, int64_t bytes);
  // These two wait, then raise what queued work has reported.
  void download(void* target, const Binding& source, int64_t bytes);
  void synchronize(Faults faults = Faults::raise_once);

  // The word that `op`'s shader sets when it meets an index out of range.
  Binding fault_flag(Op op);
  // Deletes a buffer that the cache does not own, once queued work has done with it.
  void retire(Buffer* buffer) noexcept;

 protected:
  // A queued stream's lock is held during all of these but `wait_until_idle`.
  virtual void encode(const Command& command) = 0;
  virtual void encode_program(Program& program, Places places);
  // Runs the command, waits for it, and returns the seconds that it took.
  virtual double run_timed(const Command& command);
  // The target's `last_use` is still that of its previous use.
  virtual void encode_upload(const Binding& target, const void* source, int64_t bytes) = 0;
  // Work that was queued before has finished.
  virtual void encode_download(void* target, const Binding& source, int64_t bytes) = 0;
  // Waits for all that was encoded before the call.
  virtual void wait_until_idle() = 0;
  // A serial number that is known to have finished, found without waiting.
  virtual uint64_t poll(uint64_t submitted) { return submitted; }
  // Whether `encode` does the work itself, and so may take long.
  [[nodiscard]] virtual bool encode_blocks() const { return false; }

  [[nodiscard]] Device& device() const { return device_; }
  // Of what is being encoded.
  [[nodiscard]] uint64_t current_serial() const { return submitted_; }

  // Uploads up to this size must not wait for the device.
  static constexpr int64_t staged_upload_bytes = int64_t{256} << 10;

 private:
  std::unique_lock<std::mutex> begin(Bindings bindings);
  bool divert(const Command& command);
  void stamp(Buffer& buffer) const;
  void wait();
  void release_finished();
  void raise_faults(Faults faults);

  Device& device_;
  Mode mode_;
  std::mutex mutex_;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  std::deque<Buffer*> retired_;
  int64_t retired_bytes_ = 0;
  std::atomic<bool> has_retired_ = false;
  BufferRef fault_flags_;
};

}  // namespace tinsmith
