#include "classes.h"

extern "C" id metal_double_allocate(Class type) __attribute__((ns_returns_retained));

@implementation NSObject
+ (instancetype)alloc {
  return metal_double_allocate(self);
}
+ (instancetype)new {
  return [[self alloc] init];
}
- (instancetype)init {
  return self;
}
@end

@implementation NSString {
  std::string _bytes;
}
+ (instancetype)stringWithUTF8String:(const char*)bytes {
  NSString* string = [self new];
  string->_bytes = bytes;
  return string;
}
- (const char*)UTF8String {
  return _bytes.c_str();
}
@end

@implementation NSError {
 @public
  std::string _description;
}
- (NSString*)localizedDescription {
  return [NSString stringWithUTF8String:_description.c_str()];
}
@end

NSError* make_error(const std::string& description) {
  NSError* error = [NSError new];
  error->_description = description;
  return error;
}

// The only array is the list of devices.
@implementation NSArray
- (id)firstObject {
  return metal_double::should_fail("device") ? nil : MTLCreateSystemDefaultDevice();
}
@end

@implementation NSProcessInfo
+ (NSProcessInfo*)processInfo {
  return [self new];
}
- (NSOperatingSystemVersion)operatingSystemVersion {
  return {metal_double::value("macos", 15), 0, 0};
}
@end
