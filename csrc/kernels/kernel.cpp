#include "kernels/kernel.h"

#include "core/errors.h"
#include "core/streams/devices.h"
#include "core/streams/kernel_log.h"
#include "dispatch/call.h"
#include "kernels/arguments.h"

namespace tinsmith {
namespace {

constexpr int64_t max_grid_threads = int64_t{1} << 40;

int64_t thread_limit(Device& device, const Pipeline& pipeline) {
  return std::min(
      {pipeline.max_threads, device.limits().max_threads, device.limits().max_pipeline_threads});
}

Dims as_dims(const std::array<int64_t, 3>& sizes) { return {sizes[0], sizes[1], sizes[2]}; }

// Whether all are from `lowest` to `highest`, and so is their product.
bool fit(const std::array<int64_t, 3>& sizes, int64_t lowest, int64_t highest) {
  int64_t product = 1;
  for (const int64_t size : sizes) {
    if (size < lowest || __builtin_mul_overflow(product, size, &product)) return false;
  }
  return product <= highest;
}

// Nothing if it is empty.
std::optional<Grid> make_grid(const LaunchShape& shape, const std::string& name, Device& device,
                              int64_t max_threads) {
  if (!fit(shape.threads, 1, max_threads)) {
    fail(ErrorKind::value, name, ": a threadgroup of ", as_dims(shape.threads),
         " threads is impossible; on ", device, " this kernel takes from 1 to ", max_threads,
         " in all");
  }
  if (!fit(shape.size, 0, max_grid_threads) || std::ranges::max(shape.size) > UINT32_MAX) {
    fail(ErrorKind::value, name, ": a grid of ", as_dims(shape.size),
         " threads is impossible; it takes fewer than 2^32 along an axis, and at most 2^40 in all");
  }
  Grid grid;
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t groups = ceil_div(shape.size[axis], shape.threads[axis]);
    if (groups == 0) return std::nullopt;
    grid.groups[axis] = static_cast<uint32_t>(groups);
    grid.threads[axis] = static_cast<uint32_t>(shape.threads[axis]);
    grid.cut[axis] = static_cast<uint32_t>(groups * shape.threads[axis] - shape.size[axis]);
  }
  return grid;
}

}  // namespace

UserKernel::UserKernel(msl::Specialization kernel, Respecializer respecialize)
    : kernel_(std::move(kernel)), respecialize_(std::move(respecialize)) {
  for (size_t slot = 0; slot < slots().size(); ++slot) {
    if (kernel_.is_switched_off[slot]) continue;
    (slots()[slot].kind == SlotKind::threadgroup ? threadgroup_slots_ : argument_slots_)
        .push_back(slot);
  }
}

ShaderSource UserKernel::shader_for(Device& device) const {
  const std::optional<msl::Specialization> other = respecialize_(device);
  if (!other) return shader();
  const auto place = [](const Slot& slot) { return std::pair(slot.kind, slot.index); };
  if (other->is_switched_off != kernel_.is_switched_off ||
      !std::ranges::equal(other->slots, slots(), {}, place, place)) {
    fail(ErrorKind::compile, shader().entry, " has other parameters on ", device,
         ", whose macros differ; make its Library while that is the default device");
  }
  return other->shader;
}

const Pipeline& UserKernel::pipeline(Device& device, uint64_t references_to_memory) {
  device.check_process();
  const std::pair key(&device, references_to_memory);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = pipelines_.find(key); found != pipelines_.end()) return *found->second;
  }
  ShaderSource variant = shader_for(device);
  variant.references_to_memory = references_to_memory;
  const std::shared_ptr<const Pipeline> compiled = device.pipelines().get(variant);
  const std::scoped_lock lock(mutex_);
  return *pipelines_.try_emplace(key, compiled).first->second;
}

int64_t UserKernel::max_threads(Device& device) { return thread_limit(device, pipeline(device)); }

void UserKernel::check_counts(size_t arguments, size_t lengths) const {
  const auto listed = [&](const std::vector<size_t>& chosen) {
    const std::string names = joined(chosen, [&](size_t slot) { return slots()[slot].name; });
    return text(chosen.size(), names.empty() ? "" : text(" (", names, ")"));
  };
  if (arguments != argument_slots_.size()) {
    fail(ErrorKind::type, shader().entry, " got ", arguments, " arguments, but takes ",
         listed(argument_slots_));
  }
  if (lengths != threadgroup_slots_.size()) {
    fail(ErrorKind::type, shader().entry, " got ", lengths,
         " lengths in threadgroup_memory, but takes ", listed(threadgroup_slots_));
  }
}

Device& UserKernel::device_of(KernelArguments arguments, Device* usual) const {
  Device* device = nullptr;
  for (const KernelArgument& argument : arguments) {
    join_device(device, argument.tensor, shader().entry);
    for (const PointedTensor& each : argument.pointed)
      join_device(device, &each.tensor, shader().entry);
  }
  return device != nullptr ? *device : usual != nullptr ? *usual : default_device();
}

void UserKernel::run(KernelArguments arguments, const Planner& planner,
                     std::span<const int64_t> threadgroup_bytes, Device* usual) {
  check_counts(arguments.size(), threadgroup_bytes.size());
  Device& device = device_of(arguments, usual);
  if (device.kind() == DeviceKind::meta) return;
  const Pipeline* chosen = &pipeline(device);
  const OpScope scope(chosen->name.c_str());

  BoundArguments bound(device, *chosen);
  for (size_t index = 0; index < arguments.size(); ++index)
    bound.bind(argument_slots_[index], arguments[index]);
  for (size_t index = 0; index < threadgroup_bytes.size(); ++index)
    bound.bind_threadgroup_memory(threadgroup_slots_[index], threadgroup_bytes[index]);
  if (const uint64_t references = bound.references_to_memory())
    chosen = &pipeline(device, references);

  const int64_t limit = thread_limit(device, *chosen);
  const std::optional<Grid> grid = make_grid(planner(limit), chosen->name, device, limit);
  if (!grid) return;
  try {
    device.stream().submit({*chosen, *grid, bound.bindings()});
  } catch (const Error&) {
    print_log();
    throw;
  }
  print_log();
  bound.write_back();
}

}  // namespace tinsmith
