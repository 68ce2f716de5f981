#include "dispatch/call.h"

#include "args/index.h"
#include "core/streams/devices.h"
#include "core/streams/recorder.h"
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

// Null for the ops that are called the other way.
template <typename Caller, typename Given>
constexpr Caller if_of_type(Given caller) {
  if constexpr (std::is_same_v<Caller, Given>) return caller;
  return nullptr;
}

template <typename Caller>
constexpr std::array<Caller, op_table.size()> callers = {
#define OP(name, function, ...) if_of_type<Caller>(&FunctionOf<Op::name>::template call<function>),
#define STEP(name) nullptr,
#include "op_table.h"
};

}  // namespace

Tensor run_op(Op op, const Arguments& arguments, const Tensor* out) {
  return callers<Tensor (*)(const Arguments&, const Tensor*)>[static_cast<size_t>(op)](arguments,
                                                                                       out);
}

Results run_op(Op op, const Arguments& arguments, const Outs& outs) {
  return callers<Results (*)(const Arguments&, const Outs&)>[static_cast<size_t>(op)](arguments,
                                                                                      outs);
}

Call::Call(Op op, Tensors outs, Tensors operands) : scope_(traits(op).name), op_(op) {
  for (const Tensor* operand : operands) join_device(device_, operand, op);
  for (size_t i = 0; i < outs.size(); ++i) join_device(device_, results_.at(i).out = outs[i], op);
  if (device_ == nullptr) device_ = &default_device();
}

void Call::check_writable(const Tensor& out, const char* argument) const {
  if (out.read_only) fail(ErrorKind::value, op_, ": ", argument, " is read-only");
  if (!has_distinct_elements(out))
    refuse_repeats(text(op_, ": ", argument), out.shape, out.strides);
  if (out.source != Source::tensor) refuse_during_capture("write to a host array");
  for (const Result& earlier : declared().first(declared_ - 1)) {
    if (earlier.out != nullptr && may_overlap(*earlier.out, out))
      fail(ErrorKind::value, op_, ": two tensors of ", argument, " may overlap");
  }
}

const Tensor& Call::output(const Dims& shape, DType dtype) {
  auto& [out, fresh] = results_.at(declared_++);
  if (out != nullptr) {
    if (out->dtype != dtype)
      fail(ErrorKind::type, op_, ": out is ", out->dtype, ", but the result is ", dtype);
    if (out->shape != shape)
      fail(ErrorKind::value, op_, ": out has shape ", out->shape, ", but the result has ", shape);
    check_writable(*out, "out");
    if (&out->device() == device_) return *out;
  }
  return *(fresh = &hold(empty(shape, dtype, *device_)));
}

const Tensor& Call::output_to_update() {
  auto& [out, fresh] = results_.at(declared_++);
  check_writable(*out, "dst");
  return &out->device() == device_ ? *out : *(fresh = &hold(to_device(*out, *device_)));
}

const Tensor& Call::input(const Tensor& operand, DType dtype, InPlace in_place) {
  const bool freezes = operand.source != Source::tensor && Recorder::current() != nullptr;
  const auto spoils_it = [&](const Result& result) {
    return !result.fresh && may_overlap(operand, *result.out) &&
           (in_place == InPlace::no || !same_elements(operand, *result.out));
  };
  if (!freezes && &operand.device() == device_ && operand.dtype == dtype &&
      std::ranges::none_of(declared(), spoils_it))
    return operand;  // NOLINT(bugprone-return-const-ref-from-parameter)
  return stage(operand, dtype, freezes);
}

[[gnu::noinline]] const Tensor& Call::stage(const Tensor& operand, DType dtype, bool freezes) {
  const Unrecorded at_once(freezes);
  if (operand.source == Source::literal) check_literal_fits(traits(op_).name, operand, dtype);
  const Tensor part = distinct_part(operand);
  const Tensor made =
      &operand.device() != device_ ? to_device(cast(part, dtype), *device_) : clone(part, dtype);
  return hold(broadcast_to(made, operand.shape));
}

const Tensor& Call::indices(const Tensor& operand, int64_t lowest, int64_t highest, IndexUse use) {
  // NumPy makes floats of an empty list.
  if (operand.source == Source::literal && operand.size() == 0) return input(operand, DType::int64);
  if (kind_of(operand.dtype) != Kind::integer) {
    fail(ErrorKind::type, op_, ": ", index_argument(op_, use.argument), " is ", operand.dtype,
         ", but must be of an integer dtype",
         operand.dtype == DType::boolean ? "; for a mask, see where" : "");
  }
  if (operand.device().is_cpu() && operand.size() > 0) {
    // A tensor may change, so in a graph its check is part of each replay.
    const Unrecorded at_once(operand.source != Source::tensor);
    IndexCheckArgs args{{}, lowest, highest, static_cast<int64_t>(op_), use};
    for (int axis = operand.rank() - 1; axis >= 0; --axis) {
      if (operand.strides[axis] != 0)
        add_axis(args.walk, operand.shape[axis], {operand.strides[axis]});
    }
    finish_walk(args.walk, {operand.origin()});
    run_on_cpu(Op::check_indices, std::array{read(operand), by_value(args)});
  }
  return input(operand, operand.dtype);
}

bool Call::has_work() const {
  const auto has_elements = [](const Result& result) {
    return (result.fresh ? *result.fresh : *result.out).size() > 0;
  };
  return device_->kind() != DeviceKind::meta && std::ranges::any_of(declared(), has_elements);
}

Tensor Call::finish(size_t result) {
  auto& [out, fresh] = results_[result];
  if (fresh && out == nullptr) return std::move(*fresh);
  if (fresh) download(*fresh, *out);
  return *out;
}

}  // namespace tinsmith
