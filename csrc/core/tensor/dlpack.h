// Tensors to and from DLPack.
#pragma once

#include <dlpack/dlpack.h>

#include "core/tensor/tensor.h"

namespace tinsmith::dlpack {

// A device that shares the host's memory exports it as the CPU's.
DLDevice place_of(const Device& device);
Device& device_at(DLDevice place);

// Orders the work queued on the tensor before the consumer's, on a stream as DLPack numbers it.
// If the values rest on indices that a GPU has yet to check, it waits for that.
void hand_over(const Tensor& tensor, intptr_t stream);
// These two come after that.
DLManagedTensor* export_unversioned(const Tensor& tensor);
DLManagedTensorVersioned* export_versioned(const Tensor& tensor, bool copied);

// These take ownership, even if they fail.
Tensor import_tensor(DLManagedTensor* managed);
Tensor import_tensor(DLManagedTensorVersioned* managed);

}  // namespace tinsmith::dlpack
