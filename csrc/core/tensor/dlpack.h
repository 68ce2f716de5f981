// Tensors to and from DLPack. The structs have the layout of DLPack 1.x's, to whose header a test
// holds them. Including that would make every build need a download.
#pragma once

#include "core/tensor/tensor.h"

namespace tinsmith::dlpack {

enum DeviceType : int32_t {
  unset = 0,
  cpu = 1,
  cuda = 2,
  cuda_host = 3,
  cuda_managed = 13,
};

struct Place {
  DeviceType type;
  int32_t index;
};

struct Description {
  void* data;
  Place place;
  int32_t rank;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

// DLManagedTensor
struct Unversioned {
  Description tensor;
  void* context;
  void (*deleter)(Unversioned* self);
};

// DLManagedTensorVersioned
struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Versioned* self);
  uint64_t flags;
  Description tensor;
};

inline constexpr uint64_t flag_read_only = 1;
inline constexpr uint64_t flag_copied = 2;

// A device that shares the host's memory exports it as the CPU's.
Place place_of(const Device& device);
Device& device_at(Place place);

// Orders the work queued on the tensor before the consumer's, on a stream as DLPack numbers it.
// If the values rest on indices that a GPU has yet to check, it waits for that.
void hand_over(const Tensor& tensor, intptr_t stream);
// These two come after that.
Unversioned* export_unversioned(const Tensor& tensor);
Versioned* export_versioned(const Tensor& tensor, bool copied);

// These take ownership, even if they fail.
Tensor import_tensor(Unversioned* managed);
Tensor import_tensor(Versioned* managed);

}  // namespace tinsmith::dlpack
