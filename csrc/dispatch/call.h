#pragma once

#include <forward_list>

#include "args/index.h"
#include "core/errors.h"
#include "core/streams/op_scope.h"
#include "dispatch/ops.h"

namespace tinsmith {

// Whether a kernel reads each element of an input before it writes that element of any output,
// and so may work in place.
enum class InPlace : bool { no, yes };

// Makes `device` that of the operand, if it is a tensor, and refuses a second one.
template <typename Name>
void join_device(Device*& device, const Tensor* operand, const Name& op) {
  if (operand == nullptr || operand->source != Source::tensor) return;
  if (device != nullptr && device != &operand->device()) {
    fail(ErrorKind::value, op, ": the operands are on two devices, ", *device, " and ",
         operand->device(), "; move one with .to()");
  }
  device = &operand->device();
}

// The rules that all ops share for devices, operands and `out`.
// Declare every output before the inputs, which are checked against them.
class Call {
 public:
  using Tensors = std::span<const Tensor* const>;

  // There is an `out`, or null, for each result. Null operands are passed over.
  Call(Op op, Tensors outs, Tensors operands);
  Call(Op op, const Tensor* out, Tensors operands) : Call(op, {&out, 1}, operands) {}
  Call(Op op, const Tensor* out, std::initializer_list<const Tensor*> operands)
      : Call(op, out, Tensors(operands.begin(), operands.size())) {}

  [[nodiscard]] Device& device() const { return *device_; }

  // Where the kernel is to write the next result: its `out` if that is on the device, else a new
  // tensor.
  const Tensor& output(const Dims& shape, DType dtype);
  // For an op that writes only part of `out`.
  const Tensor& output_to_update();
  // The operand on the device and in `dtype`, copied if an output would overwrite it too early.
  const Tensor& input(const Tensor& operand, DType dtype, InPlace in_place = InPlace::no);
  const Tensor& input(Tensor&& operand, DType dtype, InPlace in_place = InPlace::no) = delete;
  // For a kernel that works in place, and casts as it loads. Only a list is cast to `dtype` here.
  const Tensor& loaded(const Tensor& operand, DType dtype) {
    return input(operand, operand.source == Source::literal ? dtype : operand.dtype, InPlace::yes);
  }
  // Checks the dtype, and, if the host holds the indices, that each is from `lowest` to `highest`.
  const Tensor& indices(const Tensor& operand, int64_t lowest, int64_t highest, IndexUse use = {});
  // Keeps a tensor until the call ends.
  Tensor& hold(Tensor&& tensor) {
    return first_held_ ? held_.emplace_front(std::move(tensor))
                       : first_held_.emplace(std::move(tensor));
  }

  [[nodiscard]] bool has_work() const;
  // Gives a result. Call it once for each.
  Tensor finish(size_t result = 0);

 private:
  struct Result {
    const Tensor* out = nullptr;
    Tensor* fresh = nullptr;  // where the kernel writes, if not to `out`
  };

  [[nodiscard]] std::span<const Result> declared() const { return {results_.data(), declared_}; }
  void check_writable(const Tensor& out, const char* argument) const;
  const Tensor& stage(const Tensor& operand, DType dtype, bool freezes);

  OpScope scope_;
  Op op_;
  Device* device_ = nullptr;
  std::array<Result, max_results> results_;
  size_t declared_ = 0;
  std::optional<Tensor> first_held_;  // most calls hold only their result
  std::forward_list<Tensor> held_;
};

}  // namespace tinsmith
