#include <unistd.h>

#include <map>

#include "backends/backends.h"
#include "backends/metal/compiler.h"
#include "backends/metal/guest.h"
#include "backends/metal/stream.h"
#include "core/errors.h"

namespace tinsmith::metal {
namespace {

constexpr int64_t oldest_macos = 13;
constexpr uintptr_t apple_silicon_page = 16384;

int64_t macos_version() { return NSProcessInfo.processInfo.operatingSystemVersion.majorVersion; }

// Metal does not report this. Plans need it only roughly, to decide how finely to cut work.
int64_t estimated_cores(const std::string& name) {
  for (const auto& [tier, cores] :
       {std::pair(" Ultra", 64), std::pair(" Max", 32), std::pair(" Pro", 16)}) {
    if (name.ends_with(tier)) return cores;
  }
  return Limits().cores;
}

Memory memory_in(id<MTLBuffer> buffer, std::byte* data) {
  if (buffer == nil) return {};
  auto* allocation = new Allocation{buffer, reinterpret_cast<uintptr_t>(buffer.contents)};
  return {allocation, data, reinterpret_cast<uintptr_t>(data)};
}

class MetalDevice final : public Device {
 public:
  MetalDevice(int index, id<MTLDevice> device, id<MTLCommandQueue> queue)
      : Device(DeviceKind::metal, index, to_string(device.name),
               static_cast<int64_t>(device.recommendedMaxWorkingSetSize / 8)),
        device_(device),
        features_{macos_version(), [device supportsFamily:MTLGPUFamilyApple6] != NO,
                  [device supportsFamily:MTLGPUFamilyApple7] != NO},
        max_buffer_bytes_(device.maxBufferLength),
        stream_(*this, device, queue) {
    limits().max_threads = static_cast<int64_t>(device.maxThreadsPerThreadgroup.width);
    limits().threadgroup_memory = static_cast<int64_t>(device.maxThreadgroupMemoryLength);
    limits().cores = estimated_cores(name());
    if (!features_.has_msl_3_1()) limits().language_version = 300;
    limits().simdgroup_matrix = features_.has_apple7;
  }

  Stream& own_stream() override { return stream_; }

  Facts facts() override {
    const std::string lacking = features_.lacking_for_bfloat();
    return {{"shading language", features_.has_msl_3_1() ? "3.1" : "3.0"},
            {"bfloat16", lacking.empty() ? "yes" : "no; it needs " + lacking},
            {"SIMD-group matrices",
             features_.has_apple7 ? "yes" : "no; products and attention use slower kernels"},
            {"largest buffer", text(max_buffer_bytes_ >> 20, " MiB")}};
  }

  Memory allocate(int64_t bytes) override {
    const auto length = static_cast<NSUInteger>(bytes);
    if (length > max_buffer_bytes_) return {};
    return with_pool([&] {
      id<MTLBuffer> buffer = [device_ newBufferWithLength:length
                                                  options:MTLResourceStorageModeShared];
      return memory_in(buffer, static_cast<std::byte*>(buffer.contents));
    });
  }

  void free(const Buffer& buffer) noexcept override { unshare_host_memory(buffer.memory); }

  // Metal wraps only whole pages.
  std::optional<Memory> share_host_memory(std::byte* data, int64_t bytes) override {
    Memory memory;
    if (bytes == 0) return memory;
    const uintptr_t page =
        std::max(static_cast<uintptr_t>(sysconf(_SC_PAGESIZE)), apple_silicon_page);
    const uintptr_t lead = reinterpret_cast<uintptr_t>(data) % page;
    const NSUInteger length = (lead + static_cast<uintptr_t>(bytes) + page - 1) / page * page;
    if (length > max_buffer_bytes_) return std::nullopt;
    with_pool([&] {
      memory = memory_in([device_ newBufferWithBytesNoCopy:data - lead
                                                    length:length
                                                   options:MTLResourceStorageModeShared
                                               deallocator:nil],
                         data);
    });
    return memory.handle != nullptr ? std::optional(memory) : std::nullopt;
  }

  // Freeing a buffer autoreleases too.
  void unshare_host_memory(const Memory& memory) noexcept override {
    with_pool([&] { delete static_cast<Allocation*>(memory.handle); });
  }

  std::unique_ptr<Pipeline> compile(const ShaderSource& shader) override {
    return metal::compile(device_, features_, shader);
  }

 private:
  id<MTLDevice> device_;
  Features features_;
  NSUInteger max_buffer_bytes_;
  MetalStream stream_;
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
