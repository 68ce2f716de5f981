#include <algorithm>
#include <charconv>

#include "backends/backends.h"
#include "core/errors.h"
#include "core/hooks.h"
#include "core/streams/devices.h"
#include "core/streams/stream_scope.h"
#include "core/system.h"

namespace tinsmith {
namespace {

// In the order of DeviceKind, which is best first.
constexpr std::array discoverers = {discover_metal, discover_cuda, discover_cpu, discover_sim,
                                    discover_meta};

std::array<std::atomic<const Discovery*>, discoverers.size()> discoveries;
std::atomic<Device*> chosen_default;
std::atomic<bool> warned;

// Without a lock, which a fork could leave held. If two threads race, one's devices go unused.
const Discovery& discovered(DeviceKind kind) {
  const auto index = static_cast<size_t>(kind);
  const Discovery* known = discoveries[index].load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto fresh = std::make_unique<const Discovery>(discoverers[index]());
  return discoveries[index].compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

std::vector<Device*> usable_gpus() {
  std::vector<Device*> gpus;
  for (const DeviceKind kind : {DeviceKind::metal, DeviceKind::cuda}) {
    const Discovery& discovery = discovered(kind);
    gpus.insert(gpus.end(), discovery.devices.begin(), discovery.devices.end());
    if (discovery.devices.empty() && discovery.hardware_present && !warned.exchange(true)) {
      hooks().warn(text("tinsmith can't use this machine's GPU: ", discovery.problem));
    }
  }
  return gpus;
}

}  // namespace

Device& cpu_device() { return *discovered(DeviceKind::cpu).devices.front(); }

Device& open_device(std::string_view name) {
  const std::string_view kind_name = name.substr(0, name.find(':'));
  const auto* const kind = std::ranges::find(device_kind_names, kind_name);
  size_t index = 0;
  bool well_formed = kind != device_kind_names.end();
  if (kind_name.size() < name.size()) {
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + kind_name.size() + 1, end, index);
    well_formed = well_formed && stop == end && error == std::errc();
  }
  if (!well_formed) {
    fail(ErrorKind::value, "'", name,
         "' is no device; use 'metal', 'cuda', 'cuda:1', 'cpu', 'sim' or 'meta'");
  }
  const Discovery& discovery =
      discovered(static_cast<DeviceKind>(kind - device_kind_names.begin()));
  if (discovery.devices.empty())
    fail(ErrorKind::device, name, " can't be used: ", discovery.problem);
  if (index >= discovery.devices.size()) {
    fail(ErrorKind::device, name, " does not exist: the highest is ", kind_name, ":",
         discovery.devices.size() - 1);
  }
  return *discovery.devices[index];
}

std::vector<Device*> usable_devices() {
  std::vector<Device*> devices = usable_gpus();
  devices.push_back(&cpu_device());
  for (Device* simulator : discovered(DeviceKind::sim).devices) devices.push_back(simulator);
  return devices;
}

Facts unusable_devices() {
  Facts problems;
  for (size_t kind = 0; kind < discoverers.size(); ++kind) {
    const Discovery& discovery = discovered(static_cast<DeviceKind>(kind));
    if (discovery.devices.empty())
      problems.emplace_back(device_kind_names[kind], discovery.problem);
  }
  return problems;
}

Device& default_device() {
  if (const Stream* scoped = StreamScope::innermost()) return scoped->device();
  if (Device* device = chosen_default.load(std::memory_order_acquire)) return *device;
  Device* best = nullptr;
  if (const auto name = environment("TINSMITH_DEVICE")) {
    try {
      best = &open_device(*name);
    } catch (const Error& error) {
      fail(error.kind(), "TINSMITH_DEVICE: ", error.what());
    }
  } else {
    const std::vector<Device*> gpus = usable_gpus();
    best = gpus.empty() ? &cpu_device() : gpus.front();
  }
  Device* chosen = nullptr;
  return chosen_default.compare_exchange_strong(chosen, best) ? *best : *chosen;
}

void set_default_device(Device& device) { chosen_default = &device; }

}  // namespace tinsmith
