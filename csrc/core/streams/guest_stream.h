// A program's own CUDA stream or Metal command buffer. A device that never had one pays one load.
// - A buffer notes its last use and last write on each stream. A command that conflicts with
//   another stream's unfinished one calls `follow`, which orders the two or refuses.
// - A dropped buffer that a guest may still use is parked. Only that guest may take it again until
//   the work has finished.
// - A guest takes from the cache only what the own stream has done with, and has an arena of its
//   own for each replay. Transfers always go through the own stream.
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
