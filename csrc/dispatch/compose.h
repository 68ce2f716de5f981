// What an op that is made of other ops is written in.
#pragma once

#include <concepts>

#include "core/streams/recorder.h"
#include "core/tensor/views.h"
#include "dispatch/call.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/transfer.h"
#include "ops/map.h"

namespace tinsmith {

// A Call whose tensors all count as being on its device, so that inner ops run there too.
class Composition {
 public:
  template <typename Out>
  Composition(Op op, const Out& out, std::initializer_list<const Tensor*> operands)
      : call_(op, out, Call::Tensors(operands.begin(), operands.size())) {}
  Composition(Op op, const Tensor* out, Call::Tensors operands) : call_(op, out, operands) {}

  [[nodiscard]] Device& device() const { return call_.device(); }
  [[nodiscard]] bool has_work() const { return call_.has_work(); }
  Tensor output(const Dims& shape, DType dtype) { return own(call_.output(shape, dtype)); }
  Tensor output_to_update() { return own(call_.output_to_update()); }
  Tensor input(const Tensor& operand, DType dtype) { return own(call_.input(operand, dtype)); }
  Tensor indices(const Tensor& operand, int64_t lowest, int64_t highest) {
    return own(call_.indices(operand, lowest, highest));
  }
  Tensor finish(size_t result = 0) { return call_.finish(result); }

  // The next result, for one that is at hand before its shape is known. It must be the call's own.
  Tensor give(const Tensor& made, const Tensor* out, size_t result = 0) {
    const bool is_kept = out == nullptr && made.is_contiguous();
    const Tensor target = output(is_kept ? Dims{0} : made.shape, made.dtype);
    if (is_kept) return made;
    copy_into(made, target);
    return finish(result);
  }

 private:
  static Tensor own(Tensor tensor) {
    tensor.source = Source::tensor;
    return tensor;
  }

  Call call_;
};

// An operand of an inner op. It lasts as long as the expression that it is in.
struct Term : Value {
  Term(const Tensor& given) : Value{&given} {}
  Term(std::integral auto integer) : Value{nullptr, Scalar::of_integer(integer)} {}
  Term(double real) : Value{nullptr, Scalar::of_real(real)} {}
};

inline Tensor mapped(Op op, const Term& x) { return map(op, x, nullptr); }

inline Tensor mapped(Op op, const Term& x, const Term& y, const Tensor* out = nullptr) {
  return map(op, x, y, out);
}

inline Tensor either(const Term& cond, const Term& x, const Term& y, const Tensor* out = nullptr) {
  return where(Op::where, cond, x, y, out);
}

inline Tensor concatenated(std::initializer_list<const Tensor*> parts, int axis) {
  return concat(Op::concat, {parts.begin(), parts.size()}, axis, nullptr);
}

// 0, 1, 2 and so on, as int64.
inline Tensor counting(int64_t count, Device& device, int64_t start = 0) {
  Tensor numbers = empty({count}, DType::int64, device);
  fill_range(Op::fill_range, numbers, start, 1);
  return numbers;
}

inline Tensor packed(const Tensor& tensor) {
  return tensor.is_contiguous() ? tensor : clone(tensor, tensor.dtype);
}

// A view if there is one, and else a copy. Unlike `reshape`, it is no choice that a user can see.
inline Tensor in_shape(const Tensor& tensor, const Dims& shape) {
  if (std::optional<Tensor> view = reshaped(tensor, shape)) return *std::move(view);
  Tensor copy = clone(tensor, tensor.dtype);
  copy.strides = contiguous_strides(copy.shape = shape);
  return copy;
}

// Calls write(tensor) with `target` in this shape, or with a contiguous stand-in for it.
template <typename Write>
void write_packed(const Tensor& target, const Dims& shape, const Write& write) {
  if (target.is_contiguous()) return write(in_shape(target, shape));
  const Tensor stand_in = empty(shape, target.dtype, target.device());
  write(stand_in);
  copy_into(in_shape(stand_in, target.shape), target);
}

inline Tensor with_axis_last(Tensor tensor, int axis) {
  for (; axis + 1 < tensor.rank(); ++axis) tensor = swap_axes(std::move(tensor), axis, axis + 1);
  return tensor;
}

// Where a capture is on, this stores the call of `run` on the operands, and gives true.
template <typename Options>
bool is_deferred(Op op, const Options& options, void (*run)(const Task&, const Splice*),
                 std::initializer_list<const Tensor*> operands, Use first = Use::write) {
  Recorder* recorder = Recorder::deferring();
  if (recorder != nullptr) recorder->defer({Task::Kind::other, op, options, run}, operands, first);
  return recorder != nullptr;
}

// For an op whose result's shape depends on values. It waits.
inline int64_t size_from(Op op, const Tensor& size) {
  if (Recorder::current() != nullptr)
    fail(ErrorKind::runtime, op, ": its result's shape depends on values, so it can't be captured");
  if (size.device().kind() == DeviceKind::meta)
    fail(ErrorKind::value, op, ": its result's shape depends on values, which `meta` lacks");
  return static_cast<int64_t>(std::min<Scalar::Integer>(read_scalar(size).integer, INT64_MAX - 1));
}

}  // namespace tinsmith
