#include "multi_array.h"

// An exception from a handler ends the process, since Core ML's frames may not let it through.
@implementation MLMultiArray
- (void)getBytesWithHandler:(void (^)(const void*, NSInteger))handler {
  [&]() noexcept { handler(bytes, size); }();
}
- (void)getMutableBytesWithHandler:(void (^)(void*, NSInteger, NSArray<NSNumber*>*))handler {
  [&]() noexcept { handler(bytes, size, mutable_strides); }();
}
@end
