#include <exception>
#include <memory>

#include "coreml/parts.h"

namespace tinsmith::coreml {
namespace {

using OwnedStream = std::unique_ptr<ts_stream, decltype(&ts_stream_release)>;
using OwnedTensor = std::unique_ptr<ts_tensor, decltype(&ts_tensor_release)>;

enum class Access : bool { read, write };

// Calls a C function whose last parameter receives a new tensor.
template <typename Function, typename... Arguments>
OwnedTensor tensor_from(Function function, Arguments... arguments) {
  ts_tensor* tensor = nullptr;
  check(function(arguments..., &tensor));
  return {tensor, ts_tensor_release};
}

ts_device* cpu() {
  ts_device* device = nullptr;
  check(ts_device_open("cpu", &device));
  return device;
}

OwnedStream cpu_stream() {
  ts_stream* stream = nullptr;
  check(ts_device_stream(cpu(), &stream));
  return {stream, ts_stream_release};
}

ts_dtype dtype_of(MLMultiArray* array) {
  if (array.dataType == MLMultiArrayDataTypeFloat32) return TS_FLOAT32;
  if (array.dataType == MLMultiArrayDataTypeFloat16) return TS_FLOAT16;
  if (array.dataType == MLMultiArrayDataTypeDouble) return TS_FLOAT64;
  fail(ErrorKind::type, "an array's MLMultiArrayDataType is ", NSInteger{array.dataType},
       ", but must be Float16, Float32 or Double");
}

OwnedTensor wrap(MLMultiArray* array, Access access, void* bytes, NSInteger size,
                 const Sizes& strides) {
  const Sizes shape = sizes_of(array.shape);
  if (strides.size() != shape.size())
    fail(ErrorKind::value, "an array has shape ", describe(shape), " but strides ",
         describe(strides));
  const ts_layout layout = {.struct_size = sizeof(ts_layout),
                            .dtype = dtype_of(array),
                            .read_only = access == Access::read,
                            .rank = shape.size(),
                            .shape = shape.data(),
                            .strides = strides.data()};
  return tensor_from(ts_wrap, cpu(), bytes, static_cast<size_t>(size), &layout, nullptr, nullptr);
}

// An array's memory is valid only inside a handler. An exception is carried round Core ML's frames.
template <typename Body>
void with_tensor(MLMultiArray* array, Access access, const Body& body) {
  std::exception_ptr error;
  const auto use = [&](void* bytes, NSInteger size, NSArray<NSNumber*>* strides) {
    try {
      body(wrap(array, access, bytes, size, sizes_of(strides)).get());
    } catch (...) {
      error = std::current_exception();
    }
  };
  if (access == Access::write) {
    // Core ML may move the array to memory with other strides.
    [array getMutableBytesWithHandler:^(void* bytes, NSInteger size, NSArray<NSNumber*>* strides) {
      use(bytes, size, strides);
    }];
  } else {
    [array getBytesWithHandler:^(const void* bytes, NSInteger size) {
      use(const_cast<void*>(bytes), size, array.strides);
    }];
  }
  if (error) std::rethrow_exception(error);
}

void multiply(const ts_tensor* a, const ts_tensor* b, ts_dtype computed, ts_tensor* out,
              ts_dtype stored) {
  const OwnedStream stream = cpu_stream();
  const OwnedTensor left = tensor_from(ts_astype, stream.get(), a, computed);
  const OwnedTensor right = tensor_from(ts_astype, stream.get(), b, computed);
  if (stored == computed) return check(ts_matmul(stream.get(), left.get(), right.get(), &out));
  const OwnedTensor product = tensor_from(ts_matmul, stream.get(), left.get(), right.get());
  check(ts_copy(stream.get(), product.get(), &out));
}

}  // namespace

void multiply_arrays(MLMultiArray* a, MLMultiArray* b, MLMultiArray* out) {
  const Sizes shape = product_shape(sizes_of(a.shape), sizes_of(b.shape));
  if (const Sizes given = sizes_of(out.shape); given != shape)
    fail(ErrorKind::value, "out has shape ", describe(given), ", but must have ", describe(shape));
  const ts_dtype stored = dtype_of(out);
  // Products of float16 are summed in float32 too, and need no cast.
  const bool all_are_half =
      dtype_of(a) == TS_FLOAT16 && dtype_of(b) == TS_FLOAT16 && stored == TS_FLOAT16;
  with_tensor(a, Access::read, [&](const ts_tensor* left) {
    with_tensor(b, Access::read, [&](const ts_tensor* right) {
      with_tensor(out, Access::write, [&](ts_tensor* target) {
        multiply(left, right, all_are_half ? TS_FLOAT16 : TS_FLOAT32, target, stored);
      });
    });
  });
}

}  // namespace tinsmith::coreml
