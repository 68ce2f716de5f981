#include "dispatch/call.h"

#include "args/index.h"
#include "core/errors.h"
#include "core/streams/devices.h"
#include "core/streams/recorder.h"
#include "core/tensor/repeats.h"
#include "core/tensor/views.h"
#include "dispatch/launch.h"
#include "dispatch/transfer.h"

namespace tinsmith {
namespace {

// The tensor without its repeats, so that a broadcast operand is moved only once.
Tensor distinct_part(Tensor tensor) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides[axis] == 0 && tensor.shape[axis] > 1) tensor.shape[axis] = 1;
  }
  return tensor;
}

}  // namespace

Call::Call(Op op, const Tensor* out, std::span<const Tensor* const> operands)
    : scope_(traits(op).name), op_(op), out_(out) {
  for (const Tensor* operand : operands) join_device(device_, operand, op);
  join_device(device_, out, op);
  if (device_ == nullptr) device_ = &default_device();
}

void Call::check_writable(const char* argument) const {
  if (out_->read_only) fail(ErrorKind::value, op_, ": ", argument, " is read-only");
  if (may_repeat_elements(*out_))
    refuse_repeats(text(op_, ": ", argument), out_->shape, out_->strides);
  if (out_->source != Source::tensor) refuse_during_capture("write to a host array");
}

const Tensor& Call::output(const Dims& shape, DType dtype) {
  if (out_ != nullptr) {
    if (out_->dtype != dtype) {
      fail(ErrorKind::type, op_, ": out is ", out_->dtype, ", but the result is ", dtype);
    }
    if (out_->shape != shape) {
      fail(ErrorKind::value, op_, ": out has shape ", out_->shape, ", but the result has ", shape);
    }
    check_writable("out");
    if (&out_->device() == device_) return *(target_ = out_);
  }
  return *(target_ = &fresh_.emplace(empty(shape, dtype, *device_)));
}

const Tensor& Call::output_to_update() {
  check_writable("dst");
  target_ = &out_->device() == device_ ? out_ : &fresh_.emplace(to_device(*out_, *device_));
  return *target_;
}

const Tensor& Call::input(const Tensor& operand, DType dtype, InPlace in_place) {
  const bool freezes = operand.source != Source::tensor && Recorder::current() != nullptr;
  if (!freezes && &operand.device() == device_ && operand.dtype == dtype) {
    const bool is_safe = target_ != out_ || !may_overlap(operand, *out_) ||
                         (in_place == InPlace::yes && same_elements(operand, *out_));
    if (is_safe) return operand;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }
  const Unrecorded at_once(freezes);
  return stage(operand, dtype);
}

const Tensor& Call::stage(const Tensor& operand, DType dtype) {
  if (operand.source == Source::literal) check_literal_fits(traits(op_).name, operand, dtype);
  const Tensor part = distinct_part(operand);
  const Tensor made =
      &operand.device() != device_ ? to_device(cast(part, dtype), *device_) : clone(part, dtype);
  return hold(broadcast_to(made, operand.shape));
}

const Tensor& Call::indices(const Tensor& operand, int64_t lowest, int64_t highest) {
  // NumPy makes floats of an empty list.
  if (operand.source == Source::literal && operand.size() == 0) return input(operand, DType::int64);
  if (kind_of(operand.dtype) != Kind::integer) {
    fail(ErrorKind::type, op_, ": ", index_argument(op_), " is ", operand.dtype,
         ", but must be of an integer dtype",
         operand.dtype == DType::boolean ? "; for a mask, see where" : "");
  }
  if (operand.device().is_cpu() && operand.size() > 0) {
    // A tensor may change, so in a graph its check is part of each replay.
    const Unrecorded at_once(operand.source != Source::tensor);
    IndexCheckArgs args{{}, lowest, highest, static_cast<int64_t>(op_)};
    for (int axis = operand.rank() - 1; axis >= 0; --axis) {
      if (operand.strides[axis] != 0)
        add_axis(args.walk, operand.shape[axis], {operand.strides[axis]});
    }
    finish_walk(args.walk, {operand.origin()});
    run_on_cpu(Op::check_indices, std::array{read(operand), by_value(args)});
  }
  return input(operand, operand.dtype);
}

const Tensor& Call::hold(Tensor tensor) {
  held_.push_front(std::move(tensor));
  return held_.front();
}

Tensor Call::finish() {
  if (!fresh_) return *out_;
  if (out_ == nullptr) return std::move(*fresh_);
  download(*fresh_, *out_);
  return *out_;
}

}  // namespace tinsmith
