// What launch plans are built from.
#pragma once

#include <bit>

#include "args/index.h"
#include "args/walk.h"
#include "core/tensor/tensor.h"
#include "dispatch/splice.h"

namespace tinsmith {

// The threadgroup size that suits most kernels.
inline constexpr int64_t usual_threads = 256;

constexpr int64_t floor_power_of_two(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

constexpr int64_t ceil_power_of_two(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

// How many elements one vector load takes.
constexpr int64_t pack_width(DType dtype) { return pack_bytes / size_of(dtype); }

constexpr const char* shader_type(DType dtype) { return traits(dtype).shader_type; }

inline IndexType index_type_of(const Tensor* indices) {
  if (indices == nullptr) return {};
  return {static_cast<uint32_t>(indices->itemsize()), traits(indices->dtype).is_signed ? 1U : 0U};
}

[[gnu::always_inline]] inline Binding read_optional(const Tensor* tensor) {
  return tensor != nullptr ? read(*tensor) : Binding{};
}

// For an operand of which indices pick no more than `bytes`.
inline Binding picked(Binding binding, int64_t bytes) {
  binding.traffic = std::min(binding.traffic, bytes);
  return binding;
}

inline Binding threadgroup_memory(int64_t bytes) { return {.length = bytes}; }

Divisor make_divisor(int64_t value);

inline constexpr int64_t min_loads_per_thread = 16;
// How much of a sum each part should take, where `groups` threadgroups would each go through all
// of its `length`, `step` at a time.
int64_t part_length_for(Device& device, int64_t length, int64_t groups, int64_t step);

// The stride of `tensor` along an axis of a shape of `rank` that it is broadcast to.
inline int64_t broadcast_stride(const Tensor& tensor, int axis, int rank) {
  const int own_axis = axis - (rank - tensor.rank());
  return own_axis < 0 || tensor.shape[own_axis] == 1 ? 0 : tensor.strides[own_axis];
}

// For a walk that was not zeroed, which would be a tenth of a small op's time.
template <int N, int CAPACITY>
void start_walk(Walk<N, CAPACITY>& walk) {
  walk.rank = 0;
  walk.axes[0] = {};
}

// Adds an axis outside those that the walk has.
template <int N, int CAPACITY>
void add_axis(Walk<N, CAPACITY>& walk, int64_t size,
              const std::array<int64_t, static_cast<size_t>(N)>& strides) {
  if (size == 1) return;
  Axis<N>& axis = walk.axes[walk.rank++];
  axis.size.value = size;
  std::ranges::copy(strides, axis.strides);
}

// Orders strides by how near they keep neighbours. Zero goes last: it leads nowhere.
constexpr uint64_t spacing(int64_t stride) {
  return static_cast<uint64_t>(stride < 0 ? -stride : stride) - 1;
}

// Orders the axes by the first operand's strides, and merges those that every operand goes
// through as one. The walk ends up with at least one axis.
template <int N, int CAPACITY>
void finish_walk(Walk<N, CAPACITY>& walk,
                 const std::array<int64_t, static_cast<size_t>(N)>& origins) {
  std::ranges::copy(origins, walk.origins);
  if (walk.rank == 0) walk.axes[walk.rank++].size.value = 1;
  for (int64_t next = 1; next < walk.rank; ++next) {
    for (Axis<N>* axis = walk.axes + next;
         axis > walk.axes && spacing(axis[0].strides[0]) < spacing(axis[-1].strides[0]); --axis) {
      std::swap(axis[0], axis[-1]);
    }
  }
  int64_t last = 0;
  for (int64_t next = 1; next < walk.rank; ++next) {
    Axis<N>& inner = walk.axes[last];
    bool continues = true;
    for (int i = 0; i < N; ++i) {
      continues = continues && walk.axes[next].strides[i] == inner.strides[i] * inner.size.value;
    }
    if (continues) {
      inner.size.value *= walk.axes[next].size.value;
    } else {
      walk.axes[++last] = walk.axes[next];
    }
  }
  walk.rank = last + 1;
  walk.count = 1;
  for (int64_t axis = 0; axis < walk.rank; ++axis) {
    walk.axes[axis].size = make_divisor(walk.axes[axis].size.value);
    walk.count *= walk.axes[axis].size.value;
  }
}

template <int N, int CAPACITY>
bool strides_are_multiples(const Walk<N, CAPACITY>& walk, int operand, int64_t width,
                           int first_axis = 0) {
  for (int64_t axis = first_axis; axis < walk.rank; ++axis) {
    if ((walk.axes[axis].strides[operand] & (width - 1)) != 0) return false;
  }
  return true;
}

// Whether the first element is aligned for a load of `width` elements, a power of two.
inline bool is_aligned(const Tensor& tensor, int64_t width) {
  const int64_t bytes = std::min<int64_t>(width * tensor.itemsize(), pack_bytes);
  return (tensor.address() & static_cast<uintptr_t>(bytes - 1)) == 0;
}

// Elements from a 16-byte boundary to the binding.
inline uint32_t phase_of(const Binding& binding) {
  return static_cast<uint32_t>(binding.address() % pack_bytes) /
         static_cast<uint32_t>(size_of(binding.dtype));
}

// Whether every line along `axis` is contiguous, and starts aligned for such a load.
bool is_packed(const Tensor& tensor, int axis, int64_t width);

// The shader's index type for a launch over these tensors. Null ones are passed over.
const char* index_type(Device& device, std::initializer_list<const Tensor*> tensors,
                       int64_t count = 0);

// Memory for one op's partial results, or none for zero bytes.
class Scratch {
 public:
  Scratch(Device& device, int64_t bytes)
      : buffer_(bytes > 0 ? device.buffers().acquire(bytes) : BufferRef()) {}
  [[nodiscard]] Binding read() const { return bind(false); }
  [[nodiscard]] Binding write() const { return bind(true); }

 private:
  [[nodiscard]] Binding bind(bool written) const {
    const int64_t bytes = buffer_.get() != nullptr ? buffer_->size : 0;
    return {.buffer = buffer_.get(), .written = written, .traffic = bytes, .length = bytes};
  }

  BufferRef buffer_;
};

// How many threads share an output in `merge_partials`: enough to load all its parts at once, as
// long as neighbouring outputs are still read side by side.
constexpr int64_t lanes_for_partials(int64_t outputs, int64_t parts, int64_t threads) {
  return std::min(ceil_power_of_two(ceil_div(parts, 8)),
                  threads / std::min<int64_t>(ceil_power_of_two(outputs), 4));
}

struct Plan {
  ShaderKey shader;
  int64_t threads;
  int64_t groups;
  const Splice* splice = nullptr;
  Splice::Side side = Splice::both_sides;
  int64_t cluster = 1;
};

// The binding of an input or a result, or none where a splice takes its place.
inline Binding unless_spliced(const Splice* splice, const Binding& binding) {
  return splice != nullptr ? Binding{.dtype = binding.dtype} : binding;
}

// What a plan that starts with `usual_threads` ends up with, as far as the limits tell.
int64_t usable_threads(Device& device);

// Queues the plan, unless its pipeline turns out to take fewer threads than it needs.
bool try_launch(Device& device, const Plan& plan, Bindings bindings);

// A small op would feel a copy of it.
inline const Plan* plan_in(const Plan& plan) { return &plan; }
inline const Plan* plan_in(const std::optional<Plan>& plan) { return plan ? &*plan : nullptr; }

// Queues what `planner(thread limit)` gives, and plans again with half the threads as long as the
// pipeline can't take them. A planner may update the arguments that `bindings` refer to. It may
// also give up by returning nothing, and then this returns false.
template <typename Planner>
bool launch(Device& device, int64_t threads, Bindings bindings, const Planner& planner) {
  for (threads = std::min(threads, device.limits().max_threads);;) {
    const auto planned = planner(threads);
    const Plan* plan = plan_in(planned);
    if (plan == nullptr) return false;
    if (try_launch(device, *plan, bindings)) return true;
    threads = plan->threads / 2;
  }
}

// The same for `count` threads that need not cooperate. The threadgroup's size becomes the
// shader's last template argument.
void launch_threads(Device& device, int64_t count, Bindings bindings, const ShaderKey& shader,
                    int64_t most_threads = usual_threads);

void run_on_cpu(Op op, Bindings bindings);
// A splice's bindings go before the last, which has the arguments.
void run_on_cpu(Op op, Bindings bindings, const Splice* splice);

}  // namespace tinsmith
