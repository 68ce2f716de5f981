// Checks a dispatch against what its encoder has been given, and runs it in the simulator.
#include <csignal>

#include "classes.h"

using metal_double::validate;
using tinsmith::SlotKind;

namespace {

// Sanitizers can't see into a shader, so its use of each slot's first byte is repeated here.
template <typename Run>
void show_accesses(const std::vector<tinsmith::sim::Argument>& arguments, const Run& run) {
  std::vector<std::pair<volatile std::byte*, std::byte>> firsts;
  for (const tinsmith::sim::Argument& argument : arguments) {
    if (auto* first = static_cast<volatile std::byte*>(argument.address))
      firsts.emplace_back(first, std::byte{*first});
  }
  run();
  for (const auto& [first, before] : firsts) {
    if (const std::byte after = *first; after != before) *first = after;
  }
}

tinsmith::Grid grid_of(MTLSize size, MTLSize threads) {
  tinsmith::Grid grid;
  const std::array totals = {size.width, size.height, size.depth};
  const std::array members = {threads.width, threads.height, threads.depth};
  for (size_t axis = 0; axis < 3; ++axis) {
    validate(totals[axis] > 0 && members[axis] > 0, "a dispatch must not be empty");
    validate(totals[axis] <= UINT32_MAX, "a grid's width must fit in 32 bits");
    const NSUInteger groups = (totals[axis] + members[axis] - 1) / members[axis];
    grid.groups[axis] = static_cast<uint32_t>(groups);
    grid.threads[axis] = static_cast<uint32_t>(members[axis]);
    grid.cut[axis] = static_cast<uint32_t>(groups * members[axis] - totals[axis]);
  }
  return grid;
}

tinsmith::sim::Argument texture_argument(const tinsmith::Slot& slot, DoubleTexture* texture) {
  // Metal asks only for those that the compiled kernel uses, which is not known here.
  if (texture == nil) return {};
  validate(slot.is_layered == (texture.textureType == MTLTextureType2DArray),
           "a texture must be of the type that the kernel declares");
  validate(texture->gives_floats == is_float(slot.element.value()),
           "a texture's format must suit the kernel's element type");
  validate(texture.usage == MTLTextureUsageUnknown ||
               (texture.usage &
                (slot.is_writable ? MTLTextureUsageShaderWrite : MTLTextureUsageShaderRead)) != 0,
           "a texture's usage must allow what the kernel does");
  return {texture->texels->data(), std::ssize(*texture->texels), texture->layout};
}

tinsmith::sim::Argument argument_for(const tinsmith::Slot& slot, const EncoderState& state) {
  if (slot.kind == SlotKind::texture) {
    const auto found = state.textures.find(slot.index);
    return texture_argument(slot, found != state.textures.end() ? found->second : nil);
  }
  if (slot.kind == SlotKind::threadgroup) {
    validate(state.threadgroup_lengths.contains(slot.index), "threadgroup memory has no length");
    return {nullptr, static_cast<int64_t>(state.threadgroup_lengths.at(slot.index))};
  }
  validate(state.buffers.contains(slot.index), "a buffer slot is unbound");
  const BoundBuffer& buffer = state.buffers.at(slot.index);
  validate(buffer.offset % static_cast<NSUInteger>(slot.alignment) == 0,
           "an offset must be aligned for its element type");
  return {buffer.memory + buffer.offset, static_cast<int64_t>(buffer.length)};
}

// Ctrl-C stops the simulator, but no GPU. It arrives when the dispatch is over.
class SigintHeldBack {
 public:
  SigintHeldBack() {
    sigset_t sigint;
    sigemptyset(&sigint);
    sigaddset(&sigint, SIGINT);
    pthread_sigmask(SIG_BLOCK, &sigint, &before_);
  }
  ~SigintHeldBack() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

}  // namespace

std::function<void()> dispatch_of(const EncoderState& state, MTLSize size, MTLSize threads) {
  DoubleKernel* kernel = state.kernel;
  validate(kernel != nil, "a dispatch needs a pipeline");
  validate(threads.width * threads.height * threads.depth <= kernel.maxTotalThreadsPerThreadgroup,
           "too many threads for the pipeline");
  const tinsmith::sim::Kernel* compiled = kernel->compiled.get();
  std::vector<tinsmith::sim::Argument> arguments(compiled->slots.size());
  for (size_t slot = 0; slot < arguments.size(); ++slot) {
    if (!kernel->is_switched_off[slot])
      arguments[slot] = argument_for(compiled->slots[slot], state);
  }
  metal_double::add("dispatches");
  metal_double::set("threadgroup width", static_cast<long>(threads.width));
  metal_double::set("threadgroup height", static_cast<long>(threads.height));
  metal_double::set("threadgroup depth", static_cast<long>(threads.depth));
  return [compiled, arguments, grid = grid_of(size, threads)] {
    const SigintHeldBack held_back;
    show_accesses(arguments, [&] {
      compiled->run(arguments, grid, threadgroup_memory_bytes, tinsmith::sim::Races::ignored);
    });
  };
}
