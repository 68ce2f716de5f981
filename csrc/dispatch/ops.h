// The ops, as every front calls them. Each checks all that it is given before it queues any work.
// `out` may be null; if not, it is also what is returned.
#pragma once

#include <optional>
#include <span>

#include "core/op.h"
#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"

namespace tinsmith {

// An operand that is a tensor, or else a scalar.
struct Value {
  const Tensor* tensor = nullptr;
  Scalar scalar;
};

Tensor full(const Dims& shape, const Scalar& value, DType dtype, Device& device);
// These three return the tensor itself where it is already as asked.
Tensor contiguous(const Tensor& tensor);
Tensor cast(const Tensor& tensor, DType dtype);
Tensor to_device(const Tensor& tensor, Device& device);
// A new contiguous tensor, on the same device.
Tensor clone(const Tensor& tensor, DType dtype);
Tensor reshape(const Tensor& tensor, const Dims& shape);

Tensor copy(const Value& src, const Tensor* out);
void copy_nd(const Tensor& src, const Tensor& dst, const Dims& shape, const Dims& src_strides,
             const Dims& dst_strides, int64_t src_offset, int64_t dst_offset);
Tensor concat(std::span<const Tensor* const> tensors, int64_t axis, const Tensor* out);

Tensor take(const Tensor& x, const Tensor& indices, int64_t axis, const Tensor* out);
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int64_t axis, const Tensor* out);
void put(const Tensor& dst, const Tensor& indices, const Tensor& src, int64_t axis);
void put_along_axis(const Tensor& dst, const Tensor& indices, const Tensor& src, int64_t axis);

Tensor unary(Op op, const Value& x, const Tensor* out);
Tensor binary(Op op, const Value& x, const Value& y, const Tensor* out);
Tensor where(const Value& cond, const Value& x, const Value& y, const Tensor* out);
Tensor clip(const Value& x, const Value* min, const Value* max, const Tensor* out);

// With no axes, reduces them all.
Tensor reduce(Op op, const Tensor& x, const std::optional<Dims>& axes, bool keepdims,
              const Tensor* out);

// softmax or log_softmax.
Tensor softmax(Op op, const Tensor& x, int64_t axis, const Tensor* out);
// rms_norm or layer_norm.
Tensor norm(Op op, const Tensor& x, const Tensor* weight, const Tensor* bias, double eps,
            const Tensor* out);

struct RopeOptions {
  bool interleaved = false;
  bool tokens_before_heads = false;  // the "bthd" layout
  const Tensor* positions = nullptr;
};

Tensor rope(const Tensor& x, const Tensor& cos, const Tensor& sin, const RopeOptions& options,
            const Tensor* out);

Tensor matmul(const Tensor& a, const Tensor& b, const Tensor* out);
Tensor addmm(const Tensor& c, const Tensor& a, const Tensor& b, const Scalar& alpha,
             const Scalar& beta, const Tensor* out);

struct AttentionOptions {
  const Tensor* mask = nullptr;
  bool causal = false;
  std::optional<double> scale;
  const Tensor* kv_length = nullptr;
};

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
                 const Tensor* out);

}  // namespace tinsmith
