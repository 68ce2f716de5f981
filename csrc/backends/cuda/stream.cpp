#include "backends/cuda/stream.h"

#include <cstring>
#include <thread>

#include "backends/cuda/captured.h"
#include "backends/cuda/graph.h"
#include "core/hooks.h"
#include "core/tensor/dims.h"

namespace tinsmith::cuda {
namespace {

constexpr int64_t staging_page_bytes = int64_t{512} << 10;
constexpr const char* timing = "timing a kernel";
constexpr const char* running = "running queued work";

// Keeps the GPU busy while the host queues the work, so that the host's time is not counted.
constexpr const char* pause_kernel = R"(
.version 6.3
.target sm_70
.address_size 64
.visible .entry pause() {
  nanosleep.u32 50000;
  ret;
}
)";

bool is_done(Result result) {
  if (result != not_ready) check(result, running);
  return result == success;
}

}  // namespace

// The driver's own wait spins too, but can't be left.
void wait_for(Handle stream) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds short_wait(1);
  // A nap is this much shorter than the wait so far, which bounds what it can add.
  constexpr int nap_ratio = 512;

  if (!hooks().can_interrupt()) return check(driver().synchronize_stream(stream), running);
  const Clock::time_point start = Clock::now();
  do {
    if (is_done(driver().query_stream(stream))) return;
  } while (Clock::now() - start < short_wait);

  // Other threads may never let the stream run empty.
  const std::unique_ptr<void, Result (*)(Handle)> end(create_event(), driver().destroy_event);
  check(driver().record_event(end.get(), stream), "recording an event");
  Clock::time_point checked = start;
  while (!is_done(driver().query_event(end.get()))) {
    const Clock::time_point now = Clock::now();
    if (now - checked >= interrupt_period) {
      hooks().raise_if_interrupted();
      checked = now;
    } else if (checked == start) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>((now - start) / nap_ratio, short_wait));
    }
  }
}

void CudaStream::create() {
  const CurrentContext current(context_);
  void* pinned = nullptr;
  check(driver().allocate_pinned(&pinned, pages_.size() * staging_page_bytes, 0), "pinning memory");
  for (size_t page = 0; page < pages_.size(); ++page) {
    pages_[page] = {static_cast<std::byte*>(pinned) + page * staging_page_bytes, create_event()};
  }
  checkpoint_ = create_event();
  handover_ = create_event();
  check(driver().create_stream(&side_stream_, non_blocking_stream), "making a stream");
  check(driver().create_stream(&stream_, 0), "making a stream");
}

Handle CudaStream::handle() {
  std::call_once(created_, [&] { create(); });
  return stream_;
}

bool CudaStream::is_ordered_with(intptr_t other) const { return other == legacy_default_stream; }

void CudaStream::order_before(intptr_t other) {
  Handle own = handle();
  const CurrentContext current(context_);
  check(driver().record_event(handover_, own), "recording an event");
  check(driver().stream_wait_event(as_handle(other), handover_, 0), "ordering two streams");
}

void CudaStream::launch(const Command& command, Handle stream) {
  const CurrentContext current(context_);
  static_cast<const CudaPipeline&>(command.pipeline).enqueue(command, stream);
}

void CudaStream::launch(Program& program, Places places, Handle stream) {
  const CurrentContext current(context_);
  handle();  // which makes the side stream too
  // Taken out, so that an error part way through a change leaves no stale graph behind.
  std::unique_ptr<CudaGraph> graph(static_cast<CudaGraph*>(program.prepared.release()));
  if (graph == nullptr || !graph->move_to(program, places))
    graph = std::make_unique<CudaGraph>(device(), context_, side_stream_, program, places);
  graph->launch(stream);
  program.prepared = std::move(graph);
}

void CudaStream::wait_here_for(Stream& other) {
  const CurrentContext current(context_);
  handle();
  other.order_before(reinterpret_cast<intptr_t>(side_stream_));
  check(driver().synchronize_stream(side_stream_), running);
}

CudaStream::Stopwatch CudaStream::make_stopwatch() {
  Stopwatch made{};
  Handle module = nullptr;
  check(driver().load_module(&module, pause_kernel), timing);
  check(driver().module_function(&made.pause, module, "pause"), timing);
  check(driver().create_event(&made.started, 0), timing);
  check(driver().create_event(&made.stopped, 0), timing);
  return made;
}

double CudaStream::time(const Command& command, Handle stream) {
  const CurrentContext current(context_);
  if (!stopwatch_) stopwatch_ = make_stopwatch();
  const auto [pause, started, stopped] = *stopwatch_;
  const LaunchConfig one_thread = {{1, 1, 1}, {1, 1, 1}, 0, stream};
  check(driver().launch(&one_thread, pause, nullptr, nullptr), timing);
  check(driver().record_event(started, stream), timing);
  launch(command, stream);
  check(driver().record_event(stopped, stream), timing);
  check(driver().synchronize_event(stopped), running);
  float milliseconds = 0;
  check(driver().elapsed_time(&milliseconds, started, stopped), timing);
  return milliseconds / 1e3;
}

std::byte* CudaStream::stage(int64_t bytes) {
  if (page_used_ + bytes > staging_page_bytes) {
    check(driver().record_event(pages_[page_].read, stream_), "recording an event");
    page_ = (page_ + 1) % pages_.size();
    page_used_ = 0;
    check(driver().synchronize_event(pages_[page_].read), "waiting for earlier uploads");
  }
  return pages_[page_].data + std::exchange(page_used_, page_used_ + round_up(bytes, 64));
}

void CudaStream::encode_upload(const Binding& target, const void* source, int64_t bytes) {
  const CurrentContext current(context_);
  Handle stream = handle();
  const auto size = static_cast<size_t>(bytes);
  const bool staged = bytes <= staged_upload_bytes;
  if (staged) source = std::memcpy(stage(bytes), source, size);
  check(driver().copy_to_device(target.address(), source, size, stream), "copying to the GPU");
  // The caller's memory may be pinned, and then the copy has not even begun.
  if (!staged) check(driver().synchronize_stream(stream), running);
}

void CudaStream::encode_download(void* target, const Binding& source, int64_t bytes) {
  const CurrentContext current(context_);
  check(driver().copy_to_host(target, source.address(), static_cast<size_t>(bytes), handle()),
        "copying from the GPU");
  // A later wait may be interrupted, and must not leave a copy to pinned memory under way.
  check(driver().synchronize_stream(handle()), running);
}

void CudaStream::wait_until_idle() {
  const CurrentContext current(context_);
  wait_for(handle());
  if (!device().stream().is_capturing()) Captured::release_ended();
}

// One event leapfrogs along the stream: each time it has passed, it is put at the end again.
uint64_t CudaStream::poll(uint64_t submitted) {
  const CurrentContext current(context_);
  Handle stream = handle();
  if (driver().query_event(checkpoint_) != success) return 0;
  check(driver().record_event(checkpoint_, stream), "recording an event");
  return std::exchange(checkpoint_serial_, submitted);
}

}  // namespace tinsmith::cuda
