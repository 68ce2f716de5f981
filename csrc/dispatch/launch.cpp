#include "dispatch/launch.h"

#include "core/errors.h"
#include "core/streams/devices.h"
#include "core/streams/recorder.h"

namespace tinsmith {
namespace {

// A splice's buffers come after the kernel's own, and before threadgroup memory.
std::vector<Binding> with_splice(const Pipeline& pipeline, const Plan& plan, Bindings bindings) {
  std::vector<Binding> added = plan.splice->bindings;
  for (size_t i = 0; i < added.size(); ++i) {
    if ((plan.splice->sides[i] & plan.side) == 0) added[i] = {};
  }
  std::vector<Binding> all(bindings.begin(), bindings.end());
  all.insert(all.end() - std::ranges::count(pipeline.slots, SlotKind::threadgroup, &Slot::kind),
             added.begin(), added.end());
  return all;
}

bool try_pipeline(Device& device, const Pipeline& pipeline, const Plan& plan, Bindings bindings) {
  if (std::min(pipeline.max_threads, device.limits().max_pipeline_threads) < plan.threads ||
      pipeline.max_cluster < plan.cluster) {
    if (plan.splice != nullptr) throw TooFewThreads();
    if (plan.threads > simd_width) return false;
    fail(ErrorKind::device, plan.shader.entry(), " can't run a whole SIMD-group on ", device);
  }
  constexpr int64_t max_layers = 65535;
  const int64_t max_groups = device.limits().max_groups;
  const int64_t layers = plan.groups <= max_groups ? 1 : ceil_div(plan.groups, max_groups);
  if (layers > max_layers) {
    fail(ErrorKind::value, "the work needs ", plan.groups, " threadgroups, but ", device,
         " takes at most ", max_groups * max_layers);
  }
  const int64_t across = layers == 1 ? plan.groups : ceil_div(plan.groups, layers);
  const Grid grid = {.groups = {static_cast<uint32_t>(across), static_cast<uint32_t>(layers), 1},
                     .threads = {static_cast<uint32_t>(plan.threads), 1, 1},
                     .cluster = static_cast<uint32_t>(plan.cluster)};
  device.stream().submit({pipeline, grid, bindings});
  return true;
}

}  // namespace

Divisor make_divisor(int64_t value) {
  if (value <= 1 || value >= int64_t{1} << 31) return {value, 0, 0};
  const auto divisor = static_cast<uint64_t>(value);
  const auto shift = static_cast<uint32_t>(std::bit_width(divisor - 1));
  const uint64_t magic = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  return {value, static_cast<uint32_t>(magic), shift};
}

// Work is cut until each core has a few threadgroups, all running at once, but not so fine that a
// thread has few loads.
int64_t part_length_for(Device& device, int64_t length, int64_t groups, int64_t step) {
  constexpr int64_t groups_per_core = 4;
  const int64_t wanted = std::max<int64_t>(device.limits().cores * groups_per_core / groups, 1);
  return round_up(ceil_div(length, wanted), step * min_loads_per_thread);
}

bool is_packed(const Tensor& tensor, int axis, int64_t width) {
  for (int other = 0; other < tensor.rank(); ++other) {
    if (tensor.shape[other] == 1) continue;
    const int64_t stride = tensor.strides[other];
    if (other == axis ? stride != 1 : (stride & (width - 1)) != 0) return false;
  }
  return is_aligned(tensor, width);
}

const char* index_type(Device& device, std::initializer_list<const Tensor*> tensors,
                       int64_t count) {
  for (const Tensor* tensor : tensors) {
    if (tensor == nullptr) continue;
    const Extent extent = tensor->extent();
    count = std::max({count, tensor->size(), extent.highest - extent.lowest});
  }
  return count < device.limits().narrow_index_limit ? "int32_t" : "int64_t";
}

bool try_launch(Device& device, const Plan& plan, Bindings bindings) {
  if (plan.threads > std::max<int64_t>(device.limits().max_pipeline_threads, simd_width))
    return false;
  Recorder* recorder = Recorder::current();
  if (recorder == nullptr)
    return try_pipeline(device, device.pipelines().get(plan.shader), plan, bindings);
  const std::shared_ptr<const Pipeline> pipeline =
      recorder->find_pipeline({plan.shader, plan.splice != nullptr ? plan.splice->source : ""});
  if (pipeline == nullptr) return true;
  if (plan.splice == nullptr) return try_pipeline(device, *pipeline, plan, bindings);
  return try_pipeline(device, *pipeline, plan, with_splice(*pipeline, plan, bindings));
}

int64_t usable_threads(Device& device) {
  const Limits& limits = device.limits();
  return floor_power_of_two(std::min({usual_threads, limits.max_threads,
                                      std::max<int64_t>(limits.max_pipeline_threads, simd_width)}));
}

void launch_threads(Device& device, int64_t count, Bindings bindings, const ShaderKey& shader,
                    int64_t most_threads) {
  launch(device, most_threads, bindings, [&](int64_t threads) {
    Plan plan = {shader, threads, ceil_div(count, threads)};
    plan.shader.arguments.at(plan.shader.count++) = threads;
    return plan;
  });
}

void run_on_cpu(Op op, Bindings bindings) {
  Device& cpu = *bindings[0].buffer->device;
  cpu.stream().submit({cpu.host_kernel(op), {}, bindings});
}

void run_on_cpu(Op op, Bindings bindings, const Splice* splice) {
  if (splice == nullptr) return run_on_cpu(op, bindings);
  std::vector<Binding> all(bindings.begin(), bindings.end());
  all.insert(all.end() - 1, splice->bindings.begin(), splice->bindings.end());
  Device& cpu = cpu_device();
  cpu.stream().submit({cpu.host_kernel(op), {}, all});
}

}  // namespace tinsmith
