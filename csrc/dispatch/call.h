#pragma once

#include <forward_list>

#include "core/errors.h"
#include "dispatch/ops.h"

namespace tinsmith {

// Whether a kernel reads each element of an input before it writes that element of the output,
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
// Declare the output before the inputs, which are checked against it.
class Call {
 public:
  // Null operands are passed over.
  Call(Op op, const Tensor* out, std::span<const Tensor* const> operands);
  Call(Op op, const Tensor* out, std::initializer_list<const Tensor*> operands)
      : Call(op, out, std::span(operands.begin(), operands.size())) {}

  [[nodiscard]] Device& device() const { return *device_; }

  // Where the kernel is to write: `out` itself if it is on the device, else a new tensor.
  const Tensor& output(const Dims& shape, DType dtype);
  // For an op that writes only part of `out`.
  const Tensor& output_to_update();
  // The operand on the device and in `dtype`, copied if the output would overwrite it too early.
  const Tensor& input(const Tensor& operand, DType dtype, InPlace in_place = InPlace::no);
  const Tensor& input(Tensor&& operand, DType dtype, InPlace in_place = InPlace::no) = delete;
  // Checks the dtype, and, if the host holds the indices, that each is from `lowest` to `highest`.
  const Tensor& indices(const Tensor& operand, int64_t lowest, int64_t highest);
  // Keeps a tensor until the call ends.
  const Tensor& hold(Tensor tensor);

  [[nodiscard]] bool has_work() const {
    return device_->kind() != DeviceKind::meta && target_->size() > 0;
  }
  Tensor finish();

 private:
  void check_writable(const char* argument) const;
  const Tensor& stage(const Tensor& operand, DType dtype);

  OpScope scope_;
  Op op_;
  const Tensor* out_;
  Device* device_ = nullptr;
  const Tensor* target_ = nullptr;
  std::optional<Tensor> fresh_;
  std::forward_list<Tensor> held_;
};

}  // namespace tinsmith
