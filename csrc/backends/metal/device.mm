#include <map>

#include "backends/backends.h"
#include "backends/metal/compiler.h"
#include "backends/metal/guest.h"
#include "backends/metal/stream.h"
#include "backends/metal/unit_trial.h"
#include "core/errors.h"
#include "core/hooks.h"

namespace tinsmith::metal {
namespace {

constexpr int64_t oldest_macos = 13;

// Metal does not report this. Plans need it only roughly, to decide how finely to cut work.
int64_t estimated_cores(const std::string& name) {
  for (const auto& [tier, cores] :
       {std::pair(" Ultra", 64), std::pair(" Max", 32), std::pair(" Pro", 16)}) {
    if (name.ends_with(tier)) return cores;
  }
  return Limits().cores;
}

Memory memory_in(std::unique_ptr<Allocation> allocation, std::byte* data) {
  return {allocation.release(), data, reinterpret_cast<uintptr_t>(data)};
}

class MetalDevice final : public Device {
 public:
  MetalDevice(int index, id<MTLDevice> device, id<MTLCommandQueue> queue)
      : Device(DeviceKind::metal, index, to_string(device.name),
               static_cast<int64_t>(device.recommendedMaxWorkingSetSize / 8)),
        device_(device),
        // A program's device shares its buffers with the program's own encoders.
        tracking_(index == 0 ? Tracking::off : Tracking::on),
        compiler_(device),
        stream_(*this, device, queue) {
    limits().max_threads = static_cast<int64_t>(device.maxThreadsPerThreadgroup.width);
    limits().threadgroup_memory = static_cast<int64_t>(device.maxThreadgroupMemoryLength);
    limits().cores = estimated_cores(name());
    limits().has_bfloat = compiler_.features().lacking_for_bfloat().empty();
    if (!compiler_.features().has_apple7) limits().matrix_unit = tiles::arithmetic;
    if (!should_have_matmul2d(device)) return;
    trial_failure_ = try_matmul2d(device, compiler_);
    if (trial_failure_.empty()) limits().matrix_unit = tiles::cooperative;
  }

  Stream& own_stream() override { return stream_; }

  Facts facts() override {
    const Features& features = compiler_.features();
    const std::string lacking = features.lacking_for_bfloat();
    return {{"shading language", text(features.language.major, ".", features.language.minor)},
            {"bfloat16", lacking.empty() ? "yes" : "no; it needs " + lacking},
            {"SIMD-group matrices",
             features.has_apple7 ? "yes" : "no; products and attention use slower kernels"},
            {"matmul2d", limits().matrix_unit == tiles::cooperative ? "yes"
                         : trial_failure_.empty() ? "no; it needs an M5 and macOS 26.2"
                                                  : "no; " + trial_failure_},
            {"largest buffer", text(device_.maxBufferLength >> 20, " MiB")}};
  }

  Memory allocate(int64_t bytes) override {
    return with_pool([&] {
      auto allocation = metal::allocate(device_, static_cast<NSUInteger>(bytes), tracking_);
      if (allocation == nullptr) return Memory();
      stream_.make_resident(*allocation);
      auto* data = static_cast<std::byte*>(allocation->buffer.contents);
      return memory_in(std::move(allocation), data);
    });
  }

  void free(const Buffer& buffer) noexcept override {
    with_pool([&] {
      stream_.free(std::unique_ptr<Allocation>(static_cast<Allocation*>(buffer.memory.handle)),
                   buffer.last_use);
    });
  }

  std::optional<Memory> share_host_memory(std::byte* data, int64_t bytes) override {
    if (bytes == 0) return Memory();
    return with_pool([&]() -> std::optional<Memory> {
      auto allocation = wrap(device_, data, static_cast<NSUInteger>(bytes), tracking_);
      if (allocation == nullptr) return std::nullopt;
      return memory_in(std::move(allocation), data);
    });
  }

  // Freeing a buffer autoreleases too.
  void unshare_host_memory(const Memory& memory) noexcept override {
    with_pool([&] { delete static_cast<Allocation*>(memory.handle); });
  }

  std::unique_ptr<Pipeline> compile(const ShaderSource& shader) override {
    // Not at the trial itself, which runs under the lock of the list of devices.
    if (!trial_failure_.empty() && !has_warned_.exchange(true)) {
      hooks().warn(text(name(),
                        " should have matmul2d, but products will use the slower "
                        "simdgroup_matrix: ",
                        trial_failure_));
    }
    return compiler_.compile(shader);
  }

  bool finds_true(const std::string& directives, const std::string& condition) override {
    return compiler_.finds_true(directives, condition);
  }

 private:
  id<MTLDevice> device_;
  Tracking tracking_;
  Compiler compiler_;
  MetalStream stream_;
  std::string trial_failure_;
  std::atomic<bool> has_warned_ = false;
};

Discovery open(int index, id<MTLDevice> device, id<MTLCommandQueue> queue) {
  const int64_t macos = macos_version();
  if (macos < oldest_macos)
    fail(ErrorKind::device, "this is macOS ", macos, "; update it to ", oldest_macos, " or later");
  if (![device supportsFamily:MTLGPUFamilyApple5])
    return {{}, text(to_string(device.name), " is not Apple silicon")};
  return {{new MetalDevice(index, device, queue)}, {}};
}

Discovery discover() {
  // Each of the two has come up empty in command-line programs.
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  if (device == nil) device = MTLCopyAllDevices().firstObject;
  if (device == nil) return {{}, "Metal found no GPU"};
  return open(0, device, nil);
}

// Each device retains its two objects, so their addresses stay theirs.
struct Adopted {
  std::mutex mutex;
  std::map<std::pair<void*, void*>, Device*> devices;
};

}  // namespace

Device& adopt_device(id<MTLDevice> device, id<MTLCommandQueue> queue) {
  static auto* const adopted = new Adopted;
  const std::pair key((__bridge void*)device, (__bridge void*)queue);
  const std::scoped_lock lock(adopted->mutex);
  with_pool([&] {
    if (adopted->devices.contains(key)) return;
    if (queue != nil && queue.device != device)
      fail(ErrorKind::value, "the queue is not of that MTLDevice");
    const Discovery opened = open(static_cast<int>(adopted->devices.size()) + 1, device, queue);
    if (opened.devices.empty()) fail(ErrorKind::device, opened.problem);
    adopted->devices[key] = opened.devices.front();
  });
  return *adopted->devices[key];
}

}  // namespace tinsmith::metal

tinsmith::Discovery tinsmith::discover_metal() {
  try {
    return metal::with_pool(metal::discover);
  } catch (const Error& error) {
    return {{}, error.what(), true};
  }
}
