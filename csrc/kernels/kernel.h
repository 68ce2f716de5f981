// A kernel that a user brought.
#pragma once

#include <functional>
#include <map>

#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"
#include "msl/specialize.h"

namespace tinsmith {

// A tensor whose address goes into an argument buffer's bytes.
struct PointedTensor {
  size_t offset;
  Tensor tensor;
};

// One of these three.
struct KernelArgument {
  const Tensor* tensor = nullptr;
  std::optional<Scalar> scalar;
  std::span<const std::byte> bytes;
  // The kernel follows the tensor's strides itself, from its lowest element. Else it sees the
  // tensor contiguous.
  bool is_strided = false;
  // Bytes are taken as any type, unless they have one.
  std::optional<DType> bytes_dtype;
  std::span<const PointedTensor> pointed;
};

using KernelArguments = std::span<const KernelArgument>;

// Exactly `size` threads, in threadgroups of `threads` but for those at the edges.
struct LaunchShape {
  std::array<int64_t, 3> size;
  std::array<int64_t, 3> threads;
};

// Any thread may run it, on any device.
class UserKernel {
 public:
  using Planner = std::function<LaunchShape(int64_t max_threads)>;
  // The kernel as a device sees it, unless that is how it was first seen.
  using Respecializer = std::function<std::optional<msl::Specialization>(Device&)>;

  UserKernel(msl::Specialization kernel, Respecializer respecialize);

  [[nodiscard]] const ShaderSource& shader() const { return kernel_.shader; }
  // The slots that take an argument, in the order in which they do: buffers, textures, samplers.
  [[nodiscard]] const std::vector<size_t>& argument_slots() const { return argument_slots_; }
  [[nodiscard]] const std::vector<size_t>& threadgroup_slots() const { return threadgroup_slots_; }
  // Without what only a compiler knows.
  [[nodiscard]] const std::vector<Slot>& slots() const { return kernel_.slots; }
  const Pipeline& pipeline(Device& device, uint64_t references_to_memory = 0);
  int64_t max_threads(Device& device);

  // `threadgroup_bytes` has a length for each [[threadgroup(n)]] parameter, in the order of n.
  // If no argument is on a device, it runs on `usual`, or else on the default one.
  void run(KernelArguments arguments, const Planner& planner,
           std::span<const int64_t> threadgroup_bytes, Device* usual = nullptr);

 private:
  [[nodiscard]] ShaderSource shader_for(Device& device) const;
  void check_counts(size_t arguments, size_t lengths) const;
  [[nodiscard]] Device& device_of(KernelArguments arguments, Device* usual) const;

  msl::Specialization kernel_;
  Respecializer respecialize_;
  std::vector<size_t> argument_slots_;
  std::vector<size_t> threadgroup_slots_;
  std::mutex mutex_;
  std::map<std::pair<Device*, uint64_t>, std::shared_ptr<const Pipeline>> pipelines_;
};

}  // namespace tinsmith
