#pragma once

#include <memory>

#include "core/streams/stream.h"

namespace tinsmith {

// A stream whose queue belongs to the program that we run in: a CUstream, or a Metal command
// buffer. It lasts as long as a buffer remembers a use on it, which may be longer than that queue.
// So `poll`, which any thread may call, must not need the queue, and must not throw.
class GuestStream : public Stream, public std::enable_shared_from_this<GuestStream> {
 public:
  explicit GuestStream(Device& device);

  // A dropped buffer of this capacity that no other stream's work still uses, or null.
  Buffer* reclaim(int64_t capacity);

 private:
  // Transfers go through the device's own stream.
  void encode_download(void* target, const Binding& source, int64_t bytes) final;
};

}  // namespace tinsmith
