#pragma once

#import <CoreML/CoreML.h>

// An array over a test's memory.
@interface MLMultiArray () {
 @public
  void* bytes;
  NSInteger size;
  // Those of the memory, which a writer learns only in its handler.
  NSArray<NSNumber*>* mutable_strides;
}
@property(nonatomic) MLMultiArrayDataType dataType;
@property(nonatomic) NSArray<NSNumber*>* shape;
@property(nonatomic) NSArray<NSNumber*>* strides;
@end
