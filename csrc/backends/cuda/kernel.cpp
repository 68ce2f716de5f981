#include "backends/cuda/kernel.h"

#include "core/errors.h"
#include "core/hooks.h"
#include "core/tensor/dims.h"
#include "msl/translate.h"

namespace tinsmith::cuda {
namespace {

// A share of a GPU may take fewer than the whole one does.
int64_t largest_cluster(Handle function, int64_t threads) {
  check(driver().set_function_attribute(function, function_takes_large_clusters, 1),
        "loading a kernel");
  const LaunchConfig config = {{16, 1, 1}, {static_cast<uint32_t>(threads), 1, 1}, 0, nullptr};
  int size = 1;
  check(driver().largest_cluster(&size, function, &config), "loading a kernel");
  return std::max(size, 1);
}

}  // namespace

Kernel::Launch::Launch(const Kernel& kernel, const Command& command)
    : node{kernel.function_, command.grid.groups, command.grid.threads, 0, parameters_.data()} {
  const Bindings bindings = command.bindings.first(kernel.slots.size());
  for (size_t slot = 0; slot < bindings.size(); ++slot) {
    const Binding& binding = bindings[slot];
    addresses_[slot] = binding.address();
    parameters_[slot] = binding.bytes.empty() ? &addresses_[slot] : binding.host_address();
  }
  if (kernel.has_other_slots_) add_other_slots(kernel, bindings);
  if (!kernel.is_built_in_) add_grid(command.grid, bindings.size());
}

void Kernel::Launch::add_other_slots(const Kernel& kernel, Bindings bindings) {
  constexpr int64_t shared_alignment = 16;
  for (size_t slot = 0; slot < bindings.size(); ++slot) {
    const Binding& binding = bindings[slot];
    if (kernel.slots[slot].has_layout()) {
      textures_.reserve(bindings.size());
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      void* texels = reinterpret_cast<void*>(binding.address());
      textures_.push_back({texels, binding.as<msl_abi::TextureLayout>()});
      parameters_[slot] = &textures_.back();
    } else if (kernel.slots[slot].kind == SlotKind::threadgroup) {
      const int64_t start = round_up(node.shared_bytes, kernel.slots[slot].alignment);
      addresses_[slot] = static_cast<Address>(start);
      node.shared_bytes = static_cast<unsigned>(round_up(start + binding.length, shared_alignment));
    }
  }
}

// A shape that CUDA would refuse is launched flat, and the entry point numbers it anew.
void Kernel::Launch::add_grid(const Grid& grid, size_t position) {
  constexpr uint32_t max_block_depth = 64;
  constexpr uint32_t max_grid_side = 65535;
  constexpr int64_t max_width = INT32_MAX;
  grid_ = {};
  for (size_t axis = 0; axis < 3; ++axis) {
    grid_.groups[axis] = grid.groups[axis];
    grid_.full_members[axis] = grid.threads[axis];
    grid_.threads[axis] = grid.total(axis);
  }
  parameters_[position] = &grid_;
  const auto [width, height, depth] = grid.groups;
  if (width > max_width || std::max(height, depth) > max_grid_side) {
    const int64_t groups = int64_t{width} * height * depth;
    const int64_t rows = ceil_div(groups, max_width);
    node.groups = {static_cast<uint32_t>(ceil_div(groups, rows)), static_cast<uint32_t>(rows), 1};
  }
  if (grid.threads[2] > max_block_depth)
    node.threads = {grid.threads[0] * grid.threads[1] * grid.threads[2], 1, 1};
}

Kernel::Kernel(Context& context, Compiled compiled, bool is_built_in, bool can_start_early,
               int64_t cores, int64_t max_threadgroup_memory, bool has_clusters)
    : context_(context),
      is_built_in_(is_built_in),
      can_start_early_(can_start_early),
      waits_itself_(compiled.waits_itself),
      cores_(cores) {
  slots = std::move(compiled.slots);
  has_other_slots_ = std::ranges::any_of(
      slots, [](const Slot& slot) { return slot.kind != SlotKind::buffer || slot.is_tensor; });
  check(driver().load_module(&module_, compiled.code.data()), "loading a kernel");
  check(driver().module_function(&function_, module_, msl::entry_symbol), "loading a kernel");
  const auto attribute = [&](int which) {
    int value = 0;
    check(driver().function_attribute(&value, which, function_), "loading a kernel");
    return value;
  };
  max_threads = attribute(function_max_threads);
  threadgroup_memory = attribute(function_shared_bytes);
  if (is_built_in && has_clusters) max_cluster = largest_cluster(function_, max_threads);
  if (slots.empty() || slots.back().kind != SlotKind::threadgroup) return;
  check(driver().set_function_attribute(
            function_, function_max_bound_shared_bytes,
            static_cast<int>(max_threadgroup_memory - threadgroup_memory)),
        "loading a kernel");
}

void Kernel::log_to(Address ring, Handle stream) const {
  Address pointer = 0;
  if (driver().module_global(&pointer, nullptr, module_, msl::log_symbol) == not_found) return;
  check(driver().copy_to_device(pointer, &ring, sizeof(ring), stream), "loading a kernel");
  check(driver().synchronize_stream(stream), "loading a kernel");
}

// The driver may wait here for other work on the GPU.
Kernel::~Kernel() {
  const Blocking blocking;
  try {
    const CurrentContext current(context_);
    driver().unload_module(module_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): at exit, the driver may be gone
  }
}

// Threadgroups that start early crowd onto the cores that come free first. That costs a long kernel
// more than it gains, unless it has enough of them to even the load out later. One that fetches
// while it waits gains more.
bool Kernel::starts_early(const Command& command) const {
  const int64_t long_traffic = int64_t{waits_itself_ ? 256 : 32} << 20;
  constexpr int64_t many_groups_per_core = 24;
  const auto [width, height, depth] = command.grid.groups;
  return can_start_early_ && (command.traffic() < long_traffic ||
                              int64_t{width} * height * depth >= many_groups_per_core * cores_);
}

void Kernel::enqueue(const Command& command, Handle stream) const {
  std::array<LaunchAttribute, 2> attributes;
  unsigned count = 0;
  if (starts_early(command)) attributes[count++] = {programmatic_serialization, {1}};
  if (command.grid.cluster > 1) attributes[count++] = cluster_of(command.grid.cluster);
  const Launch launch(*this, command);
  const LaunchConfig config = {launch.node.groups,       launch.node.threads,
                               launch.node.shared_bytes, stream,
                               attributes.data(),        count};
  check(driver().launch(&config, function_, launch.node.parameters, nullptr), "launching a kernel");
}

}  // namespace tinsmith::cuda
