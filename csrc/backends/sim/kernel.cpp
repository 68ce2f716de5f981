#include "backends/sim/kernel.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "backends/sim/fault.h"
#include "core/errors.h"
#include "core/system.h"
#include "msl/translate.h"

namespace tinsmith::sim {
namespace {

struct Compiled {
  LoadedModule loaded;
  std::vector<Slot> slots;
  bool may_resist_inlining = false;
};

Compiled compile(const ShaderSource& shader, Checks checks, bool is_traced) {
  const Compiler* compiler = Compiler::find();
  if (compiler == nullptr) fail(ErrorKind::device, Compiler::why_missing());
  const bool is_checked = checks == Checks::on;
  Compiled compiled;
  msl::translate(shader, {.target = msl::Target::sim, .checked = is_checked, .traced = is_traced},
                 [&](const msl::Translation& translation) {
                   compiled = {compiler->load(translation.source, shader.entry, checks),
                               translation.slots, translation.may_resist_inlining};
                 });
  *compiled.loaded.module->runtime = is_checked ? &checked_runtime() : &unchecked_runtime();
  if (is_checked) *compiled.loaded.sanitizer = &sanitizer();
  return compiled;
}

bool wants_other_layout() {
  const std::string layout = environment("TINSMITH_LANE_LAYOUT").value_or("m5");
  if (layout != "m5" && layout != "other")
    fail(ErrorKind::value, "TINSMITH_LANE_LAYOUT is '", layout, "', but must be m5 or other");
  return layout == "other";
}

// Bytes passed by value, aligned for any type as a GPU has them.
struct alignas(64) Value {
  explicit Value(std::span<const std::byte> source) {
    std::memcpy(bytes.data(), source.data(), source.size());
  }

  std::array<std::byte, max_inline_bytes> bytes;
};

}  // namespace

Kernel::Kernel(const ShaderSource& shader, Checks checks)
    : shader_(shader), checks_(checks), is_covered_(shader.is_built_in && wants_coverage()) {
  Compiled compiled = compile(shader, checks, is_covered_);
  loaded_ = std::move(compiled.loaded);
  may_hide_accesses_ = compiled.may_resist_inlining;
  slots = std::move(compiled.slots);
  name = shader.entry;
  max_threads = loaded_.module->max_threads;
  for (size_t slot = 0; slot < slots.size(); ++slot)
    msl::describe(slots[slot], loaded_.module->slot_types[slot]);
}

const sim_abi::Module& Kernel::traced_module() const {
  const LoadedModule* known = traced_;
  if (known != nullptr) return *known->module;
  auto made = std::make_unique<const LoadedModule>(compile(shader_, checks_, true).loaded);
  return *(traced_.compare_exchange_strong(known, made.get()) ? made.release() : known)->module;
}

Counts Kernel::run(std::span<const Argument> arguments, const Grid& grid,
                   int64_t threadgroup_memory_limit, Races races) const {
  Reached reached;
  Dispatch dispatch = {loaded_.module,
                       slots,
                       arguments,
                       grid,
                       threadgroup_memory_limit,
                       !shader_.is_built_in,
                       may_hide_accesses_,
                       wants_other_layout()};
  if (is_covered_) dispatch.reached = &reached;
  try {
    if (checks_ == Checks::off) {
      run_unchecked(dispatch);
      return {};
    }
    const Counts counts =
        run_checked(dispatch, races, [&]() -> const sim_abi::Module& { return traced_module(); });
    if (is_covered_) add_coverage(shader_, reached);
    return counts;
  } catch (const Fault& fault) {
    fail(ErrorKind::kernel_fault, name, ": ", fault, fault.others);
  }
}

Counts Kernel::run(const Command& command, const Limits& limits) const {
  const auto refuse = [&](const auto&... what) {
    fail(ErrorKind::kernel_fault, name, ": ", what...);
  };
  const auto [width, height, depth] = command.grid.threads;
  const int64_t threads = int64_t{width} * height * depth;
  const int64_t allowed = std::min({max_threads, limits.max_threads, limits.max_pipeline_threads});
  if (threads > allowed)
    refuse(threads, " threads to a threadgroup, where ", allowed, " are allowed");
  if (shader_.is_built_in ? command.bindings.size() != slots.size()
                          : command.bindings.size() < slots.size())
    refuse(command.bindings.size(), " bindings for ", slots.size(), " slots");
  std::deque<Value> values;
  std::vector<Argument> arguments;
  arguments.reserve(slots.size());
  for (const Binding& binding : command.bindings) {
    if (binding.bytes.size() > max_inline_bytes) refuse("more than 4 KB passed by value");
    Argument argument = {binding.host_address(), binding.length, {}, binding.any_write_wins};
    if (arguments.size() >= slots.size()) {
      argument.pointer = binding.as<Pointer>();
      argument.is_written = binding.written;
    } else if (slots[arguments.size()].has_layout()) {
      argument.layout = binding.as<msl_abi::TextureLayout>();
    } else if (!binding.bytes.empty()) {
      argument = {values.emplace_back(binding.bytes).bytes.data(), std::ssize(binding.bytes)};
    }
    if (binding.buffer != nullptr) argument.unwritten = binding.buffer->unwritten.get();
    arguments.push_back(argument);
  }
  return run(arguments, command.grid, limits.threadgroup_memory, Races::reported);
}

}  // namespace tinsmith::sim
