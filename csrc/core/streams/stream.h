#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "core/errors.h"
#include "core/op.h"
#include "core/streams/command.h"
#include "core/streams/index_checks.h"
#include "core/streams/program.h"

namespace tinsmith {

// A device's queue of work, which runs in order. Any thread may call it.
// Each command and transfer gets a serial number, and stamps it on the buffers that it uses.
// Each device has one of its own, and may have guests (guest_stream.h). They share one lock.
class Stream {
 public:
  // An immediate stream has finished each command by the time it returns, and needs no lock.
  enum class Mode : uint8_t { immediate, queued };

  Stream(Device& device, Mode mode) : device_(device), mode_(mode), own_(*this) {}
  virtual ~Stream() = default;

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] bool is_guest() const { return &own_ != this; }
  // Raises if a guest's queue can take no work now.
  virtual void check_ready() {}
  // Whether, when it was last found ready, its work went into a CUDA graph of the program's.
  [[nodiscard]] virtual bool is_capturing() const { return false; }
  void refuse_if_capturing() const;

  // During a capture this records the command, and during a profile it waits for it.
  void submit(const Command& command);
  // Queues all of a program's steps, in as few pieces as the device allows.
  void run(Program& program, Places places);
  // Fills a buffer from the cache, from its start. The caller may change `source` on return.
  void upload(const Binding& target, const void* source, int64_t bytes);
  // These two wait, then raise what queued work has reported.
  void download(void* target, const Binding& source, int64_t bytes);
  void synchronize();
  // After a wait, raises if the buffer's values come from an index that was out of range.
  void check_values(const Buffer& buffer);
  // Whether they do, or may turn out to.
  bool is_in_doubt(Buffer& buffer);
  // For an error that a wait raised, and that may then have been swallowed.
  void raise_at_next_wait(Error error);
  // Starts the work that is held back to be batched.
  virtual void flush() {}
  // Stands for another program's work on the buffer, queued here just before or just after.
  void use(Buffer& buffer, bool written);

  // A CUDA stream as DLPack numbers it.
  virtual std::optional<intptr_t> number() { return std::nullopt; }
  // Whether work here and on that stream always runs in the order in which it was queued.
  [[nodiscard]] virtual bool is_ordered_with(intptr_t) const { return false; }
  // Makes that stream wait for all that is queued here. The lock must be held.
  virtual void order_before(intptr_t) {}
  [[nodiscard]] std::unique_lock<std::mutex> lock_device() { return std::unique_lock(own_.mutex_); }

  // The word that `op`'s shader sets when it meets an index out of range.
  Binding fault_flag(Op op);
  // The lock must be held.
  [[nodiscard]] const IndexChecks& index_checks() const { return own_.index_checks_; }

  // The rest are for a device's own stream.
  uint64_t finished_serial();
  // Deletes a buffer that the cache does not own, once queued work has done with it.
  void retire(Buffer* buffer) noexcept;
  // Keeps a dropped buffer while a guest's work may use it, or returns false if none does.
  bool park(Buffer* buffer) noexcept;
  // Lets go of the retired and parked buffers whose work has finished.
  void release_finished();

 protected:
  Stream(Device& device, Stream& own) : device_(device), mode_(Mode::queued), own_(own) {}

  // A queued stream's lock is held during all of these but `wait_until_idle` and `settle`.
  virtual void encode(const Command& command) = 0;
  // Takes the steps from `first` on, and returns the first that it left for another piece.
  virtual size_t encode_program(Program& program, Places places, size_t first);
  virtual void encode_use() {}
  // A guest is told of each buffer that its next work uses.
  virtual void note_use(Buffer&) {}
  // Puts what is queued here from now on after all that another of the device's streams has
  // queued, or raises if that can't be done.
  virtual void follow(Stream&) {}
  // Runs the command, waits for it, and returns the seconds that it took.
  virtual double run_timed(const Command& command);
  [[nodiscard]] virtual std::optional<Counts> last_counts() const { return std::nullopt; }
  // The target's `last_use` is still that of its previous use. Not every stream takes uploads.
  virtual void encode_upload(const Binding& target, const void* source, int64_t bytes);
  // Work that was queued before has finished.
  virtual void encode_download(void* target, const Binding& source, int64_t bytes) = 0;
  // Waits for all that was encoded before the call. Ctrl-C may end this and `settle` with an error.
  virtual void wait_until_idle() = 0;
  // Does the waiting that encoding has left for it. Under the lock, a wait could be for a
  // completion handler of the program's, which needs that lock to release a tensor.
  virtual void settle() {}
  // A serial number that is known to have finished, found without waiting.
  virtual uint64_t poll(uint64_t submitted) { return submitted; }
  // Whether `encode` does the work itself, and so may take long.
  [[nodiscard]] virtual bool encode_blocks() const { return false; }

  // Of what is being encoded.
  [[nodiscard]] uint64_t current_serial() const { return submitted_; }

  // Uploads up to this size must not wait for the device.
  static constexpr int64_t staged_upload_bytes = int64_t{256} << 10;

 private:
  friend class GuestStream;
  friend class IndexChecks;

  std::unique_lock<std::mutex> begin(Bindings bindings);
  std::unique_lock<std::mutex> begin_command(const Command& command);
  void end_command();
  bool divert(const Command& command);
  void stamp(Buffer& buffer, bool written);
  void stamp_among_streams(Buffer& buffer, bool written);
  bool has_finished(uint64_t serial);
  // Returns whether no guest's use is left.
  static bool forget_finished_guests(Buffer& buffer, bool polls);
  std::vector<Buffer*> unpark_finished();
  void wait();
  void raise_faults();

  Device& device_;
  Mode mode_;
  Stream& own_;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  // Only those of a device's own stream are used.
  std::mutex mutex_;
  std::vector<Buffer*> parked_;
  std::deque<Buffer*> retired_;
  int64_t retired_bytes_ = 0;
  std::atomic<bool> has_retired_ = false;
  IndexChecks index_checks_;
  std::deque<Error> kept_errors_;
};

}  // namespace tinsmith
