#include "backends/backends.h"
#include "backends/cuda/cublas.h"
#include "backends/cuda/kernel.h"
#include "backends/cuda/nvrtc.h"
#include "backends/cuda/stream.h"
#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/kernel_log.h"

namespace tinsmith::cuda {
namespace {

// __grid_constant__ needs Volta.
constexpr int oldest_architecture = 70;
constexpr int early_start_architecture = 90;
constexpr int64_t cublas_workspace_bytes = int64_t{32} << 20;

int attribute_of(int device, DeviceAttribute attribute) {
  int value = 0;
  check(driver().device_attribute(&value, attribute, device), "describing the GPU");
  return value;
}

int architecture_of(int device) {
  return 10 * attribute_of(device, capability_major) + attribute_of(device, capability_minor);
}

std::string name_of(int device) {
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), static_cast<int>(name.size()), device),
        "describing the GPU");
  return name.data();
}

int64_t memory_of(int device) {
  size_t bytes = 0;
  check(driver().device_memory(&bytes, device), "describing the GPU");
  return static_cast<int64_t>(bytes);
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int index, int device, int driver_version, Nvrtc nvrtc)
      : Device(DeviceKind::cuda, index, name_of(device), memory_of(device) / 8),
        driver_version_(driver_version),
        architecture_(architecture_of(device)),
        memory_(memory_of(device)),
        threadgroup_memory_(attribute_of(device, max_shared_memory_on_request)),
        nvrtc_(std::move(nvrtc)),
        context_(device),
        stream_(*this, context_) {
    limits().max_threads = attribute_of(device, max_threads_per_block);
    limits().threadgroup_memory = threadgroup_memory_;
    limits().max_groups = attribute_of(device, max_grid_width);
    limits().cores = attribute_of(device, multiprocessor_count);
    limits().max_cluster = architecture_ == 90 ? 16 : architecture_ > 90 ? 8 : 1;
    limits().matrix_unit = architecture_ == 90   ? tiles::wgmma
                           : architecture_ >= 80 ? tiles::mma
                                                 : tiles::arithmetic;
    limits().vendor_gemm = true;
  }

  Stream& own_stream() override { return stream_; }

  Facts facts() override {
    const auto library = open_cublas();
    return {{"architecture", text("sm_", architecture_)},
            {"memory", text(memory_ >> 20, " MiB")},
            {"driver", text("CUDA ", driver_major(), ".", driver_version_ % 1000 / 10)},
            {"NVRTC", nvrtc_.description()},
            {"matrix library",
             library ? library->path() : "none; for cuBLASLt, " + install_hint(toolkit())}};
  }

  Memory allocate(int64_t bytes) override {
    const CurrentContext current(context_);
    Address address = 0;
    const Result result = driver().allocate(&address, static_cast<size_t>(bytes));
    if (result == out_of_memory) return {};
    check(result, "allocating");
    return {as_handle(static_cast<intptr_t>(address)), nullptr, address};
  }

  Memory allocate_host_visible(int64_t bytes) override {
    const CurrentContext current(context_);
    void* data = nullptr;
    Address address = 0;
    check(driver().allocate_pinned(&data, static_cast<size_t>(bytes), host_memory_mapped),
          "pinning memory");
    check(driver().pinned_address(&address, data, 0), "mapping memory");
    return {data, static_cast<std::byte*>(data), address};
  }

  void free(const Buffer& buffer) noexcept override {
    when_idle([&] { driver().free(buffer.memory.address); });
  }

  std::unique_ptr<Pipeline> compile(const ShaderSource& shader) override {
    Compiled compiled = nvrtc_.compile(shader, architecture_);
    const bool may_log = compiled.may_log;
    const CurrentContext current(context_);
    auto kernel = std::make_unique<Kernel>(
        context_, std::move(compiled), shader.is_built_in,
        architecture_ >= early_start_architecture && driver_version_ >= version_with_edge_data,
        limits().cores, threadgroup_memory_, architecture_ >= 90);
    if (may_log) kernel->log_to(log_address(), as_handle(stream_.number().value_or(0)));
    return kernel;
  }

  void collect_log() override {
    if (msl_abi::Log* ring = log_) add_to_log(*ring);
  }

  const Pipeline* vendor_gemm(Bindings bindings) override {
    check_process();
    const CurrentContext current(context_);
    if (!cublas_started_.load(std::memory_order_acquire)) start_cublas();
    return cublas_ != nullptr && cublas_->takes(bindings) ? cublas_.get() : nullptr;
  }

  void lend(Buffer& buffer, intptr_t other_stream) override {
    if (other_stream == stream_.number()) other_stream = legacy_default_stream;
    Stream& current = stream();
    current.use(buffer, true);
    const intptr_t before = buffer.lent_to.exchange(other_stream);
    if (before != 0 && before != other_stream) buffer.lent_to = Buffer::unknown_streams;
    if (other_stream < 0 || current.is_ordered_with(other_stream)) return;
    const auto lock = current.lock_device();
    current.order_before(other_stream);
  }

  // The other library's stream may be gone by now, so this waits for them all.
  void wait_for_other_streams() noexcept override {
    when_idle([] {});
  }

 private:
  // Errors are left for the next wait to report; at exit, the driver may be gone already.
  template <typename Action>
  void when_idle(const Action& action) noexcept {
    const Blocking blocking;
    try {
      const CurrentContext current(context_);
      driver().synchronize_context();
      action();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  Address log_address() {
    std::call_once(log_made_, [&] {
      const Memory memory = allocate_host_visible(sizeof(msl_abi::Log));
      log_address_ = memory.address;
      log_ = new (memory.host) msl_abi::Log{};
    });
    return log_address_;
  }

  [[nodiscard]] int driver_major() const { return driver_version_ / 1000; }
  [[nodiscard]] int toolkit() const { return toolkit_major(driver_major(), architecture_); }
  [[nodiscard]] std::optional<SharedLibrary> open_cublas() const {
    return open_toolkit_library("cublasLt", "cublas", toolkit());
  }

  void start_cublas() {
    const Blocking blocking;
    const std::scoped_lock lock(cublas_mutex_);
    if (cublas_started_) return;
    if (const auto library = open_cublas()) {
      const Memory workspace = allocate(cublas_workspace_bytes);
      const int64_t bytes = workspace.handle != nullptr ? cublas_workspace_bytes : 0;
      cublas_ =
          std::make_unique<CublasGemm>(*library, BufferRef(new Buffer(*this, workspace, bytes)));
    }
    cublas_started_ = true;
  }

  int driver_version_;
  int architecture_;
  int64_t memory_;
  int64_t threadgroup_memory_;
  Nvrtc nvrtc_;
  Context context_;
  CudaStream stream_;
  std::once_flag log_made_;
  Address log_address_ = 0;
  std::atomic<msl_abi::Log*> log_ = nullptr;
  std::mutex cublas_mutex_;
  std::atomic<bool> cublas_started_ = false;
  std::unique_ptr<CublasGemm> cublas_;
};

Discovery discover() {
  if (!load_driver()) return {{}, "no NVIDIA driver (libcuda.so.1) was found"};
  const Result started = driver().init(0);
  if (started == no_device || started == stub_library) return {{}, "no NVIDIA GPU is visible"};
  check(started, "starting the driver");
  int version = 0;
  check(driver().version(&version), "starting the driver");
  const int major = version / 1000;
  if (major < oldest_major_version) {
    fail(ErrorKind::device, "the NVIDIA driver is for CUDA ", major, "; update it to one for CUDA ",
         oldest_major_version, " or later");
  }
  int count = 0;
  check(driver().device_count(&count), "starting the driver");
  if (count == 0) return {{}, "no NVIDIA GPU is visible"};

  Discovery discovery;
  for (int index = 0; index < count; ++index) {
    int device = 0;
    check(driver().device_get(&device, index), "describing the GPU");
    const int architecture = architecture_of(device);
    const int toolkit = toolkit_major(major, architecture);
    const std::optional<Nvrtc> nvrtc = Nvrtc::find(toolkit);
    if (!nvrtc) {
      fail(ErrorKind::device, "NVRTC was not found for ", name_of(device), ", which takes CUDA ",
           toolkit, " at most; ", install_hint(toolkit));
    }
    if (architecture < oldest_architecture || !nvrtc->supports(architecture)) {
      fail(ErrorKind::device, "NVRTC ", nvrtc->description(),
           " can't compile tinsmith's kernels for ", name_of(device), " (sm_", architecture,
           "); install an NVRTC that knows it, if it is sm_", oldest_architecture,
           " or later, or hide that GPU with CUDA_VISIBLE_DEVICES");
    }
    discovery.devices.push_back(new CudaDevice(index, device, version, *nvrtc));
  }
  return discovery;
}

}  // namespace
}  // namespace tinsmith::cuda

tinsmith::Discovery tinsmith::discover_cuda() {
  try {
    return cuda::discover();
  } catch (const Error& error) {
    return {{}, error.what(), true};
  }
}
