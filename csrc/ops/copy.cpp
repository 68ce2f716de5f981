// Copies and what is built on them: casts, fills, reshapes and concatenation.
#include <vector>

#include "core/errors.h"
#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "ops/map.h"

namespace tinsmith {
namespace {

Tensor copy_tensor(Op op, const Tensor& src, const Tensor* out) {
  Call call(op, out, {&src});
  const DType dtype = out != nullptr ? out->dtype : CommonDType(op).add("src", src).result();
  const Dims& shape = out != nullptr ? out->shape : src.shape;
  const Tensor trimmed = as_assigned(src, shape, traits(op).name);
  const Tensor& target = call.output(shape, dtype);
  const Tensor& source = call.loaded(trimmed, dtype);
  if (source.dtype != dtype || !same_elements(source, target)) copy_into(source, target);
  return call.finish();
}

}  // namespace

Tensor full(const Dims& shape, const Scalar& value, DType dtype, Device& device) {
  check_fits("full", value, dtype);
  Tensor result = empty(shape, dtype, device);
  fill(result, value);
  return result;
}

Tensor clone(const Tensor& tensor, DType dtype) {
  Tensor result = empty(tensor.shape, dtype, tensor.device());
  copy_into(tensor, result);
  return result;
}

Tensor contiguous(const Tensor& tensor) {
  return Recorder::chosen(tensor, nullptr,
                          tensor.is_contiguous() ? tensor : clone(tensor, tensor.dtype));
}

Tensor cast(const Tensor& tensor, DType dtype) {
  return tensor.dtype == dtype ? tensor : clone(tensor, dtype);
}

Tensor reshape(const Tensor& tensor, const Dims& shape) {
  const Dims resolved = resolve_shape(tensor, shape);
  std::optional<Tensor> view = reshaped(tensor, resolved);
  if (!view) view = reshaped(clone(tensor, tensor.dtype), resolved);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a contiguous tensor takes any shape
  return Recorder::chosen(tensor, &resolved, std::move(*view));
}

Tensor positive(Op op, const Value& x, const Tensor* out) {
  const DType dtype = CommonDType(op).add("x", x).result();
  const Dims shape = x.tensor != nullptr ? x.tensor->shape : Dims{};
  if (out != nullptr) Call(op, out, {x.tensor}).output(shape, dtype);
  return copy(op, x, out);
}

Tensor copy(Op op, const Value& src, const Tensor* out) {
  if (src.tensor != nullptr) return copy_tensor(op, *src.tensor, out);
  Call call(op, out, {});
  const DType dtype = out != nullptr ? out->dtype : src.scalar.own_dtype();
  check_fits("copy", src.scalar, dtype);
  fill(call.output(out != nullptr ? out->shape : Dims{}, dtype), src.scalar);
  return call.finish();
}

void copy_nd(Op op, const Tensor& src, const Tensor& dst, const Dims& shape,
             const Dims& src_strides, const Dims& dst_strides, int64_t src_offset,
             int64_t dst_offset) {
  const Tensor target = as_strided(dst, shape, dst_strides, dst_offset, "copy_nd: dst");
  copy_tensor(op, as_strided(src, shape, src_strides, src_offset, "copy_nd: src"), &target);
}

Tensor concat(Op op, std::span<const Tensor* const> tensors, int64_t axis, const Tensor* out) {
  if (tensors.empty()) fail(ErrorKind::value, op, ": tensors is empty, but needs at least one");
  Call call(op, out, tensors);
  const Dims& first = tensors.front()->shape;
  const int along = checked_axis("concat", axis, first.rank());
  CommonDType common(op);
  Dims shape = first;
  shape[along] = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    common.add("one of the tensors", *tensors[i]);
    Dims others = tensors[i]->shape;
    if (others.rank() == first.rank()) others[along] = first[along];
    if (others != first) {
      fail(ErrorKind::value, "concat: tensors[", i, "] has shape ", tensors[i]->shape,
           ", but must match ", first, " on every axis but ", along);
    }
    shape[along] += tensors[i]->shape[along];
    checked_bytes(shape, 1);
  }
  const DType dtype = common.result();
  const Tensor& target = call.output(shape, dtype);

  // Every input is secured before the first is written.
  std::vector<const Tensor*> sources;
  sources.reserve(tensors.size());
  for (const Tensor* tensor : tensors) {
    sources.push_back(
        &call.input(*tensor, tensor->source == Source::literal ? dtype : tensor->dtype));
  }
  int64_t start = 0;
  for (const Tensor* source : sources) {
    copy_into(*source, slice(target, along, start, source->shape[along]));
    start += source->shape[along];
  }
  return call.finish();
}

}  // namespace tinsmith
