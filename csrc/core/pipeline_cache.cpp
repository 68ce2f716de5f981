#include "core/pipeline_cache.h"

#include "core/device.h"
#include "core/embedded.h"
#include "core/hooks.h"

namespace tinsmith {

const Pipeline& PipelineCache::get(const ShaderKey& key) {
  device_.check_process();
  {
    const std::scoped_lock lock(mutex_);
    const auto found = by_key_.find(key);
    if (found != by_key_.end()) return *found->second;
  }
  return compile(key);
}

// No lock is held while compiling, so other threads go on. If two compile one shader, the first
// wins.
const Pipeline& PipelineCache::compile(const ShaderKey& key) {
  const Blocking blocking;
  const Name name(key.file, key.entry());
  std::unique_lock lock(mutex_);
  if (!by_name_.contains(name)) {
    lock.unlock();
    std::unique_ptr<Pipeline> pipeline =
        device_.compile({flatten(shader_files(), key.file), name.second});
    pipeline->name = name.second;
    lock.lock();
    by_name_.try_emplace(name, std::move(pipeline));
  }
  return *(by_key_[key] = by_name_.at(name).get());
}

std::vector<PipelineCache::Name> PipelineCache::names() {
  const std::scoped_lock lock(mutex_);
  std::vector<Name> names;
  names.reserve(by_name_.size());
  for (const auto& [name, pipeline] : by_name_) names.push_back(name);
  return names;
}

}  // namespace tinsmith
