// The part of Core ML that the custom layer uses, with Apple's selectors, types and values.
#pragma once

#import <Foundation/Foundation.h>

@protocol MTLCommandBuffer;
@protocol MTLTexture;

enum MLModelError : NSInteger { MLModelErrorCustomLayer = 4 };

enum MLMultiArrayDataType : NSInteger {
  MLMultiArrayDataTypeFloat16 = 0x10010,
  MLMultiArrayDataTypeFloat32 = 0x10020,
  MLMultiArrayDataTypeDouble = 0x10040,
};

@interface MLMultiArray : NSObject
@property(readonly, nonatomic) MLMultiArrayDataType dataType;
@property(readonly, nonatomic) NSArray<NSNumber*>* shape;
@property(readonly, nonatomic) NSArray<NSNumber*>* strides;
- (void)getBytesWithHandler:(void (^)(const void* bytes, NSInteger size))handler;
- (void)getMutableBytesWithHandler:(void (^)(void* bytes, NSInteger size,
                                             NSArray<NSNumber*>* strides))handler;
@end

@protocol MLCustomLayer
- (instancetype)initWithParameterDictionary:(NSDictionary<NSString*, id>*)parameters
                                      error:(NSError**)error;
- (BOOL)setWeightData:(NSArray<NSData*>*)weights error:(NSError**)error;
- (NSArray<NSArray<NSNumber*>*>*)outputShapesForInputShapes:(NSArray<NSArray<NSNumber*>*>*)shapes
                                                      error:(NSError**)error;
- (BOOL)evaluateOnCPUWithInputs:(NSArray<MLMultiArray*>*)inputs
                        outputs:(NSArray<MLMultiArray*>*)outputs
                          error:(NSError**)error;
@optional
- (BOOL)encodeToCommandBuffer:(id<MTLCommandBuffer>)commands
                       inputs:(NSArray<id<MTLTexture>>*)inputs
                      outputs:(NSArray<id<MTLTexture>>*)outputs
                        error:(NSError**)error;
@end

extern "C" {
extern NSString* const MLModelErrorDomain;
}
