#include "core/device.h"

#include "core/errors.h"

namespace tinsmith {

Device::Device(DeviceKind kind, int index, std::string name, int64_t cache_limit)
    : kind_(kind),
      index_(index),
      name_(std::move(name)),
      fork_depth_(fork_depth()),
      buffers_(*this, cache_limit),
      pipelines_(*this) {}

bool Device::is_inherited() const {
  return kind_ != DeviceKind::cpu && kind_ != DeviceKind::meta && fork_depth_ != fork_depth();
}

void Device::check_process() const {
  if (!is_inherited()) return;
  fail(ErrorKind::device, *this,
       " was opened before this process was forked, and can't be used in the child; use the cpu "
       "device there, or start processes with multiprocessing's 'spawn' method");
}

std::optional<Memory> Device::share_host_memory(std::byte*, int64_t) { return std::nullopt; }

std::unique_ptr<Pipeline> Device::compile(const ShaderSource&) {
  fail(ErrorKind::device, *this, " runs no shaders");
}

const Pipeline& Device::host_kernel(Op) { fail(ErrorKind::device, *this, " runs no CPU kernels"); }

const Pipeline* Device::vendor_gemm(Bindings) { return nullptr; }

void Device::order_before(intptr_t, Buffer&) { stream().synchronize(); }

void append(std::string& message, const Device& device) {
  message += device_kind_names.at(static_cast<size_t>(device.kind()));
  if (device.index() != 0) message += text(":", device.index());
}

}  // namespace tinsmith
