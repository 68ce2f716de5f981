#import <Metal/Metal.h>

#include <atomic>

#include "coreml/parts.h"
#include "tinsmith_coreml.h"
#include "tinsmith_metal.h"

using namespace tinsmith;
using namespace tinsmith::coreml;

namespace {

NSError* layer_error(const char* reason) {
  NSString* description = @(text(ts_coreml_class_name(), ": ", reason).c_str());
  return [NSError errorWithDomain:MLModelErrorDomain
                             code:MLModelErrorCustomLayer
                         userInfo:[NSDictionary dictionaryWithObject:description
                                                              forKey:NSLocalizedDescriptionKey]];
}

template <typename Body>
BOOL succeeds(NSError* __autoreleasing* error, const Body& body) {
  try {
    body();
    return YES;
  } catch (const std::exception& problem) {
    if (error != nullptr) *error = layer_error(problem.what());
  } catch (...) {
    if (error != nullptr) *error = layer_error("an exception of an unknown type");
  }
  return NO;
}

void check_count(NSArray* given, NSUInteger wanted, const char* things) {
  if (given.count != wanted)
    fail(ErrorKind::value, "the number of ", things, " is ", given.count, ", but must be ", wanted);
}

void check_counts(NSArray* inputs, NSArray* outputs) {
  check_count(inputs, 2, "inputs");
  check_count(outputs, 1, "outputs");
}

// A texture does not say which of its channels are padding, nor which shapes it is for. So once the
// shapes have differed in this, all channels are computed.
class ChannelCount {
 public:
  // Zero is the size that a model does not know yet.
  void note(size_t channels) {
    size_t first = 0;
    if (channels != 0 && !first_.compare_exchange_strong(first, channels) && first != channels)
      varies_ = true;
  }
  // As ts_metal_texture_matmul takes it.
  [[nodiscard]] size_t value() const { return varies_ ? 0 : first_.load(); }

 private:
  std::atomic<size_t> first_ = 0;
  std::atomic<bool> varies_ = false;
};

}  // namespace

const char* ts_coreml_class_name() { return "TinsmithMatmul"; }

@implementation TinsmithMatmul {
  ChannelCount _channels;
}

// No parameter is read. None is refused, in case Core ML adds some of its own.
- (instancetype)initWithParameterDictionary:(NSDictionary<NSString*, id>*)parameters
                                      error:(NSError**)error {
  return [super init];
}

- (BOOL)setWeightData:(NSArray<NSData*>*)weights error:(NSError**)error {
  return succeeds(error, [&] { check_count(weights, 0, "weights"); });
}

- (NSArray<NSArray<NSNumber*>*>*)outputShapesForInputShapes:(NSArray<NSArray<NSNumber*>*>*)shapes
                                                      error:(NSError**)error {
  NSArray<NSArray<NSNumber*>*>* outputs = nil;
  succeeds(error, [&] {
    check_count(shapes, 2, "inputs");
    const Sizes shape =
        product_shape(sizes_of([shapes objectAtIndex:0]), sizes_of([shapes objectAtIndex:1]));
    _channels.note(shape.size() > 2 ? static_cast<size_t>(shape[shape.size() - 3]) : 1);
    outputs = [NSArray arrayWithObject:numbers_of(shape)];
  });
  return outputs;
}

- (BOOL)evaluateOnCPUWithInputs:(NSArray<MLMultiArray*>*)inputs
                        outputs:(NSArray<MLMultiArray*>*)outputs
                          error:(NSError**)error {
  return succeeds(error, [&] {
    check_counts(inputs, outputs);
    multiply_arrays([inputs objectAtIndex:0], [inputs objectAtIndex:1], outputs.firstObject);
  });
}

- (BOOL)encodeToCommandBuffer:(id<MTLCommandBuffer>)commands
                       inputs:(NSArray<id<MTLTexture>>*)inputs
                      outputs:(NSArray<id<MTLTexture>>*)outputs
                        error:(NSError**)error {
  return succeeds(error, [&] {
    check_counts(inputs, outputs);
    check(ts_metal_texture_matmul(commands, [inputs objectAtIndex:0], [inputs objectAtIndex:1],
                                  outputs.firstObject, _channels.value()));
  });
}
@end
