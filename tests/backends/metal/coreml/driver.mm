// Makes Core ML's calls to a custom layer, for tests that come through ctypes. Each object is
// retained for the caller. A method's result is its error, or nil.
#include "backends/metal/objects.h"
#include "classes.h"
#include "multi_array.h"

extern "C" Class metal_double_class_named(const char* name);

using metal_double::validate;
using tinsmith::metal::with_pool;

namespace {

template <typename Maker>
void* retained(const Maker& make) noexcept {
  id object;
  with_pool([&] { object = make(); });
  return (__bridge_retained void*)object;
}

// A method sets its error if and only if it fails.
template <typename Call>
void* error_of(const Call& call) noexcept {
  return retained([&] {
    __autoreleasing NSError* error = nil;
    const bool succeeded = call(&error);
    validate(succeeded == (error == nil), "a method's result and its error disagree");
    return error;
  });
}

}  // namespace

extern "C" {

void coreml_release(void* object) {
  with_pool([&] { (void)(__bridge_transfer id)object; });
}

void* coreml_number(long long value) {
  return retained([&] { return [NSNumber numberWithLongLong:value]; });
}

long long coreml_number_value(NSNumber* number) { return number.longLongValue; }

void* coreml_list(const __unsafe_unretained id* objects, size_t count) {
  return retained([&] { return [NSArray arrayWithObjects:objects count:count]; });
}

void* coreml_list_item(NSArray* list, size_t index) {
  return retained([&] { return index < list.count ? [list objectAtIndex:index] : nil; });
}

// Null for an error that is not a custom layer's.
const char* coreml_error_message(NSError* error) {
  static std::string message;
  bool is_of_layer = false;
  with_pool([&] {
    message = error.localizedDescription.UTF8String;
    is_of_layer = error.domain == MLModelErrorDomain && error.code == MLModelErrorCustomLayer;
  });
  return is_of_layer ? message.c_str() : nullptr;
}

void* coreml_multi_array(void* bytes, NSInteger size, MLMultiArrayDataType type, NSArray* shape,
                         NSArray* strides, NSArray* mutable_strides) {
  return retained([&] {
    MLMultiArray* array = [MLMultiArray new];
    array->bytes = bytes;
    array->size = size;
    array->mutable_strides = mutable_strides;
    array.dataType = type;
    array.shape = shape;
    array.strides = strides;
    return array;
  });
}

void* coreml_texture(MTLTextureType type, MTLPixelFormat format, MTLTextureUsage usage,
                     NSUInteger slices, NSUInteger height, NSUInteger width, long is_foreign) {
  return retained([&] {
    MTLTextureDescriptor* descriptor = [MTLTextureDescriptor new];
    descriptor.textureType = type;
    descriptor.pixelFormat = format;
    descriptor.usage = usage;
    descriptor.arrayLength = slices;
    descriptor.height = height;
    descriptor.width = width;
    id<MTLDevice> device = is_foreign != 0 ? make_another_device() : MTLCreateSystemDefaultDevice();
    return [device newTextureWithDescriptor:descriptor];
  });
}

void* coreml_texels(DoubleTexture* texture) { return [texture contents]; }

void* coreml_command_buffer() {
  return retained([] { return [[MTLCreateSystemDefaultDevice() newCommandQueue] commandBuffer]; });
}

// The double refuses the commit if the layer has made one, or has left an encoder open.
void* coreml_run(id<MTLCommandBuffer> commands) {
  return retained([&] {
    [commands commit];
    [commands waitUntilCompleted];
    return commands.error;
  });
}

void* coreml_layer(const char* class_name) {
  return retained([&] {
    NSError* error = nil;
    return [[metal_double_class_named(class_name) alloc]
        initWithParameterDictionary:[NSDictionary dictionaryWithObject:@(class_name)
                                                                forKey:@(+"unknown")]
                              error:&error];
  });
}

void* coreml_set_weights(id<MLCustomLayer> layer, NSArray* weights) {
  return error_of([&](auto error) { return [layer setWeightData:weights error:error]; });
}

void* coreml_output_shapes(id<MLCustomLayer> layer, NSArray* shapes, void** outputs) {
  return error_of([&](auto error) {
    *outputs = (__bridge_retained void*)[layer outputShapesForInputShapes:shapes error:error];
    return *outputs != nullptr;
  });
}

void* coreml_evaluate(id<MLCustomLayer> layer, NSArray* inputs, NSArray* outputs) {
  return error_of([&](auto error) {
    return [layer evaluateOnCPUWithInputs:inputs outputs:outputs error:error];
  });
}

void* coreml_encode(id<MLCustomLayer> layer, id<MTLCommandBuffer> commands, NSArray* inputs,
                    NSArray* outputs) {
  return error_of([&](auto error) {
    return [layer encodeToCommandBuffer:commands inputs:inputs outputs:outputs error:error];
  });
}

// For a caller that wants no error.
BOOL coreml_accepts_weights(id<MLCustomLayer> layer, NSArray* weights) {
  return [layer setWeightData:weights error:nullptr];
}

}  // extern "C"
