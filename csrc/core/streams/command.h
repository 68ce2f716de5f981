// The unit of work on a stream. Back ends know commands, not ops.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/memory/buffer.h"
#include "core/tensor/dtype.h"

namespace tinsmith {

enum class SlotKind : uint8_t { buffer, texture, sampler, threadgroup };

// A shader's parameter that the host fills.
struct Slot {
  SlotKind kind = SlotKind::buffer;
  uint32_t index = 0;  // among those of its kind
  std::string name;
  std::string type;          // as the source spells it
  bool is_constant = false;  // by its address space
  bool is_reference = false;
  bool is_raw = false;      // it points to plain `char`, as to any bytes
  bool is_layered = false;  // a texture2d_array
  bool is_tensor = false;   // Metal 4's, in a buffer's slot
  // The rest is known once the shader is compiled. It describes what a pointer leads to.
  std::optional<DType> element;  // of a scalar, vector or atomic
  int64_t size = 1;
  int64_t alignment = 1;
  bool is_writable = false;
  bool is_padded_triple = false;  // such as float3, but not packed_float3
  int64_t rank = 0;               // of a tensor

  [[nodiscard]] bool has_layout() const { return kind == SlotKind::texture || is_tensor; }
};

// Something that a device can run: a compiled shader, a CPU function, or a vendor's routine.
class Pipeline {
 public:
  Pipeline() = default;
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  virtual ~Pipeline() = default;

  std::string name;
  std::string generated;  // the source, with its includes unexpanded, if fusion wrote it
  // Known only once a shader is compiled, and maybe less than it declares. Zero if it has no grid.
  int64_t max_threads = 0;
  int64_t max_cluster = 1;
  // Memory of its own that each run writes, beside the bindings.
  Buffer* workspace = nullptr;
  // A user's or a generated kernel is unloaded with this empty buffer, which each run uses and each
  // graph holds.
  Buffer* lifeline = nullptr;
  int64_t threadgroup_memory = 0;  // that it declares, where the device tells
  // A command has one binding for each. They are in the order of their kinds and indices.
  std::vector<Slot> slots;
};

// What fills one slot: a place in a buffer, or bytes that are copied at submission.
// A binding with neither, or with an empty buffer, stands for a slot that is never read.
// A texture or tensor has both, the bytes being its layout. Threadgroup memory has only a length.
// Bindings past the last slot are what argument buffers point to, and their bytes are a Pointer.
struct Binding {
  Buffer* buffer = nullptr;
  int64_t offset = 0;
  DType dtype = DType::uint8;
  bool written = false;
  bool any_write_wins = false;  // so threads that write one element make no race
  bool is_updated = false;      // though written, it may be read too, or left as it was in places
  bool is_flag = false;         // which launches only raise, and only the host reads
  std::span<const std::byte> bytes;
  int64_t traffic = 0;  // the bytes that the command moves through it
  int64_t length = 0;   // the bytes from `offset` on that are the command's to use

  [[nodiscard]] bool is_source() const { return !written || is_updated; }
  // Of a written one: its length, if no old value is left there.
  [[nodiscard]] int64_t replaced_bytes() const {
    return !is_updated && traffic == length ? length : 0;
  }

  template <typename Args>
  [[nodiscard]] const Args& as() const {
    return *reinterpret_cast<const Args*>(bytes.data());
  }
  [[nodiscard]] void* host_address() const {
    return buffer != nullptr ? buffer->memory.host + offset : const_cast<std::byte*>(bytes.data());
  }
  [[nodiscard]] uintptr_t address() const {
    return buffer != nullptr ? buffer->memory.address + static_cast<uintptr_t>(offset) : 0;
  }
};

// Where in an argument buffer an address lies.
struct Pointer {
  size_t slot;
  size_t offset;
};

template <typename Args>
Binding by_value(const Args& args) {
  return {.bytes = std::as_bytes(std::span(&args, 1))};
}

using Bindings = std::span<const Binding>;

inline constexpr size_t max_bindings = 64;
// The most that Metal's setBytes takes.
inline constexpr size_t max_inline_bytes = 4096;

struct Grid {
  std::array<uint32_t, 3> groups = {1, 1, 1};
  std::array<uint32_t, 3> threads = {1, 1, 1};
  // How many threads the last threadgroup along each axis lacks.
  std::array<uint32_t, 3> cut = {0, 0, 0};
  uint32_t cluster = 1;  // threadgroups along the first axis that must run side by side

  [[nodiscard]] bool is_cut() const { return (cut[0] | cut[1] | cut[2]) != 0; }
  [[nodiscard]] uint32_t total(size_t axis) const {
    return groups[axis] * threads[axis] - cut[axis];
  }
};

// What the simulator saw one launch do.
struct Counts {
  int64_t device_bytes = 0;  // at each access, by each thread
  int64_t threadgroup_bytes = 0;
  int64_t barriers = 0;         // that whole threadgroups passed
  int64_t matrix_products = 0;  // of 8 by 8 by 8
};

struct Command {
  const Pipeline& pipeline;
  Grid grid;
  Bindings bindings;

  [[nodiscard]] int64_t traffic() const {
    int64_t bytes = 0;
    for (const Binding& binding : bindings) bytes += binding.traffic;
    return bytes;
  }
};

}  // namespace tinsmith
