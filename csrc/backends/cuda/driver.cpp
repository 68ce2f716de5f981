#include "backends/cuda/driver.h"

#include <atomic>

#include "core/errors.h"

namespace tinsmith::cuda {
namespace {

const Driver* functions = nullptr;
std::atomic<bool> may_meet_capture = false;

}  // namespace

SharedLibrary::Symbol Driver::find(const char* symbol, int since) const {
  int own = 0;
  return version(&own) == success && own >= since ? library.find(symbol) : SharedLibrary::Symbol{};
}

bool load_driver() {
  static const bool loaded = [] {
    const auto library = SharedLibrary::open({"libcuda.so.1"});
    if (library) functions = new Driver{*library};
    return library.has_value();
  }();
  return loaded;
}

const Driver& driver() { return *functions; }

void fail_with(Result result, const char* doing) {
  const char* description = nullptr;
  driver().error_string(result, &description);
  fail(result == out_of_memory ? ErrorKind::memory : ErrorKind::device, "CUDA failed while ", doing,
       ": ", description != nullptr ? description : "unknown error", " (", result, ")");
}

Handle create_event() {
  Handle event = nullptr;
  check(driver().create_event(&event, event_without_timing), "making an event");
  return event;
}

Handle Context::get() {
  std::call_once(once_, [&] {
    check(driver().retain_primary_context(&handle_, device_), "making a context");
  });
  return handle_;
}

void expect_captures() { may_meet_capture = true; }

CurrentContext::CurrentContext(Context& context) {
  Handle wanted = context.get();
  Handle current = nullptr;
  check(driver().current_context(&current), "reading the thread's context");
  if (current != wanted) {
    check(driver().set_context(wanted), "setting the thread's context");
    displaced_ = current;
    restores_ = current != nullptr || !context.is_first_device();
  }
  if (may_meet_capture.load(std::memory_order_relaxed))
    driver().exchange_capture_mode(&capture_mode_);
}

CurrentContext::~CurrentContext() {
  if (capture_mode_ != relaxed_capture) driver().exchange_capture_mode(&capture_mode_);
  if (restores_) driver().set_context(displaced_);
}

}  // namespace tinsmith::cuda
