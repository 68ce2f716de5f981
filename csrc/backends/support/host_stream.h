#pragma once

#include <cstring>

#include "core/stream.h"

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

}  // namespace tinsmith
