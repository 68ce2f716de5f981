#include "kernels/source.h"

#include "core/fork.h"
#include "core/hooks.h"
#include "core/streams/device.h"
#include "msl/entries.h"

namespace tinsmith {
namespace {

ForkSafeMutex& readings_mutex() {
  static auto* const mutex = new ForkSafeMutex;
  return *mutex;
}

// Its name in a Metal library, or nothing if the source has no such instance. Instances with no
// host_name all have their template's.
std::string function_name(const msl::Unit& unit, const std::string& name) {
  const auto spelled = [](const msl::Entry& entry) {
    std::string words;
    for (const msl::Token& token : entry.template_arguments) words += token.text + " ";
    return words;
  };
  msl::Entry entry = msl::select_entry(unit, name);
  if (entry.needs_instantiation()) {
    const std::vector<msl::Entry> entries = msl::find_entries(unit);
    const auto same = std::ranges::find_if(entries, [&](const msl::Entry& other) {
      return other.definition == entry.definition && spelled(other) == spelled(entry);
    });
    if (same == entries.end()) return {};
    entry = *same;
  }
  const bool is_renamed = unit.syntax.attribute(entry.declaration->head(), "host_name").has_value();
  return is_renamed ? entry.name : entry.definition->qualified_name();
}

}  // namespace

msl::Specialization UserSource::Reading::specialize(const std::string& name,
                                                    const msl::ConstantValues& constants) const {
  msl::Specialization kernel = msl::specialize(unit, name, constants);
  if (as_written == nullptr) return kernel;
  AsWritten& written = kernel.shader.as_written;
  written = {as_written, function_name(unit, name), {}, kernel.is_switched_off};
  for (const msl::FunctionConstant& constant : msl::find_function_constants(unit)) {
    auto given = constants.find(constant.name);
    if (given == constants.end()) given = constants.find(int64_t{constant.index});
    if (given != constants.end()) written.constants[constant.index] = given->second;
  }
  return kernel;
}

UserSource::UserSource(std::string_view text, msl::SourceOptions options, Device& device)
    : text_(text), options_(std::move(options)), first_(&reading_for(device)) {}

// No lock is held while reading. If two threads read for one device, the first wins.
const UserSource::Reading& UserSource::reading_for(Device& device) {
  Device* metal = device.kind() == DeviceKind::metal && !device.is_inherited() ? &device : nullptr;
  const Blocking blocking;
  std::unique_lock<std::mutex> lock(readings_mutex());
  if (const auto found = readings_.find(metal); found != readings_.end()) return found->second;
  msl::IncludePaths paths = paths_;
  lock.unlock();
  msl::Judge judge;
  msl::SourceOptions options = options_;
  if (metal != nullptr) {
    judge = std::bind_front(&Device::finds_true, metal);
    if (metal->limits().matrix_unit == tiles::cooperative)
      options.defines.emplace_back(matmul2d_macro, "1");
  }
  auto [tokens, as_written] = msl::preprocess(text_, options, paths, judge);
  Reading reading = {msl::Unit(std::move(tokens))};
  if (metal != nullptr) reading.as_written = std::make_shared<std::string>(std::move(as_written));
  lock.lock();
  paths_.merge(paths);
  return readings_.try_emplace(metal, std::move(reading)).first->second;
}

}  // namespace tinsmith
