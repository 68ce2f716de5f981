// One call of a CPU kernel, between a process and the arm64 one that runs it. Both are
// little-endian with 64-bit pointers, so they lay these structs and the kernels' own out alike.
#pragma once

#include <unistd.h>

#include <cstdlib>

#include "core/errors.h"
#include "core/streams/command.h"

namespace tinsmith::neon {

// An image keeps each address's remainder by this.
inline constexpr size_t alignment = 64;

// Then come its bindings, and an image of their memory.
struct Request {
  uint64_t op;
  uint64_t bindings;
  uint64_t image_bytes;
};

struct ImageBinding {
  enum class Kind : uint8_t { unused, buffer, value } kind;
  DType dtype;
  uint64_t start;  // in the image
  uint64_t size;   // of a value
};

// Then comes the message, or if there is none the image.
struct Reply {
  ErrorKind error;
  uint64_t message_bytes;
};

// Ends the process if the other has gone.
template <typename Transfer, typename Byte>
void transfer_all(Transfer transfer, int descriptor, Byte* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t moved = transfer(descriptor, data + done, bytes - done);
    if (moved <= 0) std::_Exit(EXIT_FAILURE);
    done += static_cast<size_t>(moved);
  }
}

template <typename T>
void send(int descriptor, const T* items, size_t count = 1) {
  transfer_all(write, descriptor, reinterpret_cast<const char*>(items), count * sizeof(T));
}

template <typename T>
void receive(int descriptor, T* items, size_t count = 1) {
  transfer_all(read, descriptor, reinterpret_cast<char*>(items), count * sizeof(T));
}

}  // namespace tinsmith::neon
