// For back ends that work in the host's own memory.
#pragma once

#include <cstring>

#include "core/streams/device.h"
#include "core/system.h"

namespace tinsmith {

// A stream whose work the calling thread does, in the host's own memory.
class HostStream : public Stream {
 public:
  using Stream::Stream;

 protected:
  void encode_upload(const Binding& target, const void* source, int64_t bytes) override {
    std::memcpy(target.host_address(), source, static_cast<size_t>(bytes));
  }
  void encode_download(void* target, const Binding& source, int64_t bytes) override {
    std::memcpy(target, source.host_address(), static_cast<size_t>(bytes));
  }
  void wait_until_idle() override {}
};

class HostDevice : public Device {
 public:
  using Device::Device;

  Memory allocate(int64_t bytes) override { return allocate_host_memory(bytes); }
  void free(const Buffer& buffer) noexcept override {
    free_host_memory(buffer.memory, buffer.capacity);
  }
  std::optional<Memory> share_host_memory(std::byte* data, int64_t) override {
    return describe_host_memory(data);
  }
};

}  // namespace tinsmith
