#include "core/pipelines/pipeline_cache.h"

#include "core/hooks.h"
#include "core/pipelines/embedded.h"
#include "core/streams/device.h"

namespace tinsmith {

// No lock is held while compiling, so other threads go on. If two compile one shader, the first
// wins.
template <typename Key, typename Source>
const Pipeline& PipelineCache::find_or_compile(std::map<Key, std::unique_ptr<Pipeline>>& compiled,
                                               const Key& key, const Source& make_source) {
  const Blocking blocking;
  std::unique_lock lock(mutex_);
  if (const auto found = compiled.find(key); found != compiled.end()) return *found->second;
  lock.unlock();
  const ShaderSource shader = make_source();
  std::unique_ptr<Pipeline> pipeline = device_.compile(shader);
  pipeline->name = shader.entry;
  lock.lock();
  return *compiled.try_emplace(key, std::move(pipeline)).first->second;
}

const Pipeline& PipelineCache::get(const ShaderKey& key) {
  device_.check_process();
  {
    const std::scoped_lock lock(mutex_);
    const auto found = by_key_.find(key);
    if (found != by_key_.end()) return *found->second;
  }
  const Name name(key.file, key.entry());
  const Pipeline& pipeline = find_or_compile(by_name_, name, [&] {
    return ShaderSource{flatten(shader_files(), key.file), name.second, true};
  });
  const std::scoped_lock lock(mutex_);
  return *(by_key_[key] = &pipeline);
}

const Pipeline& PipelineCache::get(const ShaderSource& shader) {
  return find_or_compile(by_source_, shader, [&] { return shader; });
}

std::vector<PipelineCache::Name> PipelineCache::names() {
  const std::scoped_lock lock(mutex_);
  std::vector<Name> names;
  names.reserve(by_name_.size());
  for (const auto& [name, pipeline] : by_name_) names.push_back(name);
  return names;
}

}  // namespace tinsmith
