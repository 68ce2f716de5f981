#include "backends/metal/residency.h"

#include <utility>

namespace tinsmith::metal {

// An SDK before macOS 15's lacks them.
#if __has_include(<Metal/MTLResidencySet.h>)
// There is a set only where the system has them.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunguarded-availability-new"

Residency::Residency(id<MTLCommandQueue> queue) {
  id<MTLDevice> device = queue.device;
  if (queue == nil || macos_version() < 15 || ![device supportsFamily:MTLGPUFamilyMetal3]) return;
  NSError* error = nil;
  id<MTLResidencySet> set = [device newResidencySetWithDescriptor:[MTLResidencySetDescriptor new]
                                                            error:&error];
  if (set == nil)
    fail(ErrorKind::device, "Metal could not make a residency set: ", describe(error));
  // The request stands for later members too.
  [set requestResidency];
  [queue addResidencySet:set];
  set_ = set;
  room_ = device.recommendedMaxWorkingSetSize;
}

void Residency::add(id<MTLBuffer> buffer) {
  if (buffer.length > room_) return;
  members_.insert((__bridge void*)buffer);
  room_ -= buffer.length;
  [static_cast<id<MTLResidencySet>>(set_) addAllocation:buffer];
  has_changed_ = true;
}

void Residency::remove(id<MTLBuffer> buffer) {
  if (members_.erase((__bridge void*)buffer) == 0) return;
  room_ += buffer.length;
  [static_cast<id<MTLResidencySet>>(set_) removeAllocation:buffer];
  has_changed_ = true;
}

void Residency::commit() {
  if (std::exchange(has_changed_, false)) [static_cast<id<MTLResidencySet>>(set_) commit];
}

#pragma clang diagnostic pop
#else

Residency::Residency(id<MTLCommandQueue>) {}
void Residency::add(id<MTLBuffer>) {}
void Residency::remove(id<MTLBuffer>) {}
void Residency::commit() {}

#endif

}  // namespace tinsmith::metal
