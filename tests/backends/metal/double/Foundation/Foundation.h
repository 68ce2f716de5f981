// The part of Foundation that the Metal back end and the Core ML layer use.
#pragma once

#include <stdint.h>

#ifdef __APPLE__
#include <os/availability.h>
#else
#define API_AVAILABLE(...)
#endif

typedef unsigned long NSUInteger;
typedef long NSInteger;
typedef bool BOOL;
#define YES true
#define NO false
#define nil nullptr

@protocol NSObject
@end

__attribute__((objc_root_class))
@interface NSObject<NSObject> {
  Class isa;
}
+ (instancetype)alloc;
+ (instancetype)new;
- (instancetype)init;
@end

@interface NSString : NSObject
+ (instancetype)stringWithUTF8String:(const char*)bytes;
- (instancetype)initWithUTF8String:(const char*)bytes;
@property(readonly) const char* UTF8String __attribute__((objc_returns_inner_pointer));
@end

@class NSArray<ObjectType>;
@class NSData;

@interface NSNumber : NSObject
+ (NSNumber*)numberWithLongLong:(long long)value;
@property(readonly) long long longLongValue;
@end

@interface NSDictionary<KeyType, ObjectType> : NSObject
+ (instancetype)dictionaryWithObject:(ObjectType)object forKey:(KeyType)key;
- (ObjectType)objectForKey:(KeyType)key;
@property(readonly) NSUInteger count;
@property(readonly) NSArray<ObjectType>* allValues;
@end

@interface NSError : NSObject
+ (instancetype)errorWithDomain:(NSString*)domain
                           code:(NSInteger)code
                       userInfo:(NSDictionary<NSString*, id>*)userInfo;
@property(readonly, nonatomic) NSString* domain;
@property(readonly) NSInteger code;
@property(readonly) NSString* localizedDescription;
@end

@interface NSArray<ObjectType> : NSObject
+ (instancetype)arrayWithObject:(ObjectType)object;
+ (instancetype)arrayWithObjects:(const ObjectType[])objects count:(NSUInteger)count;
@property(readonly) ObjectType firstObject;
@property(readonly) NSUInteger count;
- (ObjectType)objectAtIndex:(NSUInteger)index;
@end

typedef struct {
  NSInteger majorVersion;
  NSInteger minorVersion;
  NSInteger patchVersion;
} NSOperatingSystemVersion;

@interface NSProcessInfo : NSObject
@property(class, readonly) NSProcessInfo* processInfo;
@property(readonly) NSOperatingSystemVersion operatingSystemVersion;
@end

extern "C" {
extern NSString* const NSLocalizedDescriptionKey;
}
