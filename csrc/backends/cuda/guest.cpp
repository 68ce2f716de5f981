#include "core/streams/devices.h"

#include <map>
#include <thread>

#include "backends/cuda/captured.h"
#include "backends/cuda/stream.h"
#include "core/errors.h"
#include "core/streams/guest_stream.h"

namespace tinsmith::cuda {
namespace {

constexpr const char* adopting = "reading the program's stream";

CudaStream& own_stream_of(Device& device) {
  device.check_kind(DeviceKind::cuda);
  return static_cast<CudaStream&>(device.own_stream());
}

// An event follows each piece of work, so that other streams and threads never need the CUstream,
// which may be capturing or gone by then.
class CudaGuest final : public GuestStream {
 public:
  CudaGuest(CudaStream& own, Handle handle)
      : GuestStream(own.device()), launcher_(own), handle_(handle) {
    for (Mark& mark : marks_) mark.event.reset(create_event());
  }

  void check_ready() override {
    if (handle_ == as_handle(per_thread_stream) && thread_ != std::this_thread::get_id())
      fail(ErrorKind::runtime, "this is another thread's per-thread default stream");
    const CurrentContext current(launcher_.context());
    captured_.look_at(handle_);
    if (!captured_.is_active()) Captured::release_ended();
  }

  [[nodiscard]] bool is_capturing() const override { return captured_.is_active(); }

  std::optional<intptr_t> number() override { return reinterpret_cast<intptr_t>(handle_); }
  [[nodiscard]] bool is_ordered_with(intptr_t other) const override {
    return other == reinterpret_cast<intptr_t>(handle_);
  }

  void order_before(intptr_t other) override {
    const CurrentContext current(launcher_.context());
    check(driver().stream_wait_event(as_handle(other), marks_[newest_].event.get(), 0),
          "ordering two streams");
  }

 private:
  struct Mark {
    std::unique_ptr<void, Result (*)(Handle)> event{nullptr, driver().destroy_event};
    uint64_t serial = 0;
  };

  void encode(const Command& command) override {
    launcher_.launch(command, handle_);
    encode_use();
  }

  void note_use(Buffer& buffer) override {
    if (!is_capturing()) return;
    const CurrentContext current(launcher_.context());
    captured_.keep(buffer);
  }

  size_t encode_program(Program& program, Places places, size_t first) override {
    if (is_capturing()) return Stream::encode_program(program, places, first);
    launcher_.launch(program, places, handle_);
    encode_use();
    return program.steps.size();
  }

  double run_timed(const Command& command) override {
    refuse_if_capturing();
    return launcher_.time(command, handle_);
  }

  void encode_use() override {
    if (is_capturing()) return;
    const CurrentContext current(launcher_.context());
    check(driver().record_event(marks_[moving_].event.get(), handle_), "recording an event");
    marks_[moving_].serial = current_serial();
    newest_ = moving_;
  }

  // A graph can't wait for work outside it.
  void follow(Stream& other) override {
    if (is_capturing()) return launcher_.wait_here_for(other);
    other.order_before(reinterpret_cast<intptr_t>(handle_));
  }

  void wait_until_idle() override {
    check_ready();
    refuse_if_capturing();
    const CurrentContext current(launcher_.context());
    wait_for(handle_);
  }

  // One mark stays put until it has passed, so that progress shows on a stream that is never idle.
  uint64_t poll(uint64_t submitted) override {
    if (has_passed(newest_)) return submitted;
    const size_t resting = 1 - moving_;
    if (!has_passed(resting)) return 0;
    moving_ = resting;
    return marks_[resting].serial;
  }

  [[nodiscard]] bool has_passed(size_t mark) const noexcept {
    try {
      const CurrentContext current(launcher_.context());
      return driver().query_event(marks_[mark].event.get()) == success;
    } catch (const Error&) {
      return false;  // At exit, the driver may be gone.
    }
  }

  CudaStream& launcher_;
  Handle handle_;
  std::thread::id thread_ = std::this_thread::get_id();
  Captured captured_;
  std::array<Mark, 2> marks_;
  size_t moving_ = 0;
  size_t newest_ = 0;
};

// A CUstream that is adopted again is the same stream, and so may reuse its buffers at once. The
// id tells it from a later one at the same address.
struct Guests {
  std::mutex mutex;
  std::map<std::pair<Handle, unsigned long long>, std::weak_ptr<CudaGuest>> by_identity;
};

}  // namespace

std::shared_ptr<Stream> adopt_stream(Device& device, void* handle) {
  CudaStream& own = own_stream_of(device);
  expect_captures();
  if (handle == nullptr) handle = as_handle(legacy_default_stream);
  const CurrentContext current(own.context());
  // A capturing stream answers no other question.
  Captured captured;
  captured.look_at(handle);
  if (captured.is_active()) {
    auto capturing = std::make_shared<CudaGuest>(own, handle);
    capturing->check_ready();
    return capturing;
  }
  Handle context = nullptr;
  check(driver().stream_context(handle, &context), adopting);
  if (context != own.context().get())
    fail(ErrorKind::value, "the CUDA stream is not of the primary context of ", device);
  unsigned long long id = 0;
  check(driver().stream_id(handle, &id), adopting);
  // These two names mean another stream on each device, or on each thread.
  if (handle == as_handle(legacy_default_stream)) id = static_cast<unsigned>(device.index());
  if (handle == as_handle(per_thread_stream)) return std::make_shared<CudaGuest>(own, handle);

  static auto* const guests = new Guests;
  const std::scoped_lock lock(guests->mutex);
  std::erase_if(guests->by_identity, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<CudaGuest>& known = guests->by_identity[{handle, id}];
  if (auto found = known.lock()) return found;
  auto fresh = std::make_shared<CudaGuest>(own, handle);
  known = fresh;
  return fresh;
}

Memory adopt_memory(Device& device, uintptr_t address, int64_t bytes) {
  const CurrentContext current(own_stream_of(device).context());
  if (bytes == 0) return {};
  unsigned type = 0;
  unsigned is_managed = 0;
  int ordinal = 0;
  Address start = 0;
  size_t length = 0;
  std::array names = {memory_type, memory_is_managed, memory_device, range_start, range_size};
  std::array<void*, names.size()> values = {&type, &is_managed, &ordinal, &start, &length};
  check(driver().pointer_attributes(names.size(), names.data(), values.data(), address),
        "describing a pointer");
  if (type == 0) fail(ErrorKind::value, "the pointer is not to memory that CUDA knows");
  if (type == device_memory_type && is_managed == 0 && ordinal != device.index())
    fail(ErrorKind::value, "the pointer is to memory of cuda:", ordinal, ", not of ", device);
  const Address room = start + length - address;
  if (static_cast<Address>(bytes) > room) {
    fail(ErrorKind::value, bytes, " bytes leave the allocation, which has ", room,
         " from the pointer on");
  }
  return {as_handle(static_cast<intptr_t>(address)), nullptr, address};
}

}  // namespace tinsmith::cuda
