// What the back end's files share in handling Objective-C objects.
#pragma once

#import <Foundation/Foundation.h>
#import <Metal/Metal.h>

#include <exception>
#include <string>

#include "core/errors.h"

#if !__has_feature(objc_arc)
#error "the Metal back end needs ARC"
#endif

namespace tinsmith::metal {

// Every call into Metal goes through this, since a plain thread drains no pool of its own.
// An exception that left @autoreleasepool would not drain it, so it is carried round.
template <typename Body>
auto with_pool(const Body& body) {
  std::exception_ptr error;
  @autoreleasepool {
    try {
      return body();
    } catch (...) {
      error = std::current_exception();
    }
  }
  std::rethrow_exception(error);
}

template <typename Object>
Object required(Object object, const char* what) {
  if (object == nil) fail(ErrorKind::device, "Metal could not make ", what);
  return object;
}

inline int64_t macos_version() {
  return NSProcessInfo.processInfo.operatingSystemVersion.majorVersion;
}

inline std::string to_string(NSString* string) {
  const char* bytes = string.UTF8String;
  return bytes != nullptr ? bytes : "";
}

inline std::string describe(NSError* error) {
  return error != nil ? to_string(error.localizedDescription) : "Metal gave no reason";
}

}  // namespace tinsmith::metal
