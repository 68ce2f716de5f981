#include "backends/metal/allocation.h"

#include <unistd.h>

#include <algorithm>

namespace tinsmith::metal {
namespace {

constexpr uintptr_t apple_silicon_page = 16384;

MTLResourceOptions options_for(Tracking tracking) {
  return MTLResourceStorageModeShared |
         (tracking == Tracking::off ? MTLResourceHazardTrackingModeUntracked : 0);
}

std::unique_ptr<Allocation> allocation_in(id<MTLBuffer> buffer, Tracking tracking) {
  if (buffer == nil) return nullptr;
  return std::make_unique<Allocation>(
      Allocation{buffer, reinterpret_cast<uintptr_t>(buffer.contents), tracking});
}

}  // namespace

std::unique_ptr<Allocation> allocate(id<MTLDevice> device, NSUInteger bytes, Tracking tracking) {
  if (bytes > device.maxBufferLength) return nullptr;
  return allocation_in([device newBufferWithLength:bytes options:options_for(tracking)], tracking);
}

// Metal wraps only whole pages.
std::unique_ptr<Allocation> wrap(id<MTLDevice> device, std::byte* data, NSUInteger bytes,
                                 Tracking tracking) {
  const uintptr_t page =
      std::max(static_cast<uintptr_t>(sysconf(_SC_PAGESIZE)), apple_silicon_page);
  const uintptr_t lead = reinterpret_cast<uintptr_t>(data) % page;
  const NSUInteger length = (lead + bytes + page - 1) / page * page;
  if (length > device.maxBufferLength) return nullptr;
  return allocation_in([device newBufferWithBytesNoCopy:data - lead
                                                 length:length
                                                options:options_for(tracking)
                                            deallocator:nil],
                       tracking);
}

const Allocation& Allocation::tracked() const {
  if (tracking == Tracking::on) return *this;
  if (tracked_view == nullptr) {
    tracked_view =
        wrap(buffer.device, static_cast<std::byte*>(buffer.contents), buffer.length, Tracking::on);
  }
  if (tracked_view == nullptr) {
    fail(ErrorKind::device, "Metal could not make a tracked view of a buffer; a device from "
                            "ts_metal_device needs none");
  }
  return *tracked_view;
}

}  // namespace tinsmith::metal
