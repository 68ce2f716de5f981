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
  return [[self alloc] initWithUTF8String:bytes];
}
- (instancetype)initWithUTF8String:(const char*)bytes {
  self = [super init];
  _bytes = bytes;
  return self;
}
- (const char*)UTF8String {
  return _bytes.c_str();
}
@end

@implementation NSNumber
+ (NSNumber*)numberWithLongLong:(long long)value {
  NSNumber* number = [self new];
  number->_longLongValue = value;
  return number;
}
@end

// It has one entry, whose key is a string.
@implementation NSDictionary {
  std::string _key;
  id _object;
}
+ (instancetype)dictionaryWithObject:(id)object forKey:(id)key {
  NSDictionary* dictionary = [self new];
  dictionary->_key = [key UTF8String];
  dictionary->_object = object;
  return dictionary;
}
- (id)objectForKey:(id)key {
  return _key == [key UTF8String] ? _object : nil;
}
@end

@implementation NSError {
 @public
  std::string _description;
}
+ (instancetype)errorWithDomain:(NSString*)domain
                           code:(NSInteger)code
                       userInfo:(NSDictionary<NSString*, id>*)userInfo {
  NSString* description =
      [userInfo objectForKey:[NSString stringWithUTF8String:"NSLocalizedDescription"]];
  NSError* error = make_error(description.UTF8String);
  error->_domain = domain;
  error->_code = code;
  return error;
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

@interface NSArray () {
 @public
  std::vector<id> objects;
}
@end

@implementation NSArray
+ (instancetype)arrayWithObject:(id)object {
  return make_array({object});
}
+ (instancetype)arrayWithObjects:(const id[])listed count:(NSUInteger)count {
  return make_array({listed, listed + count});
}
- (id)firstObject {
  return objects.empty() ? nil : objects.front();
}
- (NSUInteger)count {
  return objects.size();
}
- (id)objectAtIndex:(NSUInteger)index {
  return objects.at(index);
}
@end

NSArray* make_array(std::vector<id> objects) {
  NSArray* array = [NSArray new];
  array->objects = std::move(objects);
  return array;
}

@implementation NSProcessInfo
+ (NSProcessInfo*)processInfo {
  return [self new];
}
- (NSOperatingSystemVersion)operatingSystemVersion {
  return {metal_double::value("macos", 15), 0, 0};
}
@end
