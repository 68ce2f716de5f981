#include "backends/sim/mapping.h"

#include <sys/mman.h>

#include <utility>

#include "backends/sim/dispatch.h"
#include "core/errors.h"
#include "core/streams/devices.h"

namespace tinsmith::sim {
namespace {

// `map` tells whether it succeeded. A caller may hold a stream's lock, so this waits for none.
template <typename Map>
void with_room_for(size_t bytes, const Map& map) {
  if (map()) return;
  release_idle_stacks();
  for (const char* name : {"cpu", "sim"}) open_device(name).buffers().trim(0);
  if (!map())
    fail(ErrorKind::memory, "there is no room for ", bytes, " bytes to simulate a kernel in");
}

}  // namespace

Mapping::Mapping(size_t bytes, Use use, uintptr_t wanted) : size_(bytes) {
  void* mapped = nullptr;
  with_room_for(bytes, [&] {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    mapped = mmap(reinterpret_cast<void*>(wanted), bytes,
                  use == Use::open ? PROT_READ | PROT_WRITE : PROT_NONE,
                  MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    return mapped != MAP_FAILED;
  });
  data_ = static_cast<std::byte*>(mapped);
}

Mapping::Mapping(Mapping&& other) noexcept { *this = std::move(other); }

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Mapping::open(size_t offset, size_t bytes) {
  with_room_for(bytes,
                [&] { return mprotect(data_ + offset, bytes, PROT_READ | PROT_WRITE) == 0; });
}

}  // namespace tinsmith::sim
