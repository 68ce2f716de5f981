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

// Its keys are strings.
@interface NSDictionary () {
 @public
  std::map<std::string, id> entries;
}
@end

@implementation NSDictionary
+ (instancetype)dictionaryWithObject:(id)object forKey:(id)key {
  return make_dictionary({{[key UTF8String], object}});
}
- (id)objectForKey:(id)key {
  const auto found = entries.find([key UTF8String]);
  return found != entries.end() ? found->second : nil;
}
- (NSUInteger)count {
  return entries.size();
}
- (NSArray*)allValues {
  std::vector<id> values;
  for (const auto& entry : entries) values.push_back(entry.second);
  return make_array(std::move(values));
}
@end

NSDictionary* make_dictionary(std::map<std::string, id> entries) {
  NSDictionary* dictionary = [NSDictionary new];
  dictionary->entries = std::move(entries);
  return dictionary;
}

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
  return {metal_double::value("macos", 15), metal_double::value("macos minor"), 0};
}
@end
