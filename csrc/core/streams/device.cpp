#include "core/streams/device.h"

#include "core/errors.h"
#include "core/streams/guest_stream.h"
#include "core/streams/stream_scope.h"

namespace tinsmith {

Device::Device(DeviceKind kind, int index, std::string name, int64_t cache_limit)
    : kind_(kind),
      index_(index),
      name_(std::move(name)),
      label_(text(device_kind_names.at(static_cast<size_t>(kind)),
                  index != 0 ? text(":", index) : "")),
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

void Device::check_kind(DeviceKind wanted) const {
  if (kind_ != wanted)
    fail(ErrorKind::value, "the device is ", *this, ", but must be a ",
         device_kind_names.at(static_cast<size_t>(wanted)), " one");
  check_process();
}

std::unique_ptr<Pipeline> Device::compile(const ShaderSource&) {
  fail(ErrorKind::device, *this, " runs no shaders");
}

bool Device::finds_true(const std::string&, const std::string&) {
  fail(ErrorKind::device, *this, " has no preprocessor of its own");
}

const Pipeline& Device::host_kernel(Op) { fail(ErrorKind::device, *this, " runs no CPU kernels"); }

void Device::lend(Buffer& buffer, intptr_t) {
  own_stream().use(buffer, true);
  own_stream().synchronize();
}

Stream& Device::scoped_stream() {
  Stream* scoped = StreamScope::innermost(*this);
  return scoped != nullptr ? *scoped : own_stream();
}

GuestStream* Device::scoped_guest() {
  Stream& scoped = scoped_stream();
  return scoped.is_guest() ? static_cast<GuestStream*>(&scoped) : nullptr;
}

}  // namespace tinsmith
