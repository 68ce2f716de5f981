#pragma once

#include <forward_list>

#include "kernels/kernel.h"
#include "msl/prelude/abi.h"

namespace tinsmith {

// Checks the arguments of one call against a kernel's slots, and brings them to its device.
class BoundArguments {
 public:
  BoundArguments(Device& device, const Pipeline& pipeline);

  void bind(size_t slot, const KernelArgument& argument);
  void bind_threadgroup_memory(size_t slot, int64_t bytes);

  [[nodiscard]] Bindings bindings() const { return bindings_; }
  // As ShaderSource has it.
  [[nodiscard]] uint64_t references_to_memory() const;
  // After the launch, for the arguments that the kernel wrote through a copy.
  void write_back() const;

 private:
  struct Copy {
    const Tensor* original;
    bool is_strided;
    Tensor view;
    bool is_written = false;
    std::optional<Tensor> before;  // if the kernel may also write to the original by another way
  };

  struct Written {
    const Tensor* tensor;
    Copy* copy;
  };

  template <typename... Parts>
  [[noreturn]] void refuse(ErrorKind kind, const Slot& slot, const Parts&... parts) const;
  [[noreturn]] void refuse_size(const Slot& slot, int64_t bytes) const;
  void refuse_on_metal(const Slot& slot, const char* what) const;
  void check_dtype(const Slot& slot, DType dtype) const;
  void check_size(const Slot& slot, int64_t bytes) const;
  void check_writable(const Slot& slot, const Tensor& tensor) const;
  [[nodiscard]] msl_abi::TextureLayout layout_of(const Slot& slot, const Tensor& tensor) const;

  Binding bind_scalar(const Slot& slot, const Scalar& scalar);
  Binding bind_bytes(const Slot& slot, std::span<const std::byte> bytes);
  Binding bind_buffer(const Slot& slot, const Tensor& given, bool is_strided);
  Binding bind_texture(const Slot& slot, const Tensor& tensor);
  Binding bind_tensor(const Slot& slot, const Tensor& tensor);
  Binding bind_argument_buffer(size_t slot, const KernelArgument& argument);
  Binding bind_memory(const Slot& slot, const Tensor& tensor, bool is_strided, int64_t alignment);
  Copy& copy_of(const Tensor& tensor, bool is_strided);
  void note_written(const Written& written);
  const Tensor& adapt_list(const Slot& slot, const Tensor& list);
  const Tensor& pad_triples(const Tensor& triples);
  std::span<const std::byte> keep(std::span<const std::byte> bytes);

  Device& device_;
  const Pipeline& pipeline_;
  std::vector<Binding> bindings_;
  int64_t threadgroup_bytes_;
  std::forward_list<Copy> copies_;
  std::vector<Written> written_;
  std::forward_list<Tensor> held_;
  std::forward_list<std::vector<std::byte>> values_;
};

}  // namespace tinsmith
